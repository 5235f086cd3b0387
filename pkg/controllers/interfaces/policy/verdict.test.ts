import { expect, it } from "vitest";
import { RefusedError } from "../../../cloudprovider/errors.ts";
import { judge } from "./verdict.ts";

const NETWORKS = {
  storage: { networkID: "net-1", mtu: 9000, portSecurity: true },
  open: { networkID: "net-2", mtu: 1500, portSecurity: false },
};

async function resolve({ network }) {
  if (network.name === "unreachable") throw new Error("connection refused");
  if (!(network.name in NETWORKS)) throw new RefusedError("NetworkNotFound", `no network is named ${network.name}`);
  return NETWORKS[network.name];
}

function judged(entries: object[], nodeSelector = {}) {
  const interfaces = entries.map((entry, n) => ({ name: `e${n}`, count: 1, network: { name: "storage" }, ...entry }));
  return judge(
    { metadata: { name: "p" }, spec: { nodeSelector, interfaces } },
    { resolve },
    new AbortController().signal,
  );
}

it("gives each counted NIC a slot, with the network's MTU unless the entry has its own", async () => {
  const { slots } = await judged([{ count: 2 }, { mtu: 1400 }, { mtu: 9000 }]);
  expect(slots.map(({ slot, mtu }) => `${slot} ${mtu}`)).toEqual([
    "p/e0/0 9000",
    "p/e0/1 9000",
    "p/e1/0 1400",
    "p/e2/0 9000",
  ]);
});

it("names every flaw at once, each with its entry, and gives no slot", async () => {
  const device = (kind) => ({ device: { kind, resourceName: "example.com/nic" } });
  const verdict = await judged([
    { network: { name: "typo" } },
    { mtu: 9001 },
    { network: { name: "open" }, securityGroups: [{ name: "web" }] },
    device("RDMA"),
    device("VFIO"),
  ]);
  expect(verdict).toEqual({
    kind: "invalid",
    flaws: [
      { reason: "NetworkNotFound", message: "spec.interfaces[e0]: no network is named typo" },
      { reason: "MTUTooLarge", message: expect.stringMatching(/^spec.interfaces\[e1]: mtu is 9001.* at most 9000/) },
      { reason: "PortSecurityDisabled", message: expect.stringContaining("[e2]") },
      { reason: "ResourceNameConflict", message: expect.stringMatching(/\[e4].* entry e3/) },
    ],
  });
});

it("allows groups on an open network if the entry turns port security on", async () => {
  const entry = { network: { name: "open" }, portSecurity: true, securityGroups: [{ name: "web" }] };
  expect((await judged([entry])).kind).toBe("valid");
});

it.each([
  ["invalid", { matchExpressions: [{ key: "role ", operator: "DoesNotExist" }] }],
  ["invalid", { matchExpressions: [{ key: "role", operator: "NotIn", values: ["db, web"] }] }],
  ["invalid", { matchLabels: { "a/b/c": "x" } }],
  ["valid", { matchLabels: { "node-role.kubernetes.io/worker": "", pool: "gpu" } }],
])("calls a selector %s by whether a Node could bear its labels: %j", async (kind, selector) => {
  expect((await judged([{}], selector)).kind).toBe(kind);
});

it("does not take an outage for a flaw", async () => {
  await expect(judged([{ network: { name: "unreachable" } }])).rejects.toThrow("connection refused");
});
