import { expect, it, vi } from "vitest";
import { fc } from "../../test/support/seeded.ts";
import { testEnvironment } from "../../test/support/environment.ts";
import { gate, settle, useFakeTime } from "../../test/support/time.ts";
import { PlanExecutor } from "./executor.ts";
import { done, wait } from "./outcome.ts";

useFakeTime();
const { signal } = new AbortController();
const step = (name, rest = {}) => ({ name, run: vi.fn(async () => {}), ...rest });
const hang = () => gate().promise;
const execute = (...steps) => new PlanExecutor(testEnvironment()).execute({ name: "plan", steps }, signal);

it.each([
  ['plan "plan" has a cycle: a → b → a', [step("a", { needs: ["b"] }), step("b", { needs: ["a"] })]],
  ['"a" needs the unknown step "z"', [step("a", { needs: ["z"] })]],
  ["two steps of one name", [step("a"), step("a")]],
])("refuses before it runs anything: %s", async (message, steps) => {
  const sound = step("sound");
  await expect(execute(sound, ...steps)).rejects.toThrow(message);
  expect(sound.run).not.toHaveBeenCalled();
});

it("gives the shortest wait", async () => {
  const waits = [wait(900, "long"), wait(100, "short"), wait(500, "middling")];
  expect(await execute(...waits.map((one) => step(one.reason, { run: async () => one })))).toBe(waits[1]);
});

it("aborts a step at its deadline and frees its locks for one whose own deadline starts only then", async () => {
  const stuck = step("stuck", { locks: ["port/1"], deadlineMs: 1000, run: hang });
  const next = step("next", { locks: ["port/1"], deadlineMs: 10 });
  const result = execute(stuck, next).catch((error) => error.message);
  await vi.advanceTimersByTimeAsync(999);
  expect(next.run).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(next.run).toHaveBeenCalledOnce();
  expect(await result).toBe("plan: stuck did not finish within 1 s");
});

it("reports what runs, what is behind a lock and what is behind a step, until the plans end", async () => {
  const env = testEnvironment();
  const executor = new PlanExecutor(env);
  const stop = new AbortController();
  const late = [step("c", { locks: ["k"] }), step("d", { needs: ["c"] })];
  const runs = Promise.allSettled([
    executor.execute(
      { name: "one", steps: [step("a", { locks: ["k"], run: hang }), step("b", { run: hang })] },
      stop.signal,
    ),
    executor.execute({ name: "two", steps: late }, stop.signal),
  ]);
  await settle();
  expect(executor.report()).toEqual({
    plans: [
      { name: "one", steps: { a: "running", b: "running" } },
      { name: "two", steps: { c: "ready", d: "blocked" } },
    ],
    locks: [{ key: "k", holder: "one: a", waiting: ["two: c"] }],
  });
  expect(await env.metrics.metrics()).toContain('berth_plan_steps{state="running"} 2');

  stop.abort();
  expect((await runs).map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  expect(executor.report()).toEqual({ plans: [], locks: [] });
  for (const { run } of late) expect(run).not.toHaveBeenCalled();
});

it("runs exactly the steps whose needs are done, each after them, in any plan", async () => {
  const shape = fc.record({
    needs: fc.array(fc.nat(), { maxLength: 3 }),
    locks: fc.subarray(["x", "y"]),
    fate: fc.constantFrom("done", "done", "done", "wait", "fail"),
  });
  await fc.assert(
    fc.asyncProperty(fc.scheduler(), fc.array(shape), async (scheduler, shapes) => {
      const fates = new Map();
      const early = [];
      const steps = shapes.map(({ needs: picks, locks, fate }, index) => {
        const needs = index === 0 ? [] : picks.map((pick) => String(pick % index));
        const run = async () => {
          early.push(...needs.filter((need) => fates.get(need) !== "done"));
          await scheduler.schedule(Promise.resolve());
          fates.set(String(index), fate);
          if (fate === "fail") throw new Error("boom");
          return fate === "wait" ? wait(1, "busy") : undefined;
        };
        return { name: String(index), needs, locks, run };
      });
      const outcome = await scheduler.waitFor(execute(...steps.toReversed()).catch(() => "failed"));

      const due = steps.filter(({ needs }) => needs.every((need) => fates.get(need) === "done"));
      expect([...fates.keys()].sort()).toEqual(due.map(({ name }) => name).sort());
      expect(early).toEqual([]);
      const seen = new Set(fates.values());
      expect(outcome).toEqual(seen.has("fail") ? "failed" : seen.has("wait") ? wait(1, "busy") : done);
    }),
  );
});

it("runs eight steps of a plan at once, and the rest hold no lock and use up no deadline meanwhile", async () => {
  const executor = new PlanExecutor(testEnvironment());
  const slow = gate();
  const steps = Array.from({ length: 100 }, (_, index) =>
    step(`edit ${index}`, {
      locks: [`port/${index}`],
      deadlineMs: index < 8 ? 9000 : 10,
      run: vi.fn(() => slow.promise),
    }),
  );
  const burst = executor.execute({ name: "burst", steps }, signal);
  await vi.advanceTimersByTimeAsync(1000);
  expect(await executor.execute({ name: "other", steps: [step("edit", { locks: ["port/99"] })] }, signal)).toBe(done);
  expect(steps.filter(({ run }) => run.mock.calls.length > 0)).toEqual(steps.slice(0, 8));
  slow.open();
  expect(await burst).toBe(done);
});
