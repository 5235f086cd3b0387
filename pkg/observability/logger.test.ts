import { PassThrough } from "node:stream";
import { expect, it } from "vitest";
import { createLogger, describeError } from "./logger.ts";

function logged(write, { format = "text", verbosity = 0 } = {}) {
  const stream = new PassThrough({ encoding: "utf8" });
  write(createLogger({ format, verbosity, stream }));
  return (stream.read() ?? "").split("\n").slice(0, -1);
}

it("writes the time, level, message and fields, its parents' included", () => {
  const lines = logged((log) => log.child({ a: 1 }).child({ b: "x y" }).warn("Careful", { c: true, d: undefined }));
  expect(lines).toEqual([expect.stringMatching(/^\d{4}-\S+Z WARN {2}Careful a=1 b="x y" c=true$/)]);
});

it("writes JSON when asked", () => {
  const [line] = logged((log) => log.child({ a: 1 }).error("Broken", { b: "x" }), { format: "json" });
  expect(JSON.parse(line)).toEqual({ timestamp: expect.any(String), level: "error", message: "Broken", a: 1, b: "x" });
});

it("shows debug lines from verbosity 4", () => {
  expect([3, 4].map((verbosity) => logged((log) => log.debug("Detail"), { verbosity }).length)).toEqual([0, 1]);
});

it.each(["text", "json"])("keeps a user's text on one line as %s", (format) => {
  const lines = logged((log) => log.info("one\ntwo\u001b[2J", { name: "three\r\nfour" }), { format });
  expect(lines).toEqual([expect.not.stringMatching(/\p{Cc}/u)]);
});

it("keeps the fields of a message that holds a percent sign", () => {
  expect(logged((log) => log.info("GET /a%d0%b1 at 100%s", { key: "k" }))).toEqual([
    expect.stringMatching(/GET \/a%d0%b1 at 100%s key="k"$/),
  ]);
});

it.each([
  ["plain text", "plain text"],
  [new Error("outer", { cause: new Error("inner", { cause: "root" }) }), "outer: inner: root"],
  [new Error("failed: refused", { cause: new Error("refused") }), "failed: refused"],
  [new AggregateError([new Error("a"), new Error("b"), new Error("a")]), "a; b"],
])("describes %s on one line", (error, text) => expect(describeError(error)).toBe(text));
