import { expect, it, vi } from "vitest";
import { useFakeTime } from "../../test/support/time.ts";
import { describeError } from "../observability/logger.ts";
import { pause, systemClock } from "../runtime/clock.ts";
import { whenAborted } from "../runtime/signals.ts";
import { supervise } from "./supervise.ts";

useFakeTime();

function supervised(tasks) {
  const stop = new AbortController();
  const ended = vi.fn();
  const list = Object.entries(tasks).map(([name, run]) => ({ name, run }));
  supervise(list, systemClock, stop.signal).then(
    () => ended("cleanly"),
    (error) => ended(describeError(error)),
  );
  return { stop, ended };
}

it("waits for every task to stop", async () => {
  const slow = (signal) => whenAborted(signal).then(() => pause(systemClock, 500, new AbortController().signal));
  const { stop, ended } = supervised({ quick: whenAborted, slow });
  stop.abort();
  await vi.advanceTimersByTimeAsync(499);
  expect(ended).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(ended).toHaveBeenCalledWith("cleanly");
});

it.each([
  ["throws", () => Promise.reject(new Error("boom")), "faulty stopped unexpectedly: boom"],
  ["returns", () => Promise.resolve(), "faulty stopped unexpectedly"],
])("stops the others and fails when a task %s too soon", async (_, faulty, message) => {
  const { ended } = supervised({ sound: whenAborted, faulty });
  await vi.advanceTimersByTimeAsync(0);
  expect(ended).toHaveBeenCalledWith(message);
});

it("gives up on a task that does not stop, and names it", async () => {
  const { stop, ended } = supervised({ sound: whenAborted, stuck: () => new Promise(() => {}) });
  stop.abort();
  await vi.advanceTimersByTimeAsync(20_000);
  expect(ended).toHaveBeenCalledWith("gave up on stuck: stopping did not finish within 20 s");
});

it("keeps running with no task at all", async () => {
  const { ended } = supervised({});
  await vi.advanceTimersByTimeAsync(60_000);
  expect(ended).not.toHaveBeenCalled();
});
