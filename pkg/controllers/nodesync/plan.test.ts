import { expect, test } from "vitest";
import { cachedNode } from "../../../test/support/node-object.ts";
import { planSync } from "./plan.ts";

const policy = { allowedPrefixes: ["example.com"], allowedRoles: [], allowNoExecute: false };
const KEY = "example.com/a";
const RECORD = "berth-ccm.dev/synced";
const record = (owned) => JSON.stringify({ version: 1, labels: [], annotations: [], taints: [], ...owned });
const taint = (key: string, effect: string, value = "") =>
  ({ kind: "taint", key, value, effect, source: "a" }) as const;

function plan(entries, { labels = {}, taints = [], synced }) {
  const node = cachedNode({ labels, annotations: synced && { [RECORD]: synced }, spec: { taints } });
  const { edit, problems } = planSync(node, entries, policy);
  return [edit, problems.map(({ reason }) => reason)];
}

const OWN = { [RECORD]: record({ labels: [KEY] }) };
const DISOWN = { [RECORD]: null };

test.each([
  ["new", false, undefined, { labels: { [KEY]: "new" }, annotations: OWN }, []],
  ["new", false, "new", undefined, []],
  ["new", false, "", undefined, ["SyncConflict"]],
  ["new", true, "new", undefined, []],
  ["new", true, "old", { labels: { [KEY]: "new" } }, []],
  ["", true, undefined, { labels: { [KEY]: "" } }, []],
  [undefined, true, "old", { labels: { [KEY]: null }, annotations: DISOWN }, []],
  [undefined, true, undefined, { annotations: DISOWN }, []],
  [undefined, false, "old", undefined, []],
  ["not valid", true, "old", undefined, ["SyncInvalid"]],
  ["not valid", false, undefined, undefined, ["SyncInvalid"]],
])("a label wanted as %j, owned: %s, on the Node as %j", (value, owned, present, edit, reasons) => {
  const entries = value === undefined ? [] : [{ kind: "label", key: KEY, value, source: "a" }];
  const labels = present === undefined ? {} : { [KEY]: present };
  expect(plan(entries, { labels, synced: owned ? OWN[RECORD] : undefined })).toEqual([edit, reasons]);
});

test("foreign taints keep their order and time, a changed one its place, and new ones follow sorted", () => {
  const foreign = ["NoSchedule", "NoExecute"].map((effect) => ({
    key: "z",
    effect,
    timeAdded: "2026-01-01T00:00:00Z",
  }));
  const own = { key: KEY, effect: "NoSchedule", value: "old" };
  const entries = [
    taint("example.com/c", "NoSchedule"),
    taint("example.com/b", "NoSchedule"),
    taint(KEY, "NoSchedule", "new"),
  ];
  const [edit] = plan(entries, { taints: [own, ...foreign], synced: record({ taints: [`${KEY}:NoSchedule`] }) });
  expect(edit.taints).toEqual([
    { ...own, value: "new" },
    ...foreign,
    { key: "example.com/b", effect: "NoSchedule" },
    { key: "example.com/c", effect: "NoSchedule" },
  ]);
});

test.each([
  ["NoShedule", "SyncInvalid"],
  ["NoExecute", "SyncRefused"],
])("a taint stays when its effect is changed to %s", (effect, reason) => {
  const node = { taints: [{ key: KEY, effect: "NoSchedule" }], synced: record({ taints: [`${KEY}:NoSchedule`] }) };
  expect(plan([taint(KEY, effect)], node)).toEqual([undefined, [reason]]);
});

test("what the guard no longer allows is disowned and left", () => {
  const synced = record({ labels: ["other.test/a"], taints: [`${KEY}:NoExecute`] });
  const node = { labels: { "other.test/a": "v" }, taints: [{ key: KEY, effect: "NoExecute" }], synced };
  expect(plan([], node)).toEqual([{ annotations: DISOWN }, ["SyncRefused"]]);
});

test.each(["{", "null", '{"labels":"a"}', record({ version: 2, labels: [KEY] })])(
  "the unreadable record %s owns nothing",
  (synced) => {
    expect(plan([], { labels: { [KEY]: "v" }, synced })).toEqual([{ annotations: DISOWN }, ["SyncInvalid"]]);
  },
);
