import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { describe, expect, test } from "vitest";
import { CniError, CODES } from "../../pkg/cni/errors.ts";
import * as cni from "../../pkg/cni/input.ts";
import { runPlugin } from "../../pkg/cni/plugin.ts";
import { parseGcfg } from "../../pkg/config/cloud/gcfg.ts";
import { agentURL } from "../../pkg/config/document/fields.ts";
import { readYAML } from "../../pkg/config/document/yaml.ts";
import { parseDuration } from "../../pkg/config/duration.ts";
import { Findings } from "../../pkg/config/findings.ts";
import { labelSelector } from "../../pkg/config/label-selector.ts";
import { parseAnswer } from "../../pkg/controllers/hooks/protocol.ts";
import { HeldTable } from "../../pkg/gateway/held-table.ts";
import { modelOf } from "../../pkg/gateway/lbaas/model.ts";
import { parseQuantity } from "../../pkg/kube/quantity.ts";
import { canonicalCIDR } from "../../pkg/net/address.ts";
import { parseHostRange } from "../../pkg/net/host-range.ts";
import { overlap } from "../../pkg/net/ranges.ts";
import { apiRoot } from "../../pkg/openstack/catalog.ts";
import { annotations } from "../../pkg/providers/openstack/octavia/model/annotations.ts";
import { formatProviderID, targetOf } from "../../pkg/providers/openstack/provider-id.ts";
import { lbaasConfigSchema } from "../../pkg/wire/lbaas.ts";
import { Refusal, readJSON, updateSchema } from "../../pkg/wire/messages.ts";
import { signToken, verifyToken } from "../../pkg/wire/token.ts";
import { tempDir } from "../support/process.ts";
import { fc } from "../support/seeded.ts";

const runs = { numRuns: 300 };
const SERVER = "0b5c3a52-6f0e-4c1d-9d55-2f6f1f0a7c11";

/** The text with a few characters cut out or put in. */
const mistyped = (text: string) =>
  fc
    .tuple(fc.nat(text.length), fc.nat(3), fc.string({ unit: "binary", maxLength: 2 }), fc.string({ maxLength: 1 }))
    .map(([at, cut, odd, plain]) => text.slice(0, at) + (plain || odd) + text.slice(at + cut));

const oddValue = fc.oneof(
  fc.jsonValue({ maxDepth: 1 }),
  fc.constantFrom(undefined, 0, -1, 443, 65_536, 1.5, "", "::1", "10.0.0.9", "::/0", "__proto__", "a\nb", "UDP"),
);

/** The value with one part, at any depth, replaced or left out. Random JSON alone would fail at the first field. */
function altered(value: unknown): fc.Arbitrary<unknown> {
  if (typeof value !== "object" || value === null) return oddValue;
  const parts = Object.entries(value).map(([key, part]) => ({
    weight: JSON.stringify(part).length,
    arbitrary: altered(part).map((other) => Object.assign(structuredClone(value), { [key]: other })),
  }));
  return fc.oneof({ weight: 5, arbitrary: oddValue }, ...parts);
}

const damaged = (value: object) =>
  fc.oneof(
    altered(value).map((other) => JSON.stringify(other) ?? ""),
    mistyped(JSON.stringify(value)),
  );

/** Damaged messages must be read, or refused with this class of error and a short reason. Both must happen. */
async function fuzz(
  texts: fc.Arbitrary<string>,
  refusal: new (...args: never[]) => Error,
  read: (text: string) => unknown,
) {
  const outcomes = new Set<string>();
  const holds = async (text: string) => {
    try {
      await read(text);
      outcomes.add("read");
    } catch (error) {
      if (!(error instanceof refusal)) throw error;
      expect(error.message).toMatch(/^.{10,2000}$/s);
      outcomes.add("refused");
    }
  };
  await fc.assert(fc.asyncProperty(texts, holds), runs);
  expect(outcomes).toEqual(new Set(["read", "refused"]));
}

describe("a providerID", () => {
  test("that berth wrote names its server", () => {
    const holds = (id: string, region: string) => {
      expect(targetOf({ name: "n", providerID: formatProviderID(id, region) }, region)).toEqual({ kind: "id", id });
    };
    fc.assert(fc.property(fc.uuid(), fc.stringMatching(/^[\w .:-]{0,12}$/), holds));
  });

  test("that is damaged names only a server that it spells out whole, or says why it names none", () => {
    const holds = (providerID: string) => {
      const target = targetOf({ name: "n", providerID }, "one");
      if (target.kind !== "id") {
        expect(target).toMatchObject({ reason: expect.stringContaining("providerID") });
        return;
      }
      expect(target.id).toMatch(/^[\da-f-]{36}$/);
      expect(["openstack://one/", "openstack:///", "one/", "/"]).toContain(providerID.slice(0, -36));
      expect(providerID.slice(-36).toLowerCase()).toBe(target.id);
    };
    fc.assert(
      fc.property(
        fc.constantFrom("", "one").chain((at) => mistyped(formatProviderID(SERVER, at))),
        holds,
      ),
      runs,
    );
  });
});

