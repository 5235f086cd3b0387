import { expect, test } from "vitest";
import { gate } from "../../../test/support/time.ts";
import { systemClock } from "../../runtime/clock.ts";
import { CachedList } from "./cached-list.ts";

const { signal } = new AbortController();

test("a slow read does not undo the writes that overtook it", async () => {
  const [began, reply] = [gate(), gate()];
  const list = new CachedList(systemClock, () => (began.open(), reply.promise));
  const read = list.all(signal);
  await began.promise;
  list.set({ id: "made" });
  await list.drop("deleted", Promise.resolve());
  reply.open([{ id: "deleted" }, { id: "other" }]);
  expect(await read).toEqual([{ id: "other" }, { id: "made" }]);
});

test("it reads again only after a write whose outcome is unknown", async () => {
  let reads = 0;
  const list = new CachedList(systemClock, async () => [{ id: `read ${++reads}` }]);
  await Promise.all([list.all(signal), list.all(signal)]);
  expect(await list.all(signal)).toEqual([{ id: "read 1" }]);
  await expect(list.put(Promise.reject(new Error("lost")))).rejects.toThrow("lost");
  expect(await list.all(signal)).toEqual([{ id: "read 2" }]);
});
