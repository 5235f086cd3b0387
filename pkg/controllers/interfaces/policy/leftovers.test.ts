import { expect, it } from "vitest";
import { leftoversOf } from "./leftovers.ts";

const owners = [
  { metadata: { name: "a" }, spec: { providerID: "SERVER-A" } },
  { metadata: { name: "new" }, spec: {} },
];
const port = (providerID: string, attachedTo?: string, slot = "p/nic/0") => ({
  mark: { kind: "own", providerID, slot },
  attachedTo,
});
const onA = { kind: "onNodes", names: new Set(["a"]) };

it.each([
  ["waits for the Node of an unattached port", port("server-a"), onA],
  ["waits for the Node of an attached port", port("server-a", "server-a"), onA],
  ["waits for the sweep if no Node has the server", port("server-b"), { kind: "orphans" }],
  ["passes over a port in use on a server outside the cluster", port("server-b", "server-b"), { kind: "none" }],
  ["passes over a port that another server has taken", port("server-a", "server-b"), { kind: "none" }],
  ["passes over another policy's port", port("server-a", undefined, "p2/nic/0"), { kind: "none" }],
])("a deleted policy %s", (_, left, expected) => {
  expect(leftoversOf("p", [left], owners, { canonical: (id) => id.toLowerCase() })).toEqual(expected);
});
