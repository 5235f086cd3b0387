import { expect, it, vi } from "vitest";
import { gate, settle, useFakeTime } from "../../test/support/time.ts";
import { systemClock } from "./clock.ts";
import { Snapshot } from "./snapshot.ts";

useFakeTime();
const { signal } = new AbortController();

/** Each read waits in `reads` until the test settles it. */
function manual() {
  const reads = [];
  const snapshot = new Snapshot(systemClock, (cancel) => {
    reads.push({ ...gate(), cancel });
    return reads.at(-1).promise;
  });
  return { snapshot, reads };
}

it("shares one read, and ages its value from when the read began", async () => {
  const { snapshot, reads } = manual();
  const callers = [snapshot.get(0, signal), snapshot.get(0, signal)];
  await vi.advanceTimersByTimeAsync(400);
  callers.push(snapshot.get(1000, signal));
  reads[0].open("first");
  expect(await Promise.all(callers)).toEqual(["first", "first", "first"]);
  expect([await snapshot.get(401, signal), snapshot.peek(401), snapshot.peek(400)]).toEqual([
    "first",
    "first",
    undefined,
  ]);
  expect(reads).toHaveLength(1);
});

it("gives callers for whom the running read is too old one more read, after it", async () => {
  const { snapshot, reads } = manual();
  const early = snapshot.get(0, signal);
  await settle();
  const late = [snapshot.get(0, signal), snapshot.get(0, signal)];
  await settle();
  expect(reads).toHaveLength(1);
  reads[0].open("old");
  await settle();
  reads[1].open("new");
  expect(await Promise.all([early, ...late])).toEqual(["old", "new", "new"]);
  expect(reads).toHaveLength(2);
});

it("neither keeps a failure nor answers with a value that is too old instead", async () => {
  const load = vi.fn().mockResolvedValueOnce("old").mockRejectedValueOnce(new Error("boom")).mockResolvedValue("new");
  const snapshot = new Snapshot(systemClock, load);
  await snapshot.get(100, signal);
  await vi.advanceTimersByTimeAsync(100);
  await expect(snapshot.get(100, signal)).rejects.toThrow("boom");
  expect(await snapshot.get(100, signal)).toBe("new");
});

it("cancels a read only when its last caller has left, and lets nobody join it then", async () => {
  const { snapshot, reads } = manual();
  const stops = [new AbortController(), new AbortController()];
  const callers = Promise.allSettled(stops.map((stop) => snapshot.get(1000, stop.signal)));
  await settle();
  stops[0].abort();
  await settle();
  expect(reads[0].cancel.aborted).toBe(false);
  stops[1].abort();
  await callers;
  expect(reads[0].cancel.aborted).toBe(true);

  const newcomer = snapshot.get(1000, signal);
  reads[0].fail(new Error("cancelled"));
  await settle();
  reads[1].open("fresh");
  expect(await newcomer).toBe("fresh");
});
