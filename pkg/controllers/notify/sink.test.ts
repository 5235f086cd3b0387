import { setMaxListeners } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { testEnvironment } from "../../../test/support/environment.ts";
import { settle, useFakeTime } from "../../../test/support/time.ts";
import { pause } from "../../runtime/clock.ts";
import { Sink } from "./sink.ts";

useFakeTime();

const accepted = { kind: "accepted", body: "" };
const failed = { kind: "failed", reason: "the answer was HTTP 503" };

function start(answer, latencyMs = 0) {
  const env = testEnvironment();
  const sent = [];
  async function send({ id }, signal) {
    sent.push({ id, at: performance.now() });
    if (latencyMs > 0) await pause(env.clock, latencyMs, signal);
    return answer(id);
  }
  const sink = new Sink({ name: "ops" }, { send, close() {} }, env);
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const running = sink.run(stop.signal);
  onTestFinished(() => (stop.abort(), running));
  function offer(key: string, ...ids: string[]) {
    sink.drain(key, { next: () => ids[0] && { id: ids[0], type: "t" }, accepted: () => ids.shift() });
    return ids;
  }
  return { sink, env, sent, offer, ids: () => sent.map(({ id }) => id) };
}

test("a refused event backs off from 1 s to 5 min, and holds up only its own Node", async () => {
  const { offer, sent, ids, env } = start((id) => (id === "a1" ? failed : accepted));
  offer("a", "a1", "a2");
  offer("b", "b1", "b2");
  await vi.advanceTimersByTimeAsync(1_800_000);
  expect(ids().filter((id) => id !== "a1")).toEqual(["b1", "b2"]);
  const times = sent.filter(({ id }) => id === "a1").map(({ at }) => at);
  expect(times.length).toBeGreaterThan(12);
  for (const [index, at] of times.slice(1).entries()) {
    const full = Math.min(1000 * 2 ** index, 300_000);
    expect(at - times[index]).toBeLessThanOrEqual(full);
    expect(at - times[index]).toBeGreaterThanOrEqual(full * 0.8);
  }
  expect(env.lines.filter((line) => line.includes("WARN"))).toHaveLength(1);
});

test("Retry-After holds back every Node", async () => {
  const answers = [{ ...failed, retryAfterMs: 20_000 }];
  const { offer, ids } = start(() => answers.shift() ?? accepted);
  offer("a", "a1");
  await settle();
  offer("b", "b1");
  await vi.advanceTimersByTimeAsync(19_999);
  expect(ids()).toEqual(["a1"]);
  await vi.advanceTimersByTimeAsync(1);
  expect(ids().sort()).toEqual(["a1", "a1", "b1"]);
});

test("after a 410 nothing is sent, and the event stays undelivered", async () => {
  const { offer, ids, sink, env } = start(() => ({ kind: "gone" }));
  const left = offer("a", "a1");
  await settle();
  offer("b", "b1");
  sink.publishLatest([{ id: "load" }]);
  await vi.advanceTimersByTimeAsync(3_600_000);
  expect([ids(), left]).toEqual([["a1"], ["a1"]]);
  expect(await env.metrics.metrics()).toContain('berth_notification_sink_disabled{sink="ops"} 1');
});

test("a sink that takes 400 ms for each gets 1,000 Nodes' events in 30 s, 16 at a time", async () => {
  const { offer, sent } = start(() => accepted, 400);
  const lanes = Array.from({ length: 1000 }, (_, index) => offer(`n${index}`, `e${index}`));
  await settle();
  expect(sent).toHaveLength(16);
  await vi.advanceTimersByTimeAsync(30_000);
  expect([lanes.flat(), sent.length]).toEqual([[], 1000]);
});

test("a newer report replaces what is unsent of an older one", async () => {
  const { sink, ids } = start(() => accepted, 100);
  sink.publishLatest([{ id: "old1" }, { id: "old2" }]);
  await settle();
  sink.publishLatest([{ id: "new1" }, { id: "new2" }]);
  await vi.advanceTimersByTimeAsync(1000);
  expect(ids()).toEqual(["old1", "new1", "new2"]);
});
