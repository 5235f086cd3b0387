import { expect, it } from "vitest";
import { field, list, section } from "../../pkg/config/document/schema.ts";
import { boolean, duration, text } from "../../pkg/config/kinds.ts";
import { keyRows } from "./schema-keys.ts";

const schema = section({
  timing: section({ wait: field(duration("1s", "1h")).default(90_000) }).prefault({}),
  peers: section({
    hosts: list(section({ name: field(text), on: field(boolean).optional() }), "[]"),
    command: list(field(text), "[]").prefault(["sudo", "nft"]),
  }).optional(),
});
const meanings = {
  "timing.wait": "a",
  peers: "b",
  "peers.hosts": "c",
  "peers.hosts[].name": "d",
  "peers.hosts[].on": ["e", "as the others"],
  "peers.command": "f",
} as const;

it("gives each key's values and default as a user would write them", () => {
  expect(keyRows(schema, meanings)).toEqual([
    ["`timing.wait`", "a duration from 1s to 1h", "`90s`", "a"],
    ["`peers`", "section", "", "b"],
    ["`peers.hosts`", "list of sections", "required", "c"],
    ["`peers.hosts[].name`", "text", "required", "d"],
    ["`peers.hosts[].on`", "true or false", "as the others", "e"],
    ["`peers.command`", "list (text)", "`[sudo, nft]`", "f"],
  ]);
});

it("refuses a key without a meaning, and a meaning without a key", () => {
  expect(() => keyRows(schema.extend({ added: field(text) }), { ...meanings, removed: "g" })).toThrow(
    "added has no meaning; removed is no key",
  );
});
