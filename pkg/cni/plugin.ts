import { ask, queueDel } from "./agent.ts";
import { CniError, CODES, messageOf } from "./errors.ts";
import {
  type Command,
  type Fields,
  NEWEST_VERSION,
  type Network,
  readCommand,
  readConfiguration,
  readContainer,
  readNetwork,
  readPreviousAddresses,
  readValidAttachments,
  refuseUnsupported,
  type Variables,
  VERSIONS,
} from "./input.ts";
import type { Leased, Reply } from "./protocol.ts";

export interface Answer {
  readonly exitCode: 0 | 1;
  /** For standard output. Only ADD, VERSION and failures have any. */
  readonly output?: object;
  /** For standard error. */
  readonly warning?: string;
}

interface Call {
  readonly network: Network;
  readonly configuration: Fields;
  readonly variables: Variables;
}

const SUCCESS: Answer = { exitCode: 0 };
const HANDLERS: Record<Exclude<Command, "VERSION">, (call: Call) => Promise<Answer>> = {
  ADD: add,
  DEL: del,
  CHECK: check,
  GC: collect,
  STATUS: status,
};

/** Answers one call of the container runtime. It never rejects. */
export async function runPlugin(variables: Variables, stdin: AsyncIterable<Buffer>): Promise<Answer> {
  let cniVersion = NEWEST_VERSION;
  try {
    // First, so that a person who runs the program bare is not left waiting for input.
    const command = readCommand(variables);
    const configuration = await readConfiguration(stdin);
    if (typeof configuration.cniVersion === "string") cniVersion = configuration.cniVersion;
    if (command === "VERSION") return { exitCode: 0, output: { cniVersion, supportedVersions: VERSIONS } };
    return await HANDLERS[command]({ network: readNetwork(configuration, command), configuration, variables });
  } catch (error) {
    const code = error instanceof CniError ? error.code : CODES.internal;
    return { exitCode: 1, output: { cniVersion, code, msg: `berth-ipam: ${messageOf(error)}` } };
  }
}

const withPrefix = ({ address, prefixLength }: Leased): string => `${address}/${prefixLength}`;
const reasonOf = (reply: Reply): string => ("why" in reply ? reply.why : `berth-node answered "${reply.kind}"`);

async function add({ network, configuration, variables }: Call): Promise<Answer> {
  const { netns, pod, ...attachment } = readContainer(variables, "ADD");
  refuseUnsupported(configuration);
  const key = { network: network.name, ...attachment };
  const reply = await ask(network.socket, { command: "ADD", key, netns, pod });
  if (reply.kind !== "leased") throw new CniError("tryAgainLater", reasonOf(reply));

  const { cniVersion } = network;
  const family = cniVersion === "0.4.0" ? { version: "4" } : {};
  const ips = [{ ...family, address: withPrefix(reply), gateway: reply.gateway }];
  return { exitCode: 0, output: { cniVersion, ips, routes: [{ dst: "0.0.0.0/0", gw: reply.gateway }], dns: {} } };
}

/** A DEL that failed would keep its pod on the Node, and a full Node could then never make room for the agent. */
async function del({ network, variables }: Call): Promise<Answer> {
  const { containerID, ifName } = readContainer(variables, "DEL");
  const key = { network: network.name, containerID, ifName };
  const reply = await ask(network.socket, { command: "DEL", key });
  if (reply.kind === "done") return SUCCESS;
  const fate = await queueDel(network.queueDir, key).then(
    () => `the DEL is queued in ${network.queueDir}`,
    (error: unknown) => `the DEL cannot be queued (${messageOf(error)}), so berth-node will reclaim the lease later`,
  );
  return { exitCode: 0, warning: `berth-ipam: ${reasonOf(reply)}; ${fate}` };
}

async function check({ network, configuration, variables }: Call): Promise<Answer> {
  const { containerID, ifName } = readContainer(variables, "CHECK");
  const previous = readPreviousAddresses(configuration);
  const reply = await ask(network.socket, { command: "CHECK", key: { network: network.name, containerID, ifName } });
  if (reply.kind !== "leased")
    throw new CniError(reply.kind === "lost" ? "leaseLost" : "tryAgainLater", reasonOf(reply));
  // Other plugins of the chain may have added addresses of their own.
  if (previous.includes(withPrefix(reply))) return SUCCESS;
  throw new CniError("addressDiffers", `prevResult lacks the leased address ${withPrefix(reply)}; recreate the pod`);
}

async function collect({ network, configuration }: Call): Promise<Answer> {
  const valid = readValidAttachments(configuration);
  const reply = await ask(network.socket, { command: "GC", network: network.name, valid });
  if (reply.kind !== "done") throw new CniError("tryAgainLater", reasonOf(reply));
  return SUCCESS;
}

async function status({ network }: Call): Promise<Answer> {
  const reply = await ask(network.socket, { command: "STATUS" });
  if (reply.kind !== "done") throw new CniError("notAvailable", reasonOf(reply));
  return SUCCESS;
}
