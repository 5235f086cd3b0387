import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { Terminal } from "./terminal.ts";

const HOSTILE = "a\x1b[2Jb\x9b31m\u202ec\nd\u2028\x7f";
const SPELLED = String.raw`a\u001b[2Jb\u009b31m\u202ec\u000ad\u2028\u007f`;

function open({ isTTY = false, env = {} } = {}) {
  const stream = () => Object.assign(new PassThrough({ encoding: "utf8" }), { isTTY });
  const streams = { stdin: stream(), stdout: stream(), stderr: stream() };
  return { terminal: new Terminal(streams, env), ...streams };
}

test("spells out control codes in lines, tables, remarks and progress", () => {
  const { terminal, stdout, stderr } = open({ isTTY: true });
  terminal.line(HOSTILE);
  terminal.table([[HOSTILE]]);
  terminal.progress(HOSTILE);
  terminal.remark(HOSTILE);
  expect(stdout.read()).toBe(`${SPELLED}\n${SPELLED}\n`);
  expect(stderr.read()).toBe(`\r\x1b[K${SPELLED}\r\x1b[K${SPELLED}\n`);
});

test.each(["json", "yaml"] as const)("prints %s that is inert and parses to the same names", (format) => {
  const { terminal, stdout } = open();
  const value = { names: [HOSTILE, "\u202e", "no"], [HOSTILE]: 1 };
  terminal.data(format, value);
  const text = stdout.read();
  expect(text).toMatch(/^[ -~\n]+$/);
  expect(parse(text, { version: "1.1" })).toEqual(value);
});

test.each([
  [{ isTTY: true }, "\x1b[31mno\x1b[39m     x"],
  [{ isTTY: false }, "no     x"],
  [{ isTTY: true, env: { NO_COLOR: "1" } }, "no     x"],
  [{ isTTY: true, env: { TERM: "dumb" } }, "no     x"],
])("aligns columns, with colour only on a terminal that wants it: %j", (options, row) => {
  const { terminal, stdout } = open(options);
  terminal.table([
    ["GOOD", "NAME"],
    [{ text: "no", tone: "bad" }, "x"],
  ]);
  expect(stdout.read()).toBe(`GOOD   NAME\n${row}\n`);
});

test("shows no progress in a pipe", () => {
  const { terminal, stderr } = open();
  terminal.progress("Listing");
  expect(stderr.read()).toBeNull();
});

test("takes the end of the input for an empty answer", async () => {
  const { terminal, stdin } = open();
  stdin.end();
  expect(await terminal.ask("Sure? ", new AbortController().signal)).toBe("");
});
