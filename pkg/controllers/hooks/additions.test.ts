import { expect, test } from "vitest";
import { cachedNode } from "../../../test/support/node-object.ts";
import { defaultNodeSync } from "../../config/berth/node-sync.ts";
import { extend } from "./additions.ts";

const GPU = { key: "example.com/gpu", value: "a100", effect: "NoSchedule" } as const;
const subject = {
  node: cachedNode(),
  providerID: "openstack:///1",
  labels: { "example.com/tier": "gold" },
  taints: [GPU],
};
const add = (additions) =>
  extend(subject, { labels: {}, taints: [], ...additions }, { ...defaultNodeSync, allowedPrefixes: ["example.com"] });

test("additions follow what the Node has, and repeating that is no problem", () => {
  const softer = { ...GPU, effect: "PreferNoSchedule" };
  expect(add({ labels: { rack: "r7", "example.com/tier": "gold" }, taints: [softer, GPU] })).toEqual({
    subject: { ...subject, labels: { ...subject.labels, "node.berth-ccm.dev/rack": "r7" }, taints: [GPU, softer] },
    problems: [],
  });
});

test.each([
  [{ labels: { "topology.kubernetes.io/zone": "az9" } }, "refused"],
  [{ labels: { "node-role.kubernetes.io/control-plane": "" } }, "refused"],
  [{ labels: { "berth-ccm.dev/unmanaged": "true" } }, "refused"],
  [{ labels: { rack: "not valid" } }, "invalid"],
  [{ labels: { "example.com/tier": "tin" } }, "already has the label example.com/tier"],
  [{ taints: [{ key: "evict", value: "", effect: "NoExecute" }] }, "allowNoExecute"],
  [{ taints: [{ key: "typo", value: "", effect: "noschedule" }] }, "invalid"],
  [{ taints: [{ ...GPU, value: "h100" }] }, "already has the taint example.com/gpu:NoSchedule"],
])("%j changes nothing", (additions, problem) => {
  expect(add(additions)).toEqual({ subject, problems: [expect.stringContaining(problem)] });
});
