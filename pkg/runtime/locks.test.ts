import { expect, it } from "vitest";
import { fc } from "../../test/support/seeded.ts";
import { gate, settle, useFakeTime } from "../../test/support/time.ts";
import { KeyedLocks } from "./locks.ts";

useFakeTime();
const { signal } = new AbortController();
const as = (holder, priority = 0) => ({ holder, priority });

it("grants a contested lock by priority, then by arrival", async () => {
  const locks = new KeyedLocks();
  const first = gate();
  const order = [];
  void locks.holding(["k"], as("first"), signal, () => first.promise);
  const waiters = [as("low", -1), as("early"), as("high", 5), as("late")].map((claim) =>
    locks.holding(["k"], claim, signal, async () => order.push(claim.holder)),
  );
  const expected = ["high", "early", "late", "low"];
  expect(locks.report()).toEqual([{ key: "k", holder: "first", waiting: expected }]);
  first.open();
  await Promise.all(waiters);
  expect(order).toEqual(expected);
});

it("lets a waiter leave, with the keys that it had already taken", async () => {
  const locks = new KeyedLocks();
  const leave = new AbortController();
  void locks.holding(["b"], as("stays"), signal, () => gate().promise);
  const leaver = locks.holding(["a", "b"], as("leaves"), leave.signal, async () => "ran");
  await settle();
  leave.abort(new Error("left"));
  await expect(leaver).rejects.toThrow("left");
  expect(locks.report()).toEqual([{ key: "b", holder: "stays", waiting: [] }]);
});

it("never shares a key, deadlocks or keeps a lock, whatever the order, failures and aborts", async () => {
  const caller = fc.record({
    keys: fc.array(fc.constantFrom("a", "b", "c"), { maxLength: 4 }),
    priority: fc.integer({ min: 0, max: 2 }),
    fate: fc.constantFrom("succeeds", "fails", "aborts"),
  });
  await fc.assert(
    fc.asyncProperty(fc.scheduler(), fc.array(caller), async (scheduler, callers) => {
      const locks = new KeyedLocks();
      const [inUse, shared] = [new Set(), []];
      const runs = callers.map(async ({ keys, priority, fate }) => {
        const stop = new AbortController();
        await scheduler.schedule(Promise.resolve());
        if (fate === "aborts") void scheduler.schedule(Promise.resolve()).then(() => stop.abort());
        await locks.holding(keys, as("caller", priority), stop.signal, async () => {
          shared.push(...keys.filter((key) => inUse.has(key)));
          for (const key of keys) inUse.add(key);
          await scheduler.schedule(Promise.resolve());
          for (const key of keys) inUse.delete(key);
          if (fate === "fails") throw new Error("boom");
        });
      });
      const results = await scheduler.waitFor(Promise.allSettled(runs));
      expect(results.filter(({ status }, i) => callers[i].fate === "succeeds" && status !== "fulfilled")).toEqual([]);
      expect([shared, locks.report()]).toEqual([[], []]);
    }),
  );
});
