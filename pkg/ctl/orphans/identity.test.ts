import { expect, it } from "vitest";
import { checkIdentity } from "./identity.ts";

const served = (clusterID: string) => ({ clusterID, served: true });
const copied = (clusterID: string) => ({ clusterID, served: false });

it.each([
  ["its own UID", "uid", []],
  ["an ID that it is served under", "prod", [served("prod")]],
  ["that ID, beside a Service that was copied in", "prod", [served("prod"), copied("dev")]],
])("a cluster answers to %s", (_, id, witnesses) => expect(checkIdentity(id, "uid", witnesses).doubt).toBeUndefined());

it.each([
  ["an empty cluster", "prod", [], 'nothing in this cluster is served under the ID "prod"'],
  ["a restore that berth has not served yet", "prod", [copied("prod")], "any restore is complete"],
  ["another cluster", "prod", [served("dev"), copied("prod")], 'served under the ID "dev"'],
  ["a cluster that is served under two", "prod", [served("prod"), served("dev")], 'served under the ID "dev"'],
  ["a cluster that is served under another than its UID", "uid", [served("prod")], 'served under the ID "prod"'],
])("%s does not answer to the ID", (_, id, witnesses, doubt) => {
  expect(checkIdentity(id, "uid", witnesses).doubt).toContain(doubt);
});

it("names once the ID that a restored cluster's objects record", () => {
  expect(checkIdentity("uid", "uid", [copied("old"), copied("old")]).warnings).toEqual([
    'objects here record the cluster ID "old"; if berth-ccm runs under that, pass it as --cluster-id',
  ]);
});
