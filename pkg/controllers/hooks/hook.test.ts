import { setMaxListeners } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { testEnvironment } from "../../../test/support/environment.ts";
import { cachedNode } from "../../../test/support/node-object.ts";
import { gate, settle, useFakeTime } from "../../../test/support/time.ts";
import { untilAborted } from "../../runtime/signals.ts";
import type { Delivery } from "../../webhook/client.ts";
import { Hook, type HookContext } from "./hook.ts";

useFakeTime();

const says = (answer: object): Delivery => ({ kind: "accepted", body: JSON.stringify({ version: 1, ...answer }) });
const ALLOW = says({ decision: "allow" });
const BROKEN: Delivery = { kind: "failed", reason: "the answer was HTTP 500" };

const subject = (name = "worker", providerID = "openstack:///1") => ({
  node: cachedNode({}, {}, { name, uid: name }),
  providerID,
  labels: {},
  taints: [],
});

/** A hook whose controller asks again whenever it is woken. */
function start(answer: (attempt: number) => Delivery | Promise<Delivery>, settings = {}) {
  const env = testEnvironment();
  const calls: { id: string; at: number }[] = [];
  const told: string[] = [];
  const record = (type: string) => (_node, reason) => void told.push(`${type} ${reason}`);
  const events = { normal: record("Normal"), warning: record("Warning") };
  const send = ({ id, data }, signal) => {
    calls.push({ id, at: env.clock.monotonic() });
    return untilAborted(Promise.resolve(answer(data.attempt)), signal);
  };
  const config = { name: "cmdb", url: "http://127.0.0.1/", secretFile: "", timeoutMs: 1000 };
  const hook: Hook = new Hook(
    {
      point: "beforeDelete",
      config: { ...config, failurePolicy: "Fail", ...settings },
      client: { send, close() {} },
      wake: (name) => hook.ask(subject(name)),
    },
    { ...env, events, cluster: { name: "prod" } } as unknown as HookContext,
  );
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const running = hook.run(stop.signal);
  const end = () => (stop.abort(), running);
  onTestFinished(end);
  hook.ask(subject());
  const held = async () => (await env.metrics.getSingleMetric("berth_hook_held_nodes")?.get())?.values[0].value;
  return { hook, calls, told, held, end };
}

test("a deferral is asked about again at its time and no sooner, with one event and the latest reason", async () => {
  const { hook, calls, told, held } = start((attempt) =>
    attempt < 3 ? says({ decision: "defer", reason: `step ${attempt}`, retryAfterSeconds: 60 }) : ALLOW,
  );
  for (let second = 0; second < 119; second++) {
    hook.ask(subject());
    await vi.advanceTimersByTimeAsync(1000);
  }
  expect(calls).toHaveLength(2);
  expect(hook.standing(subject()).hold?.message).toBe('The beforeDelete hook "cmdb" holds the Node: step 2');
  expect(await held()).toBe(1);

  await vi.advanceTimersByTimeAsync(3_600_000);
  expect(hook.standing(subject()).kind).toBe("allowed");
  expect(new Set(calls.map(({ id }) => id)).size).toBe(3);
  expect(told).toEqual(["Normal HookDeferred"]);
  expect(await held()).toBe(0);
});

test.each([BROKEN, { kind: "gone" } as const, says({})])("failures (%j) back off to five minutes", async (failure) => {
  const { hook, calls, told } = start(() => failure);
  await vi.advanceTimersByTimeAsync(1_500_000);
  expect(calls.length).toBeGreaterThan(11);
  for (const [index, { at }] of calls.slice(1).entries()) {
    const share = (at - calls[index].at) / Math.min(1000 * 2 ** index, 300_000);
    expect(share).toBeGreaterThanOrEqual(0.8);
    expect(share).toBeLessThanOrEqual(1);
  }
  expect(hook.standing(subject()).hold?.reason).toBe("HookFailed");
  expect(told).toEqual(["Warning HookFailed"]);
});

test("Retry-After is honoured up to an hour", async () => {
  const { calls } = start(() => ({ ...BROKEN, retryAfterMs: 86_400_000 }));
  await vi.advanceTimersByTimeAsync(3_600_000);
  expect(calls.map(({ at }) => at - calls[0].at)).toEqual([0, 3_600_000]);
});

test("Ignore lets a Node pass a failure, but not a deferral", async () => {
  const answer = (attempt) => (attempt === 1 ? says({ decision: "defer", reason: "busy" }) : BROKEN);
  const { hook, told } = start(answer, { failurePolicy: "Ignore" });
  await settle();
  expect(hook.standing(subject()).kind).toBe("resting");
  await vi.advanceTimersByTimeAsync(30_000);
  expect(hook.standing(subject()).kind).toBe("allowed");
  expect(told).toEqual(["Normal HookDeferred", "Warning HookIgnored"]);
});

test("a call shows as a hold only once it is slow", async () => {
  const { hook } = start(() => gate<Delivery>().promise);
  await vi.advanceTimersByTimeAsync(999);
  expect(hook.standing(subject()).hold).toBeUndefined();
  await vi.advanceTimersByTimeAsync(1);
  expect(hook.standing(subject()).hold?.reason).toBe("HookPending");
});

test("16 calls run at once, and a queued one is dropped with its case", async () => {
  const answer = gate<Delivery>();
  const { hook, calls } = start(() => answer.promise);
  for (let n = 1; n < 40; n++) hook.ask(subject(`node-${n}`));
  await vi.advanceTimersByTimeAsync(5000);
  expect(calls).toHaveLength(16);
  hook.forget("node-39");
  answer.open(ALLOW);
  await settle();
  expect(calls).toHaveLength(39);
});

test("an allowance holds for one server, and only until its case is closed", async () => {
  const { hook, held } = start(() => ALLOW);
  await settle();
  expect(hook.standing(subject()).kind).toBe("allowed");
  expect(hook.standing(subject("worker", "openstack:///2")).kind).toBe("unasked");
  hook.forget("worker");
  expect(hook.standing(subject()).kind).toBe("unasked");
  expect(await held()).toBe(0);
});

test("a late allowance does not count for the Node's next case", async () => {
  const late = gate<Delivery>();
  const answers = [late.promise, BROKEN];
  const { hook } = start(() => answers.shift() ?? ALLOW);
  await settle();
  hook.forget("worker");
  hook.ask(subject());
  late.open(ALLOW);
  await settle();
  expect(hook.standing(subject()).hold?.reason).toBe("HookFailed");
});

test("stopping leaves no timer, and does not take the cut call for an allowance", async () => {
  const { told, end } = start(() => gate<Delivery>().promise, { failurePolicy: "Ignore" });
  await settle();
  await end();
  expect(vi.getTimerCount()).toBe(0);
  expect(told).toEqual([]);
});
