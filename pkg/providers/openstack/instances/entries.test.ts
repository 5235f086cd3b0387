import { expect, test } from "vitest";
import { entriesOf } from "./entries.ts";

test.each([
  ["berth:label:team", "payments", [{ kind: "label", key: "team", value: "payments" }]],
  ["berth:label:example.com:tier", "", [{ kind: "label", key: "example.com/tier", value: "" }]],
  ["berth:annotation:owner", "Ops: a, b", [{ kind: "annotation", key: "owner", value: "Ops: a, b" }]],
  [
    "berth:taint:dedicated",
    "gpu:NoSchedule",
    [{ kind: "taint", key: "dedicated", value: "gpu", effect: "NoSchedule" }],
  ],
  [
    "berth:taint:spot",
    ":NoSchedule,:PreferNoSchedule",
    ["NoSchedule", "PreferNoSchedule"].map((effect) => ({ kind: "taint", key: "spot", value: "", effect })),
  ],
  ["berth:taint:spot", "gpu", [{ kind: "taint", key: "spot", value: "gpu", effect: "" }]],
  ["berth:taint:spot", "", [{ kind: "taint", key: "spot", value: "", effect: "" }]],
  ["berth:other:team", "payments", []],
  ["other:label:team", "payments", []],
  ["hostname", "worker", []],
])("the metadata %s = %j is decoded", (key, value, entries) => {
  expect(entriesOf({ metadata: { [key]: value } })).toEqual(
    entries.map((entry) => ({ ...entry, source: `the metadata "${key}"` })),
  );
});

test("tags are passed on as they are", () => {
  expect(entriesOf({ metadata: {}, tags: ["a b"] })).toEqual([{ kind: "tag", name: "a b" }]);
});
