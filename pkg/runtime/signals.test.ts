import { getEventListeners } from "node:events";
import { expect, it, vi } from "vitest";
import { gate, useFakeTime } from "../../test/support/time.ts";
import { pause, systemClock as clock } from "./clock.ts";
import { untilAborted, whenAborted, withDeadline } from "./signals.ts";

useFakeTime();
const deadline = { clock, ms: 1500, what: "the work" };
const reason = new Error("stop");

it("ends work at its deadline even if the work ignores the signal", async () => {
  const work = vi.fn((_signal) => gate().promise);
  const result = withDeadline(deadline, new AbortController().signal, work).catch((error) => error);
  await vi.advanceTimersByTimeAsync(1499);
  expect(work.mock.calls[0][0].aborted).toBe(false);
  await vi.advanceTimersByTimeAsync(1);
  expect(work.mock.calls[0][0].aborted).toBe(true);
  expect(await result).toMatchObject({ name: "DeadlineError", message: "the work did not finish within 1.5 s" });
});

it("ends work with its parent's reason, and starts none under an aborted parent", async () => {
  const parent = new AbortController();
  const work = vi.fn(() => gate().promise);
  const result = withDeadline(deadline, parent.signal, work);
  parent.abort(reason);
  await expect(result).rejects.toBe(reason);
  await expect(withDeadline(deadline, parent.signal, work)).rejects.toBe(reason);
  expect(work).toHaveBeenCalledOnce();
});

it("leaves no timer and no listener on a signal that lives on", async () => {
  const { signal } = new AbortController();
  expect(await withDeadline(deadline, signal, async () => 7)).toBe(7);
  await expect(untilAborted(Promise.reject(reason), signal)).rejects.toBe(reason);
  await Promise.all([pause(clock, 10, signal), vi.advanceTimersByTimeAsync(10)]);
  expect(getEventListeners(signal, "abort")).toEqual([]);
  expect(vi.getTimerCount()).toBe(0);
});

it("stops waiting at once for a signal that has already aborted", async () => {
  const signal = AbortSignal.abort(reason);
  await Promise.all([whenAborted(signal), pause(clock, 1000, signal)]);
  await expect(untilAborted(Promise.resolve(1), signal)).rejects.toBe(reason);
});

it("cuts a pause short when the signal aborts", async () => {
  const stop = new AbortController();
  const paused = pause(clock, 1000, stop.signal);
  stop.abort();
  await paused;
  expect(vi.getTimerCount()).toBe(0);
});

it("does not fire a very long timer at once", async () => {
  const callback = vi.fn();
  clock.after(2 ** 40, callback);
  await vi.advanceTimersByTimeAsync(1000);
  expect(callback).not.toHaveBeenCalled();
});
