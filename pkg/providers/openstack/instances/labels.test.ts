import { expect, test } from "vitest";
import { sanitizedLabel, validLabel } from "./labels.ts";

test.each([
  ["m1.small", "m1.small", "m1.small"],
  ["Zone A (ssd)", undefined, "Zone-A-ssd"],
  ["_zürich_", undefined, "z-rich"],
  [`${"a".repeat(62)}-b`, undefined, "a".repeat(62)],
  ["東京", undefined, undefined],
  ["", undefined, undefined],
])("%j is the label %j as it is, and %j when mended", (text, valid, sanitized) => {
  expect([validLabel(text), sanitizedLabel(text)]).toEqual([valid, sanitized]);
});
