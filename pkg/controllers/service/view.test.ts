import { expect, it } from "vitest";
import { node, service } from "../../../test/support/objects.ts";
import { nodeView, serviceView, viewWarnings } from "./view.ts";

const RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges";
const EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers";
const built = (options) => ({ ...service("web", options), status: {} });

it.each([
  [{}, undefined],
  [{ annotations: { [RANGES]: " " } }, undefined],
  [{ annotations: { [RANGES]: "10.0.0.9/8, fd00::/64" } }, ["10.0.0.0/8", "fd00::/64"]],
  [
    { annotations: { [RANGES]: "10.0.0.0/8" }, spec: { loadBalancerSourceRanges: [" 192.0.2.0/24"] } },
    ["192.0.2.0/24"],
  ],
])("reads the source ranges of %j", (options, ranges) => {
  expect(serviceView(built(options)).sourceRanges).toEqual(ranges);
});

it("admits nobody, and warns, when the only source range is ambiguous", () => {
  const ambiguous = built({ spec: { loadBalancerSourceRanges: ["010.0.0.0/8"] } });
  expect(serviceView(ambiguous).sourceRanges).toEqual([]);
  expect(viewWarnings(ambiguous)).toEqual([{ reason: "InvalidSourceRange", message: expect.stringContaining("010.") }]);
});

it.each([
  [{}, true],
  [{ ready: false }, true],
  [{ labels: { [EXCLUDED]: "" } }, false],
  [{ labels: { [EXCLUDED]: "False" } }, true],
  [{ spec: { taints: [{ key: "ToBeDeletedByClusterAutoscaler", effect: "NoSchedule" }] } }, false],
])("a Node with %j is eligible: %s", (options, eligible) => {
  expect(nodeView(node("n1", options)) !== undefined).toBe(eligible);
});
