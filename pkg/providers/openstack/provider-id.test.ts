import { expect, test } from "vitest";
import { targetOf } from "./provider-id.ts";

const id = "0b6f1c1e-5d0a-4c57-9d0e-3f1f6a7b8c9d";
const target = (providerID) => targetOf({ name: "node", providerID }, "one");

test.each([`openstack:///${id}`, `openstack://one/${id}`, `/${id}`, `one/${id}`, `/${id.toUpperCase()}`])(
  "%s names the server",
  (providerID) => expect(target(providerID)).toEqual({ kind: "id", id }),
);

test.each([undefined, ""])("with the providerID %j, the name counts", (providerID) => {
  expect(target(providerID)).toEqual({ kind: "name", name: "node" });
});

test.each([
  [`openstack://two/${id}`, "foreign"],
  ["aws:///eu-west-1a/i-0abc", "foreign"],
  ["k3s://node", "foreign"],
  [id, "unclear"],
  [`openstack://${id}`, "unclear"],
  [`openstack:////${id}`, "unclear"],
  [`OpenStack:///${id}`, "unclear"],
  [`openstack:///${id}/`, "unclear"],
  [`openstack:///${id}\n`, "unclear"],
  ["openstack:///", "unclear"],
  ["openstack:///$INSTANCE_ID", "unclear"],
  ["openstack:///detail", "unclear"],
  ["openstack:///i-0000002a", "unclear"],
  [`openstack:///${id.slice(1)}`, "unclear"],
])("%j is %s", (providerID, kind) => {
  expect(target(providerID)).toEqual({ kind, reason: expect.stringContaining(JSON.stringify(providerID)) });
});
