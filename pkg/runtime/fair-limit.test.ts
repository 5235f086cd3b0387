import { getEventListeners, setMaxListeners } from "node:events";
import { expect, it } from "vitest";
import { fc } from "../../test/support/seeded.ts";
import { gate, settle, useFakeTime } from "../../test/support/time.ts";
import { FairLimit } from "./fair-limit.ts";

useFakeTime();

/** Work is named by its kind's letter and a number, and runs until it is ended. */
function limited(capacity) {
  const limit = new FairLimit(() => capacity);
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const [started, running] = [[], new Map()];
  const run = (name, given = signal) =>
    limit.run(name[0], given, () => {
      started.push(name);
      running.set(name, gate());
      return running.get(name).promise.finally(() => running.delete(name));
    });
  async function submit(names: string) {
    for (const name of names.split(" ")) void run(name);
    await settle();
  }
  async function end(names: string) {
    for (const name of names.split(" ")) {
      running.get(name).open();
      await settle();
    }
  }
  return { run, submit, end, running, signal, order: () => started.join(" ") };
}

it("keeps the last places for kinds that have nothing running", async () => {
  const { submit, end, order } = limited({ limit: 4, kept: 2 });
  await submit("a1 a2 a3 a4 b1 b2 c1 d1");
  expect(order()).toBe("a1 a2 b1 c1");
  await end("c1 d1 b1");
  expect(order()).toBe("a1 a2 b1 c1 d1 b2");
});

it("gives a free place to the kind that holds the fewest", async () => {
  const { submit, end, order } = limited({ limit: 4, kept: 0 });
  await submit("a1 a2 a3 a4 a5 a6 b1 b2 b3");
  await end("a1 a2 a3");
  expect(order()).toBe("a1 a2 a3 a4 b1 b2 a5");
});

it("lets equals take turns, oldest first", async () => {
  const { submit, end, order } = limited({ limit: 1, kept: 0 });
  await submit("a1 a2 a3 a4 b1 b2 c1");
  await end("a1 a2 b1 c1 a3 b2");
  expect(order()).toBe("a1 a2 b1 c1 a3 b2 a4");
});

it("follows a capacity that changes", async () => {
  const capacity = { limit: 3, kept: 0 };
  const { submit, end, order } = limited(capacity);
  await submit("a1 a2 a3 a4 a5 a6");
  capacity.limit = 1;
  await end("a1 a2");
  expect(order()).toBe("a1 a2 a3");
  capacity.limit = 2;
  await end("a3");
  expect(order()).toBe("a1 a2 a3 a4 a5");
});

it("never starts work that was given up, and counts abandoned work until it ends", async () => {
  const { run, submit, end, order } = limited({ limit: 1, kept: 0 });
  const caller = new AbortController();
  const abandoned = Promise.allSettled([run("a1", caller.signal), run("a2", caller.signal)]);
  await submit("a3");
  caller.abort("gave up");
  expect(await abandoned).toMatchObject([{ reason: "gave up" }, { reason: "gave up" }]);
  await expect(run("a4", caller.signal)).rejects.toBe("gave up");
  expect(order()).toBe("a1");
  await end("a1");
  expect(order()).toBe("a1 a3");
});

it("stays in bounds, leaves no idle kind waiting beside a free place, and ends all work, failed or not", async () => {
  const moves = fc.array(fc.oneof(fc.constantFrom("a", "a", "b", "c", "d", "e"), fc.nat()), { size: "medium" });
  await fc.assert(
    fc.asyncProperty(moves, async (script) => {
      const { run, running, signal } = limited({ limit: 4, kept: 1 });
      const unfinished = new Set<string>();
      for (const [index, move] of [...script, ...script.map(() => 0)].entries()) {
        if (typeof move === "string") {
          const name = move + index;
          unfinished.add(name);
          void Promise.allSettled([run(name)]).then(() => unfinished.delete(name));
        } else {
          [...running.values()][move % running.size]?.[move % 3 === 1 ? "fail" : "open"]();
        }
        await settle();
        const kinds = new Set([...running.keys()].map(([kind]) => kind));
        const full = running.size === 4;
        expect(running.size).toBeLessThanOrEqual(kinds.size > 1 ? 4 : 3);
        expect([...unfinished].filter(([kind]) => !full && !kinds.has(kind))).toEqual([]);
      }
      expect([unfinished.size, getEventListeners(signal, "abort")]).toEqual([0, []]);
    }),
    { numRuns: 30 },
  );
});
