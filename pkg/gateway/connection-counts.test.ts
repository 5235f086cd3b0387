import { expect, test, vi } from "vitest";
import { frontend } from "../../test/support/agent-fixtures.ts";
import { testEnvironment } from "../../test/support/environment.ts";
import { gate, useFakeTime } from "../../test/support/time.ts";
import { frontendName } from "../wire/table.ts";
import { ConnectionCounts } from "./connection-counts.ts";
import type { Counted } from "./nftables/listings.ts";

useFakeTime();
const table = { nodes: [], services: new Map([["a/web", [frontend(80)]]]) };
const at = (count: number): Counted[] => [[frontendName(frontend(80)), count]];

function counting() {
  const read = vi.fn(async () => at(5));
  const counts = new ConnectionCounts(read, testEnvironment());
  counts.follow({ nodes: [], services: new Map() }, table);
  const later = () => (vi.advanceTimersByTime(5000), counts.totals().then(Object.fromEntries));
  return { read, counts, later };
}

test("scrapes that come close together share one reading", async () => {
  const { read, counts } = counting();
  await Promise.all([counts.totals(), counts.totals()]);
  await counts.totals();
  expect(read).toHaveBeenCalledTimes(1);
});

test("a reading that fails, or that a replacement overtakes, neither lowers nor inflates a total", async () => {
  const { read, counts, later } = counting();
  expect(await later()).toEqual({ "a/web": 5 });
  read.mockRejectedValueOnce(new Error("no table"));
  expect(await later()).toEqual({ "a/web": 5 });
  const slow = gate<Counted[]>();
  read.mockReturnValueOnce(slow.promise);
  const overtaken = later();
  counts.restart();
  slow.open(at(5));
  expect(await overtaken).toEqual({ "a/web": 5 });
  read.mockResolvedValue(at(2));
  expect(await later()).toEqual({ "a/web": 7 });
});

test("a Service that takes over a port does not inherit its count, and the one that went has no series", async () => {
  const { read, counts, later } = counting();
  await later();
  counts.follow(table, {
    services: new Map([
      ["a/web", []],
      ["a/next", [frontend(80)]],
    ]),
  });
  read.mockResolvedValue(at(6));
  expect(await later()).toEqual({ "a/next": 1 });
});
