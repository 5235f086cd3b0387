import { setImmediate as turn } from "node:timers/promises";
import { expect, it, vi } from "vitest";
import { manualClock } from "../../test/support/manual-clock.ts";
import { Fence } from "./fence.ts";

function overdue() {
  const clock = manualClock();
  const fence = new Fence(clock);
  fence.extend("main", clock.now() + 10_000);
  fence.extend("migration", clock.now() + 10_000);
  clock.advance(60_000);
  return { clock, fence };
}

it("holds a write after a gap in wall time until every Lease has been renewed", async () => {
  const { clock, fence } = overdue();
  const write = vi.fn();
  const passing = fence.pass(new AbortController().signal).then(write);
  fence.extend("main", clock.now() + 10_000);
  await turn();
  expect(write).not.toHaveBeenCalled();
  fence.extend("migration", clock.now() + 10_000);
  await passing;
  expect(write).toHaveBeenCalledOnce();
});

it("lets an urgent write through, since a renewal is one", async () => {
  await expect(overdue().fence.pass(new AbortController().signal, { urgent: true })).resolves.toBeUndefined();
});

it("never lets a held write through once its Lease is lost", async () => {
  const { fence } = overdue();
  const leading = new AbortController();
  const passing = fence.pass(leading.signal);
  leading.abort(new Error("lost"));
  for (const lease of ["main", "migration"]) fence.drop(lease);
  await expect(passing).rejects.toThrow("lost");
});
