import { expect, test } from "vitest";
import { retryAfter } from "../runtime/retry-after.ts";
import { refusal } from "./replies.ts";

test.each([
  ["3", 3000],
  ["Thu, 01 Jan 1970 00:00:10 GMT", 9000],
  ["Thu, 01 Jan 1970 00:00:00 GMT", undefined],
  ["86400", 300_000],
  ["0", undefined],
  ["-1", undefined],
  ["soon", undefined],
])("Retry-After: %s is %s ms", (header, ms) => {
  expect(retryAfter(header, 1000)).toBe(ms);
});

test.each([
  [{ NeutronError: { type: "OverQuota", message: "Too\nmany.", detail: "" } }, "OverQuota", ": OverQuota: Too many."],
  [{ itemNotFound: { code: 404, message: "Gone." } }, "itemNotFound", ": itemNotFound: Gone."],
  [{ error: { code: 401, title: "Unauthorized", message: "Who?" } }, undefined, ": Who?"],
  [["odd"], undefined, ""],
  [undefined, undefined, ""],
])("the error body %j has the kind %s", (body, kind, ending) => {
  const request = { method: "GET", url: new URL("https://user:secret@cloud.test/a?b=c"), secrets: [] };
  const error = refusal("nova", request, { status: 400, headers: {}, body }, 0);
  expect([error.kind, error.message]).toEqual([kind, `nova answered GET https://cloud.test/a with 400${ending}`]);
});
