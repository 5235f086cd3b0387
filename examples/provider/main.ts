// A cloud controller manager for machines that are listed in a file:
//   node dist/main.js --cloud-provider=inventory --cloud-config=machines.json --kubeconfig=…
import { readFile } from "node:fs/promises";
import { isIP } from "node:net";
import { type InstanceDetails, type Instances, type Lookup, type NodeIdentity, run } from "berth-ccm";

const SCHEME = "inventory://";

interface Machine {
  readonly name: string;
  readonly internalIP: string;
  readonly externalIP?: string;
  readonly zone?: string;
  readonly type?: string;
  readonly poweredOff?: boolean;
}

type Rule = readonly [expected: string, holds: (value: unknown) => boolean];
const matches = (pattern: RegExp) => (value: unknown) => typeof value === "string" && pattern.test(value);
const ADDRESS: Rule = ["an IP address", (value) => typeof value === "string" && isIP(value) !== 0];
const LABEL: Rule = ["a label value", matches(/^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i)];
const RULES = new Map<string, Rule>([
  ["name", ["a Node's name", matches(/^[a-z\d]([a-z\d.-]*[a-z\d])?$/)]],
  ["internalIP", ADDRESS],
  ["externalIP", ADDRESS],
  ["zone", LABEL],
  ["type", LABEL],
  ["poweredOff", ["true or false", (value) => typeof value === "boolean"]],
]);

function checkMachine(entry: unknown, index: number): asserts entry is Machine {
  for (const [key, value] of Object.entries({ name: undefined, internalIP: undefined, ...Object(entry) })) {
    const rule = RULES.get(key);
    if (!rule) throw new Error(`machine ${index + 1}: "${key}" is none of ${[...RULES.keys()].join(", ")}`);
    if (!rule[1](value)) throw new Error(`machine ${index + 1}: ${key} is ${JSON.stringify(value)}, not ${rule[0]}`);
  }
}

/** Throws unless the whole file is sound: a machine that is skipped would count as gone, and could lose its Node. */
async function readMachines(file: string, signal?: AbortSignal): Promise<ReadonlyMap<string, Machine>> {
  try {
    const entries: unknown = JSON.parse(new TextDecoder().decode(await readFile(file, { signal })));
    if (!Array.isArray(entries)) throw new Error("expected a list of machines");
    const machines = new Map<string, Machine>();
    for (const [index, entry] of entries.entries()) {
      checkMachine(entry, index);
      if (machines.has(entry.name)) throw new Error(`${entry.name} is listed twice`);
      machines.set(entry.name, entry);
    }
    return machines;
  } catch (cause) {
    throw new Error(`cannot use ${file}`, { cause });
  }
}

function find(machines: ReadonlyMap<string, Machine>, { name, providerID }: NodeIdentity): Lookup<InstanceDetails> {
  // berth never deletes a foreign Node, so this provider can share a cluster with others.
  if (providerID && !providerID.startsWith(SCHEME)) return { kind: "foreign", reason: `it is not of ${SCHEME}` };
  const machine = machines.get(providerID ? providerID.slice(SCHEME.length) : name);
  if (!machine) return { kind: "missing" };
  return {
    kind: "found",
    instance: {
      providerID: SCHEME + machine.name,
      shutDown: machine.poweredOff ?? false,
      zone: machine.zone,
      instanceType: machine.type,
      addresses: [
        { type: "InternalIP", address: machine.internalIP },
        ...(machine.externalIP ? [{ type: "ExternalIP", address: machine.externalIP } as const] : []),
      ],
    },
  };
}

/** Reads the file for every question, so edits count at once. Before a costly API, cache for up to `maxAgeMs`. */
function instancesIn(file: string): Instances {
  return {
    describe: async (node, _options, signal) => find(await readMachines(file, signal), node),
    probe: async (node, signal) => find(await readMachines(file, signal), node),
    async inventory(_maxAgeMs, signal) {
      const machines = await readMachines(file, signal);
      return { find: (node) => find(machines, node) };
    },
  };
}

await run({
  providers: [
    {
      name: "inventory",
      async create({ cloudConfigFile, log }) {
        if (!cloudConfigFile) throw new Error("--cloud-config: missing; name the list of machines");
        log.info("Read the inventory", { machines: (await readMachines(cloudConfigFile)).size });
        return { instances: instancesIn(cloudConfigFile) };
      },
    },
  ],
});
