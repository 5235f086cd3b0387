import { expect, it, vi } from "vitest";
import { testEnvironment } from "../../test/support/environment.ts";
import { gate, settle, useFakeTime } from "../../test/support/time.ts";
import { pause } from "./clock.ts";
import { periodically, ReconcileLoop } from "./loop.ts";
import { done, wait } from "./outcome.ts";

useFakeTime();

function running(reconcile, keys, workers = 1) {
  const env = testEnvironment();
  const stop = new AbortController();
  const loop = new ReconcileLoop({ name: "test", workers, reconcile, backoff: { initialMs: 100, maxMs: 400 } }, env);
  for (const key of keys) loop.add(key);
  const errors = () => env.lines.filter((line) => line.includes("ERROR"));
  return { loop, stop, errors, ended: loop.run(stop.signal) };
}

it("works on as many keys at once as it has workers", async () => {
  const reconcile = vi.fn((_key) => gate().promise);
  running(reconcile, ["a", "b", "c"], 2);
  await settle();
  expect(reconcile.mock.calls.map(([key]) => key)).toEqual(["a", "b"]);
});

it("lets other work run between passes that never wait", async () => {
  vi.useRealTimers();
  const reconcile = vi.fn(async () => done);
  const keys = Array.from({ length: 1000 }, (_, index) => `key-${index}`);
  running(reconcile, keys, 4);
  await new Promise(setImmediate);
  expect(reconcile.mock.calls.length).toBeLessThan(100);
  await expect.poll(() => reconcile.mock.calls.length).toBe(1000);
});

it("logs a failure once and retries it, starting the back-off afresh after a success", async () => {
  const failure = new Error("boom");
  const reconcile = vi.fn().mockRejectedValueOnce(failure).mockRejectedValueOnce(failure).mockResolvedValue(done);
  const { loop, errors } = running(reconcile, ["a"]);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(reconcile).toHaveBeenCalledTimes(3);
  expect(errors()).toEqual(Array(2).fill(expect.stringContaining('key="a" error="boom"')));

  reconcile.mockRejectedValueOnce(failure);
  loop.add("a");
  await vi.advanceTimersByTimeAsync(100);
  expect(reconcile).toHaveBeenCalledTimes(5);
});

it("frees the worker while a key waits, and counts that as no failure", async () => {
  const reconcile = vi.fn().mockResolvedValueOnce(wait(5000, "busy")).mockResolvedValue(done);
  const { errors } = running(reconcile, ["a", "b"]);
  await vi.advanceTimersByTimeAsync(4999);
  expect(reconcile).toHaveBeenCalledTimes(2);
  await vi.advanceTimersByTimeAsync(1);
  expect(reconcile.mock.calls.map(([key]) => key)).toEqual(["a", "b", "a"]);
  expect(errors()).toEqual([]);
});

it("stops only once the work in hand has, and takes no more", async () => {
  const work = gate();
  const reconcile = vi.fn(() => work.promise);
  const { stop, ended, errors } = running(reconcile, ["a", "b"]);
  const stopped = vi.fn();
  void ended.then(stopped);
  await settle();
  stop.abort();
  await settle();
  expect(stopped).not.toHaveBeenCalled();
  work.fail(new Error("aborted"));
  await ended;
  expect([reconcile.mock.calls.length, errors(), vi.getTimerCount()]).toEqual([1, [], 0]);
});

it("repeats a pass an interval after it ends, failed or not", async () => {
  const env = testEnvironment();
  const stop = new AbortController();
  const [origin, starts] = [env.clock.monotonic(), []];
  const ended = periodically({ what: "The sweep", intervalMs: 100 }, env, stop.signal, async (signal) => {
    starts.push(env.clock.monotonic() - origin);
    await pause(env.clock, 30, signal);
    if (starts.length === 1) throw new Error("boom");
  });
  await vi.advanceTimersByTimeAsync(300);
  stop.abort();
  await ended;
  expect(starts).toEqual([0, 130, 260]);
  expect(env.lines).toEqual([expect.stringContaining('The sweep failed error="boom"')]);
});

it("keeps a worker from a kind of keys that hang, and lets a key change its kind without being worked on twice", async () => {
  const kinds = { a: "slow", b: "slow", c: "slow", x: "quick", y: "quick" };
  const hang = gate();
  const started = [];
  const reconcile = async (key) => {
    started.push(key);
    if (kinds[key] === "slow") await hang.promise;
    return done;
  };
  const loop = new ReconcileLoop(
    { name: "test", workers: 3, reconcile, kindOf: (key) => kinds[key] },
    testEnvironment(),
  );
  void loop.run(new AbortController().signal);
  for (const key of "abcxy") loop.add(key);
  await settle();
  kinds.a = "quick";
  loop.add("a");
  await settle();
  expect(started.join("")).toBe("abxy");
  hang.open();
  await settle();
  expect(started.slice(4).sort()).toEqual(["a", "c"]);
});
