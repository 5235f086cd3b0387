import { expect, test } from "vitest";
import { admit } from "./admit.ts";

const policy = { allowedPrefixes: ["example.com", "*.corp.test"], allowedRoles: ["worker"], allowNoExecute: false };
const label = (key: string, value = "v", source = "a") => ({ kind: "label", key, value, source }) as const;
const taint = (key: string, effect: string, value = "") =>
  ({ kind: "taint", key, value, effect, source: "a" }) as const;
const NOTHING = { labels: {}, annotations: {}, taints: [] };

test.each([
  [label("team"), { "node.berth-ccm.dev/team": "v" }],
  [label("node.berth-ccm.dev/team", ""), { "node.berth-ccm.dev/team": "" }],
  [label("example.com/tier", "x".repeat(63)), { "example.com/tier": "x".repeat(63) }],
  [label("a.b.corp.test/Tier_1.x"), { "a.b.corp.test/Tier_1.x": "v" }],
  [label("node-role.kubernetes.io/worker"), { "node-role.kubernetes.io/worker": "v" }],
  [{ kind: "tag", name: "ssd" }, { "tag.berth-ccm.dev/ssd": "true" }],
  [{ kind: "tag", name: "owner=ops" }, {}],
])("%j passes quietly", (entry, labels) => {
  expect(admit([entry], policy)).toEqual({ ...NOTHING, labels, rejections: [] });
});

test.each([
  [label("notexample.com/tier"), "nodeSync.allowedPrefixes"],
  [label("sub.example.com/tier"), "nodeSync.allowedPrefixes"],
  [label("corp.test/tier"), "nodeSync.allowedPrefixes"],
  [label("notcorp.test/tier"), "nodeSync.allowedPrefixes"],
  [label("tag.berth-ccm.dev/ssd"), "nodeSync.allowedPrefixes"],
  [label("berth-ccm.dev/unmanaged"), "nodeSync.allowedPrefixes"],
  [label("node-restriction.kubernetes.io/pci"), "nodeSync.allowedPrefixes"],
  [label("node-role.kubernetes.io/control-plane"), "nodeSync.allowedRoles"],
  [{ ...label("berth-ccm.dev/synced"), kind: "annotation" }, "nodeSync.allowedPrefixes"],
  [taint("node-role.kubernetes.io/worker", "NoSchedule"), "nodeSync.allowedPrefixes"],
  [taint("node.kubernetes.io/out-of-service", "NoSchedule"), "nodeSync.allowedPrefixes"],
  [taint("spot", "NoExecute"), "nodeSync.allowNoExecute"],
])("%j is refused", (entry, fix) => {
  const rejections = [{ reason: "SyncRefused", message: expect.stringContaining(fix) }];
  expect(admit([entry], policy)).toEqual({
    ...NOTHING,
    rejections: rejections.map((each) => expect.objectContaining(each)),
  });
});

test.each([
  [[label("")], "the key"],
  [[label("my team")], "the key"],
  [[label("x".repeat(64))], "the key"],
  [[label("example.com/a/b")], "the key"],
  [[label("Example.com/a")], "the key"],
  [[label(`${"a".repeat(244)}.corp.test/a`)], "the key"],
  [[label("team", "x".repeat(64))], "the value"],
  [[label("team", "a\n")], 'the value "a\\n"'],
  [[taint("spot", "NoSchedule", "-a")], 'the value "-a"'],
  [[taint("spot", "NoSchedule"), taint("spot", "noschedule")], 'not "noschedule"'],
  [[taint("spot", "NoSchedule", "a"), taint("spot", "NoSchedule", "b")], "twice"],
  [[label("team"), label("node.berth-ccm.dev/team", "v", "b")], "from a and b"],
])("%j is invalid, and told of once", (entries, cause) => {
  const rejection = expect.objectContaining({ reason: "SyncInvalid", message: expect.stringContaining(cause) });
  expect(admit(entries, policy)).toEqual({ ...NOTHING, rejections: [rejection] });
});

test("an annotation holds any text, and shares no key with a label", () => {
  const { annotations, rejections } = admit([label("a"), { ...label("a", "Ops rota ☎"), kind: "annotation" }], policy);
  expect([annotations, rejections]).toEqual([{ "node.berth-ccm.dev/a": "Ops rota ☎" }, []]);
});

test("NoExecute needs its own permission, and the key's other effects do not", () => {
  const entries = [taint("spot", "NoSchedule"), taint("spot", "NoExecute")];
  const effects = (allowNoExecute) => admit(entries, { ...policy, allowNoExecute }).taints.map(({ effect }) => effect);
  expect([effects(false), effects(true)]).toEqual([["NoSchedule"], ["NoSchedule", "NoExecute"]]);
});
