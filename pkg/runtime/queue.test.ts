import { expect, it, vi } from "vitest";
import { fc } from "../../test/support/seeded.ts";
import { testEnvironment } from "../../test/support/environment.ts";
import { settle, useFakeTime } from "../../test/support/time.ts";
import { WorkQueue } from "./queue.ts";

useFakeTime();
const backoff = { initialMs: 100, maxMs: 10_000 };
const newQueue = (env = testEnvironment(), name = "test") => new WorkQueue(name, backoff, env);

/** The keys that one instant worker gets, as they come. */
function drain(queue) {
  const taken = [];
  void (async () => {
    for (let key = await queue.take(); key !== undefined; key = await queue.take()) {
      taken.push(key);
      queue.done(key);
    }
  })();
  return taken;
}

it("hands out keys oldest first, and a waiting key once", async () => {
  const queue = newQueue();
  for (const key of ["a", "b", "a", "c", "b"]) queue.add(key);
  const taken = drain(queue);
  await settle();
  expect(taken).toEqual(["a", "b", "c"]);
});

it("holds back a key that is added during its work until that is done", async () => {
  const queue = newQueue();
  queue.add("a");
  await queue.take();
  queue.add("a");
  queue.add("a");
  const taken = drain(queue);
  await settle();
  expect(taken).toEqual([]);
  queue.done("a");
  await settle();
  expect(taken).toEqual(["a"]);
});

it("keeps the earliest of a key's delays", async () => {
  const queue = newQueue();
  const taken = drain(queue);
  for (const ms of [300, 100, 200]) queue.addAfter("a", ms);
  await vi.advanceTimersByTimeAsync(99);
  expect(taken).toEqual([]);
  await vi.advanceTimersByTimeAsync(1);
  expect(taken).toEqual(["a"]);
  expect(vi.getTimerCount()).toBe(0);
});

it("drops a delay when the key is worked on sooner", async () => {
  const queue = newQueue();
  const taken = drain(queue);
  queue.addAfter("a", 100);
  queue.add("a");
  await vi.advanceTimersByTimeAsync(1000);
  expect(taken).toEqual(["a"]);
});

it("backs off for each key by itself, until it is forgotten", () => {
  const queue = newQueue();
  const delays = [queue.retry("a"), queue.retry("a"), queue.retry("b"), queue.retry("a")];
  queue.forget("a");
  expect([...delays, queue.retry("a")].map((ms) => Math.ceil(ms / 100))).toEqual([1, 2, 1, 4, 1]);
});

it("sends workers home and leaves no timer when it closes", async () => {
  const queue = newQueue();
  const idle = queue.take();
  queue.addAfter("a", 100);
  queue.close();
  queue.add("b");
  queue.addAfter("c", 100);
  expect([await idle, await queue.take(), vi.getTimerCount()]).toEqual([undefined, undefined, 0]);
});

it("reports each queue under its own name", async () => {
  const env = testEnvironment();
  const [one, two] = [newQueue(env, "one"), newQueue(env, "two")];
  for (const key of ["a", "b"]) one.add(key);
  two.retry("a");
  await one.take();
  expect((await env.metrics.metrics()).split("\n")).toEqual(
    expect.arrayContaining([
      'workqueue_depth{name="one"} 1',
      'workqueue_adds_total{name="one"} 2',
      'workqueue_retries_total{name="two"} 1',
    ]),
  );
});

it("never gives a key to two workers, and never loses an add", async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom("add", "take", "done"), fc.constantFrom("a", "b", "c")), {
    size: "large",
  });
  await fc.assert(
    fc.asyncProperty(steps, async (script) => {
      const queue = newQueue();
      const [owed, busy, doubled] = [new Set(), new Set<string>(), []];
      const take = async () => {
        const key = await queue.take();
        if (busy.has(key)) doubled.push(key);
        busy.add(key);
        owed.delete(key);
      };
      for (const [action, key] of script) {
        if (action === "add") owed.add(key);
        if (action === "take") void take();
        else if (action === "add" || busy.delete(key)) queue[action](key);
        await Promise.resolve();
      }
      const rest = drain(queue);
      while (busy.size > 0) {
        for (const key of busy) if (busy.delete(key)) queue.done(key);
        await Promise.resolve();
      }
      await settle();
      expect(doubled).toEqual([]);
      expect(rest.sort()).toEqual([...owed].sort());
    }),
  );
});

it("shows how long the work under way has taken, at each scrape", async () => {
  const env = testEnvironment();
  const queue = newQueue(env);
  const ages = async () => (await env.metrics.metrics()).match(/(?<=^workqueue_(unfinished|longest).* )\d+$/gm);
  for (const key of ["a", "b"]) {
    queue.add(key);
    await queue.take();
    await vi.advanceTimersByTimeAsync(2000);
  }
  expect(await ages()).toEqual(["6", "4"]);
  for (const key of ["a", "b"]) queue.done(key);
  expect(await ages()).toEqual(["0", "0"]);
});
