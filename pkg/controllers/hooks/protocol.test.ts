import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { repository } from "../../../test/support/paths.ts";
import { parseAnswer, printable } from "./protocol.ts";

const parse = (answer: object) => parseAnswer("beforeInitialize", JSON.stringify({ version: 1, ...answer }));
const error = (reason: string) => ({ kind: "error", reason: expect.stringContaining(reason) });

test("the answers in the manual are read as it says", () => {
  const lines = readFileSync(repository("docs/hooks.md"), "utf8").match(/^\{ "version".*/gm) ?? [];
  expect(lines.map((line) => parseAnswer("beforeInitialize", line))).toEqual([
    { kind: "allow", additions: { labels: {}, taints: [] } },
    {
      kind: "allow",
      additions: { labels: { rack: "r7" }, taints: [{ key: "gpu", value: "a100", effect: "NoSchedule" }] },
    },
    { kind: "defer", reason: "The burn-in is at 40%", retryAfterMs: 60_000 },
  ]);
});

test.each([
  [undefined, 30_000],
  [0, 1000],
  [2.5, 2500],
  [1e300, 3_600_000],
])("a retry time of %s s becomes %s ms", (retryAfterSeconds, retryAfterMs) => {
  expect(parse({ decision: "defer", reason: "busy", retryAfterSeconds })).toMatchObject({ retryAfterMs });
});

test.each(["", "OK", "null", "[]", '{"version":1,"decision":"allow"'])("the body %j allows nothing", (body) => {
  expect(parseAnswer("beforeDelete", body)).toEqual(error("not a JSON object"));
});

test.each([
  [{ version: 2, decision: "allow" }, "version must be 1"],
  [{ decision: "private" }, 'decision must be "allow" or "defer"'],
  [{ decision: "allow", private: [] }, "a field that is unknown"],
  [{ decision: "allow", labels: { private: 1 } }, "labels must be"],
  [{ decision: "allow", labels: Object.fromEntries(Array.from({ length: 65 }, (_, n) => [n, ""])) }, "at most 64"],
  [{ decision: "allow", taints: [{ key: "a", effect: "NoSchedule", private: "" }] }, "taints must be"],
  [{ decision: "defer", reason: " " }, "reason must be"],
  [{ decision: "defer", reason: "busy", retryAfterSeconds: "private" }, "retryAfterSeconds must be"],
  [{ decision: "defer", reason: "busy", labels: {} }, "does not go with"],
])("malformed answer %# is an error that names the fault and quotes nothing", (answer, reason) => {
  expect(parse(answer)).toEqual(error(reason));
  expect(JSON.stringify(parse(answer))).not.toContain("private");
});

test("an answer about a deletion cannot add labels", () => {
  const body = JSON.stringify({ version: 1, decision: "allow", labels: { a: "b" } });
  expect(parseAnswer("beforeDelete", body)).toEqual(error("does not go with"));
});

test.each([
  ["two\r\n lines\u001b[2J\u202e", "two lines [2J"],
  ["🙂".repeat(300), `${"🙂".repeat(256)}…`],
  ["no route for /v1/a-token-in-the-path?key=abc", "no route for ……"],
  ["v1 does not know a-token-in-the-path", "v1 does not know …"],
])("a hook's text %# becomes one short line without the URL's path", (text, shown) => {
  expect(printable(text, "https://hooks.example.test/v1/a-token-in-the-path?key=abc")).toBe(shown);
});
