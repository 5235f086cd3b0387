import { expect, it } from "vitest";
import { Census } from "./census.ts";
import { lagOf } from "./lag.ts";
import { farewell, readiness, statusOf, validity } from "./status.ts";

const slot = "p/nic/0";
const VALID = { kind: "valid", slots: [] };
const policy = {
  metadata: { name: "p", generation: 2 },
  spec: {
    nodeSelector: { matchLabels: { pool: "gpu" } },
    interfaces: [{ name: "nic", count: 1, mtu: 1400, addressing: "Static" }],
  },
};
const cloud = { canonical: (providerID: string) => /server-\d$/.exec(providerID.toLowerCase())?.[0] };
const node = (pool = "gpu") => ({ metadata: { labels: { pool } }, spec: { providerID: "server-1" } });

function set({ held = {}, port = {}, link = {}, providerID = "server-1", more = [] } = {}) {
  const interfaces = [{ slot, state: "Present", portID: "port-1", mtu: 1400, addressing: "Static", ...held }, ...more];
  return {
    spec: { providerID, interfaces },
    status: {
      ports: [{ slot, phase: "Attached", ...port }],
      links: [{ slot, portID: "port-1", phase: "Configured", ...link }],
    },
  };
}
const FULL = set({ port: { phase: "Failed", reason: "AddressesExhausted", message: "the subnet is full" } });

it("counts a Node ready once its ports are attached and its links configured, whatever other policies do", () => {
  expect(lagOf(policy, node(), set({ more: [{ slot: "p2/nic/0", state: "Releasing" }] }), cloud)).toBeUndefined();
});

it.each([
  ["there is no set", undefined, "no ports yet"],
  ["the set is of an earlier server", set({ providerID: "server-0" }), "no ports yet"],
  ["the port is not attached", set({ port: { phase: "Attaching" } }), "not attached"],
  ["the port is being released", set({ held: { state: "Releasing" } }), "not attached"],
  ["the set has the former MTU", set({ held: { mtu: 1500 } }), "not taken the change"],
  ["the report is of an earlier port", set({ link: { portID: "port-0" } }), "berth-node has not reported"],
  ["the link is missing", set({ link: { phase: "Missing" } }), "reports Missing"],
  ["a removed entry is still there", set({ more: [{ slot: "p/old/0" }] }), "p/old/0 is being released"],
])("waits while %s", (_, held, words) => {
  expect(lagOf(policy, node(), held, cloud)).toMatchObject({
    kind: "waiting",
    message: expect.stringContaining(words),
  });
});

it("quotes an agent's words, and takes no reason from it", () => {
  const link = { phase: "Failed", reason: "NodesReady", message: "a\nb" };
  expect(lagOf(policy, node(), set({ link }), cloud)).toEqual({
    kind: "failed",
    reason: "LinkFailed",
    message: 'p/nic/0: berth-node reports Failed: "a\\nb"',
  });
});

it("follows a Node that stops matching until its set lets go, and then takes no notice of it", () => {
  const census = new Census(policy, cloud);
  const onlyLinks = { spec: { interfaces: [] }, status: { links: [{ slot }] } };
  const steps = [
    [node(), set()],
    [node("cpu"), set()],
    [node("cpu"), onlyLinks],
    [node("cpu"), onlyLinks],
  ];
  expect(
    steps.map(([seen, held]) => [census.count("a", seen, held), census.matched.size, census.holders.size]),
  ).toEqual([
    [true, 1, 1],
    [true, 0, 1],
    [true, 0, 0],
    [false, 0, 0],
  ]);
});

it("shows a failure before a wait, and the same one in whatever order the Nodes came", () => {
  const nodes = Object.entries({ a: undefined, b: FULL, c: FULL, d: set() });
  for (const order of [nodes, nodes.toReversed()]) {
    const census = new Census(policy, cloud);
    for (const [name, held] of order) census.count(name, node(), held);
    expect(statusOf(policy, [readiness(VALID, census)], census, "now")).toMatchObject({
      matchedNodes: 4,
      readyNodes: 1,
      conditions: [{ status: "False", reason: "AddressesExhausted", message: "Node b: p/nic/0: the subnet is full" }],
    });
  }
});

it("moves a condition's time only when its status changes", () => {
  const census = new Census(policy, cloud);
  const findings = () => [validity(VALID), readiness(VALID, census)];
  const status = statusOf(policy, findings(), census, "then");
  expect(statusOf({ ...policy, status }, findings(), census, "now")).toEqual(status);
  census.count("a", node(), undefined);
  const { conditions } = statusOf({ ...policy, status }, findings(), census, "now");
  expect(conditions.map(({ lastTransitionTime }) => lastTransitionTime)).toEqual(["then", "now"]);
});

it.each(["region/server-1", "SERVER-1"])("counts a Node ready whose providerID is spelt %s", (providerID) => {
  expect(lagOf(policy, { ...node(), spec: { providerID } }, set(), cloud)).toBeUndefined();
});

const unmanaged = { ...node(), metadata: { labels: { pool: "gpu", "berth-ccm.dev/unmanaged": "true" } } };

it("is Ready without unmanaged and foreign Nodes, but waits for one that has no providerID yet", () => {
  const census = new Census(policy, cloud);
  census.count("a", node(), set());
  census.count("b", unmanaged, undefined);
  census.count("c", { ...node(), spec: { providerID: "metal://7" } }, undefined);
  expect([[...census.matched], readiness(VALID, census).reason]).toEqual([["a"], "NodesReady"]);
  census.count("d", { ...node(), spec: {} }, undefined);
  expect(readiness(VALID, census).message).toBe("Node d: it has no providerID yet");
});

it("names the label for as long as an unmanaged Node holds a deleted policy", () => {
  const census = new Census(policy, cloud);
  census.count("a", node(), set());
  census.count("b", unmanaged, set());
  const message = expect.stringMatching(/^Node b .* berth-ccm.dev\/unmanaged/);
  expect(farewell(census)).toMatchObject({ reason: "NodeUnmanaged", message, alarming: true });
  census.count("b", node(), set());
  expect(farewell(census).reason).toBe("Deleting");
});