describe("a gateway", () => {
  test("refuses a damaged table, or takes it in a form that reads back the same", async () => {
    const endpoints = [{ address: "10.1.0.2", port: 8080, allowed: ["10.0.0.0/8"] }];
    const frontends = [
      { address: "10.0.0.5", protocol: "TCP", port: 80, backends: { kind: "nodes", port: 30_080 }, sticky: true },
      { address: "10.0.0.5", protocol: "TCP", port: 443, backends: { kind: "endpoints", endpoints }, healthPort: 9 },
    ];
    await fuzz(
      damaged({ kind: "full", nodes: ["10.0.0.2"], services: [{ key: "a/b", frontends }] }),
      Refusal,
      (text) => {
        const update = readJSON(updateSchema, text);
        expect(readJSON(updateSchema, JSON.stringify(update))).toEqual(update);
        new HeldTable().plan(update);
      },
    );
  });

  test("refuses a damaged request of ch-k8s-lbaas's, or makes a model of it", async () => {
    const forward = {
      protocol: "TCP",
      "inbound-port": 80,
      "destination-addresses": ["10.1.0.2"],
      "destination-port": 81,
    };
    const rule = {
      "ipblock-filters": [{ allow: "10.0.0.0/8", block: ["10.2.0.0/16"] }],
      "port-filters": [{ protocol: "TCP", port: 80, "end-port": 90 }],
    };
    const request = {
      ingress: [{ address: "10.0.0.5", ports: [forward] }],
      "network-policies": [{ name: "web", "allowed-ingresses": [rule] }],
      "policy-assignments": [{ address: "10.1.0.2", "network-policies": ["web"] }],
    };
    await fuzz(damaged(request), Refusal, (text) => modelOf(readJSON(lbaasConfigSchema, text)));
  });

  test("never reads other claims from a damaged token than were signed", async () => {
    const keys = [Buffer.alloc(32, 1)];
    const token = await signToken(
      { cluster: "c", instance: "i", term: 1, sequence: 2, digest: "d".repeat(43), exp: 60 },
      keys,
    );
    const signed = await verifyToken(token, keys, 0);
    await fuzz(fc.oneof(fc.constant(token), mistyped(token)), Refusal, async (text) =>
      expect(await verifyToken(text, keys, 0)).toEqual(signed),
    );
  });
});

describe("berth-ipam", () => {
  const input = (text: string) => Readable.from([Buffer.from(text)]);

  test("reads a damaged configuration, or refuses it with a CNI error", async () => {
    const configuration = {
      cniVersion: "1.1.0",
      name: "pods",
      ipam: { type: "berth-ipam", socket: "/run/a.sock", queueDir: "/var/a" },
      runtimeConfig: { ips: [] },
      prevResult: { ips: [{ address: "10.0.0.4/24" }] },
      "cni.dev/valid-attachments": [{ containerID: "c1", ifname: "eth0" }],
    };
    await fuzz(damaged(configuration), CniError, async (text) => {
      const fields = await cni.readConfiguration(input(text));
      expect(cni.readNetwork(fields, "GC").name).toMatch(/^\w[\w.-]*$/);
      cni.refuseUnsupported(fields);
      cni.readPreviousAddresses(fields);
      cni.readValidAttachments(fields);
    });
  });

  test("reads damaged variables into names that are safe in a path, or refuses them", async () => {
    await fuzz(mistyped("c1|eth0|/run/netns/a|K8S_POD_NAMESPACE=a;K8S_POD_NAME=b"), CniError, (text) => {
      const [CNI_CONTAINERID, CNI_IFNAME, CNI_NETNS, CNI_ARGS] = text.split("|");
      const { containerID, ifName } = cni.readContainer({ CNI_CONTAINERID, CNI_IFNAME, CNI_NETNS, CNI_ARGS }, "ADD");
      for (const name of [containerID, ifName]) expect(name).toMatch(/^(?!\.\.?$)[^\s/]+$/);
    });
  });

  test("names the mistake in input that is nested too deeply to quote", async () => {
    const { output } = await runPlugin({ CNI_COMMAND: "VERSION" }, input("[".repeat(100_000) + "]".repeat(100_000)));
    expect(output).toMatchObject({ code: CODES.undecodable, msg: expect.stringContaining("expected a JSON object") });
  });
});

