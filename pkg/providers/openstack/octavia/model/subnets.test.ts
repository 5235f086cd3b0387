import { expect, it } from "vitest";
import { readFor } from "../../../../../test/support/octavia-model.ts";
import { chosenSubnets } from "./subnets.ts";

const subnets = [
  { id: "1", name: "ext-a", tags: ["a"] },
  { id: "2", name: "ext-ab", tags: ["a", "b"] },
  { id: "3", name: "ext.c", tags: [] },
];

function chosen(notes, among = subnets) {
  const ids = chosenSubnets(readFor({ notes }).settings.floating.subnet, among).map(({ id }) => id);
  return ids.join("");
}

it.each([
  ["ext-a", "1"],
  ["ext-*", "12"],
  ["ext??", "13"],
  ["ext.*", "3"],
  ["ext-[a-c]b", "2"],
  ["ext[!-]*", "3"],
  ["ext{-a,.?}", "13"],
  ["ext[", ""],
  ["!ext-*", "3"],
  ["~ext.a", "1"],
  ["~ext-a|ext-ab", "12"],
  ["~(?i)EXT[[:punct:]]c", "3"],
  ["!~.*b", "13"],
])("matches the whole name against %s", (pattern, ids) => {
  expect(chosen({ "floating-subnet": pattern })).toBe(ids);
});

it.each([
  ["a,b", "12"],
  ["&a,b", "2"],
  ["!a,b", "3"],
  ["!&a,b", "13"],
])("matches tags against %s", (tags, ids) => {
  expect(chosen({ "floating-subnet-tags": tags })).toBe(ids);
});

it("needs both name and tags to match, or else the ID", () => {
  expect(chosen({ "floating-subnet": "ext-*", "floating-subnet-tags": "!b" })).toBe("1");
  expect(chosen({ "floating-subnet-id": "3" })).toBe("3");
});

it.each(["~(a+)+b", "~(a|aa)*b", `${"*a".repeat(100)}b`])(
  "finishes with a pattern that makes others backtrack",
  (pattern) => {
    expect(chosen({ "floating-subnet": pattern }, [{ id: "1", name: "a".repeat(255) }])).toBe("");
  },
);

it.each(["!", "~", "~(a)\\1", "~(a{1000}){1000}", `~${"a{1000}".repeat(3)}`, "a".repeat(256)])(
  "refuses pattern %#",
  (pattern) => {
    expect(readFor({ notes: { "floating-subnet": pattern } }).problems).toMatchObject([
      { reason: "InvalidAnnotation" },
    ]);
  },
);
