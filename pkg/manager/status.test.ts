import { expect, it, vi } from "vitest";
import { useFakeTime } from "../../test/support/time.ts";
import { systemClock } from "../runtime/clock.ts";
import { Status } from "./status.ts";

useFakeTime();

it("is unhealthy only once it has outlived one of its Leases by 20 s", async () => {
  const status = new Status({ elects: true, clock: systemClock }, new AbortController().signal);
  const problem = () => status.checks.find(({ name }) => name === "leaderElection").problem();
  await vi.advanceTimersByTimeAsync(600_000);
  expect(problem()).toBeUndefined();
  status.holdsLease("main", systemClock.monotonic() + 600_000);
  status.holdsLease("migration", systemClock.monotonic() + 15_000);
  await vi.advanceTimersByTimeAsync(35_000);
  expect(problem()).toBeUndefined();
  await vi.advanceTimersByTimeAsync(1);
  expect(problem()).toContain("after a Lease expired");
});