test("a hook's damaged answer allows nothing unless it says so, and its error is brief", () => {
  const answers = fc.oneof(
    damaged({ decision: "allow", labels: { "a/b": "c" }, taints: [{ key: "a/b", effect: "NoSchedule" }] }),
    damaged({ decision: "defer", reason: "busy", retryAfterSeconds: 5 }),
  );
  const holds = (text: string) => {
    const answer = parseAnswer("beforeInitialize", text);
    if (answer.kind === "error") {
      expect(answer.reason).toMatch(/^the answer.{10,500}$/);
      return;
    }
    expect(JSON.parse(text).decision).toBe(answer.kind);
  };
  fc.assert(fc.property(answers, holds), runs);
});

test("a damaged label selector is refused, or loses none of its names", () => {
  const holds = (text: string) => {
    const terms = labelSelector.read(text)?.matchExpressions;
    if (terms === undefined) return;
    const names = terms.flatMap(({ key, values = [] }) => [key, ...values]).filter(Boolean);
    expect(names).toEqual(text.replace(/\s(not)?in\s*\(/g, " ").match(/[\w./-]+/g));
  };
  const text = "a.b/pool=gpu,!spot,zone in (x, y),tier notin (z),os!=w";
  expect(labelSelector.read(text)?.matchExpressions).toHaveLength(5);
  fc.assert(fc.property(mistyped(text), holds), runs);
});

// Nothing is timed. At these lengths a parser that backtracks or compares every pair takes seconds or minutes.
describe("long and repetitive input", () => {
  const LENGTH = 256 * 1024;
  const units = [" ", ",", "/", "1", "a", "a.", "a,", "(", "[", '"', '\\"', "1:", "1s"];
  const texts = units.map((unit) => unit.repeat(LENGTH / unit.length));
  const kinds = [...new Set(Object.values(annotations).map(({ kind }) => kind))];

  test.each<[string, (text: string) => unknown]>([
    ["a duration", parseDuration],
    ["a quantity", parseQuantity],
    ["a CIDR", canonicalCIDR],
    ["a range of hosts", parseHostRange],
    ["a label selector", (text) => labelSelector.read(text)],
    ["a gateway's URL", (text) => agentURL.safeParse(`http://gateway/${text}`).data],
  ])("that ends badly is refused as %s", (_what, read) => {
    for (const text of texts) expect(read(`${text}#`)).toBeUndefined();
  });

  test("is no providerID, and no header of cloud.conf", () => {
    for (const text of texts) {
      expect(targetOf({ name: "n", providerID: `openstack://${text}!` }, "one").kind).toBe("unclear");
      expect(parseGcfg(`[${text}!`)).toMatchObject([{ kind: "mistake" }]);
      expect(parseGcfg(`key = a${text}!`)).toHaveLength(1);
    }
  });

  test("in an annotation is refused by every kind but lists and free text", () => {
    for (const kind of kinds) {
      for (const text of texts) {
        const read = kind.read(`a${text}!`);
        if (!/^(comma-separated|anything)/.test(kind.expected)) expect(read, kind.expected).toBeUndefined();
      }
    }
  });

  test("in a URL loses only its last slashes", () => {
    const url = `http://host/${"/".repeat(2 * LENGTH)}a`;
    expect(apiRoot("nova", `${url}//`).href === `${url}/v2.1/`).toBe(true);
    expect(agentURL.parse(`${url}//`) === url).toBe(true);
  });

  test("in YAML still has its repeated key found", async () => {
    const [file, findings] = [join(tempDir(), "berth.yaml"), new Findings()];
    writeFileSync(file, Array.from({ length: 20_001 }, (_, index) => `k${index % 20_000}: v\n`).join(""));
    await readYAML(file, findings);
    expect(() => findings.conclude({})).toThrow("berth.yaml:20001: this key is given twice");
  });

  test.each(["[".repeat(20_000), `${"[".repeat(20_000)}${"]".repeat(20_000)}`, `${"- ".repeat(20_000)}a`])(
    "in YAML that nests without end is a problem of the file (%#)",
    async (text) => {
      const [file, findings] = [join(tempDir(), "berth.yaml"), new Findings()];
      writeFileSync(file, text);
      expect(await readYAML(file, findings)).toBeUndefined();
      expect(() => findings.conclude({})).toThrow("berth.yaml");
    },
  );

  test("in two lists of ranges still has its overlap found", () => {
    const hosts = (net: number) => Array.from({ length: 20_000 }, (_, n) => `${net}.0.${n >> 8}.${n & 255}/32`);
    expect(overlap(hosts(10), [...hosts(11), "10.0.0.0/31"])).toEqual(["10.0.0.0/32", "10.0.0.1/32"]);
  });
});
