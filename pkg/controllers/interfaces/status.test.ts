import { expect, test } from "vitest";
import { RetryLaterError } from "../../cloudprovider/errors.ts";
import { waitForAgent } from "./plan-down.ts";
import { Setbacks } from "./setbacks.ts";
import { portStatuses } from "./status.ts";

const MINUTE = 60_000;
const ids = { slot: "p/data/0", portID: "a" };
const entry = { ...ids, state: "Releasing", releasingSince: new Date(0).toISOString(), device: { kind: "RDMA" } };
const down = { kind: "down", ...ids, entry };
const busy = () => new RetryLaterError("the server is locked", 5000);

/** A release that began at time 0. */
function release(now: number, links: object[] = []) {
  const situation = { now, node: { kind: "present" }, server: { gone: false }, links };
  const setbacks = new Setbacks({ monotonic: () => situation.now });
  return { situation, setbacks, shown: (decision) => portStatuses([decision], situation, [], setbacks)[0] };
}

test("a server that stays busy is asked ever less often, and is a failure after three minutes", () => {
  const { situation, setbacks, shown } = release(0);
  const delays: number[] = [];
  while (situation.now < 25 * MINUTE) {
    const delay = setbacks.note(down, "a", busy());
    const phase = situation.now < 3 * MINUTE ? "Detaching" : "Failed";
    expect(shown(down)).toMatchObject({ phase, reason: "CloudBusy" });
    delays.push(delay);
    situation.now += delay;
  }
  expect(delays[0]).toBe(5000);
  expect(delays.at(-1)).toBeGreaterThanOrEqual(4 * MINUTE);
  expect(Math.max(...delays)).toBeLessThanOrEqual(5 * MINUTE);
});

test("a detach that has waited long for a pod is stuck only once the cloud stays busy", () => {
  const { situation, setbacks, shown } = release(60 * MINUTE);
  setbacks.note(down, "a", busy());
  expect(shown(down)).toMatchObject({ phase: "Detaching", reason: "CloudBusy" });
  situation.now += 3 * MINUTE;
  setbacks.note(down, "a", busy());
  expect(shown(down)).toMatchObject({ phase: "Failed", reason: "CleanupStuck" });
});

test.each([
  ["is absent", [], ["WaitingForAgent", "CleanupStuck"]],
  ["has failed", [{ ...ids, phase: "Failed" }], ["WaitingForAgent", "CleanupStuck"]],
  ["reports a pod", [{ ...ids, phase: "Configured", reason: "InUse" }], ["InUse", "InUse"]],
])("the release of a device is stuck after 30 minutes unless a pod holds it: the agent %s", (_, links, expected) => {
  const reasons = [29, 30].map((minutes) => {
    const { situation, shown } = release(minutes * MINUTE, links);
    return shown(waitForAgent(entry, situation))?.reason;
  });
  expect(reasons).toEqual(expected);
});
