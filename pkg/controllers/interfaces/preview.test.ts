import { expect, test } from "vitest";
import { systemClock } from "../../runtime/clock.ts";
import { previewInterfaces } from "./preview.ts";

test("announces the deletion of an orphaned port that is still too young for it", async () => {
  const port = { id: "p1", mark: { kind: "own", providerID: "gone", slot: "data" }, createdAt: systemClock.now() };
  const interfaces = { list: async () => ({ own: [port], hasServer: () => false }) };
  const empty = { values: () => [], onChange() {} };
  const caches = { nodes: empty, sets: empty, policies: empty };
  const parts = { clock: systemClock, interfaces, caches, nodes: new Map() };
  expect(await previewInterfaces(parts, new AbortController().signal)).toMatchObject([
    { changes: [{ action: "delete", name: "p1", detail: expect.stringContaining("once it is 10 minutes old") }] },
  ]);
});
