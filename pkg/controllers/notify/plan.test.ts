import { expect, test, vi } from "vitest";
import { cachedNode } from "../../../test/support/node-object.ts";
import { useFakeTime } from "../../../test/support/time.ts";
import { NODE_EVENTS } from "../../config/berth/notifications.ts";
import { labelSelector } from "../../config/label-selector.ts";
import { systemClock } from "../../runtime/clock.ts";
import { SHUTDOWN_TAINT } from "../lifecycle/plan.ts";
import { formatShard, LONGEST, parseShard, SHARDS, shardOf } from "./entry.ts";
import { Outages } from "./outages.ts";
import { advance, afterDelivery, firstEntry, pendingEvent } from "./plan.ts";

useFakeTime();

const all = { events: NODE_EVENTS };
const shape = (options, metadata = {}) => cachedNode({ initialized: true, ...options }, {}, metadata);
const off = shape({ ready: false, spec: { taints: [{ key: SHUTDOWN_TAINT, effect: "NoSchedule" }] } });
const states = {
  joining: { node: shape({ initialized: false, ready: false }) },
  ready: { node: shape({}) },
  unready: { node: shape({ ready: false }) },
  down: { node: shape({ ready: false }), overdue: true },
  off: { node: off },
  longOff: { node: off, overdue: true },
  gone: { node: undefined },
  replaced: { node: shape({}, { uid: "uid-2" }) },
  gpu: { node: shape({ labels: { pool: "gpu" } }) },
};
const sighting = (state: string) => ({ overdue: false, nowMs: 0, ...states[state] });

/** The events that a sink accepts as a Node goes through the states. */
function eventsOf(history: string, sink: object = {}, entry?) {
  const events = [];
  for (const state of history.split(" "))
    while ((entry = advance(entry, sighting(state), { ...all, ...sink }))?.pending) {
      events.push(pendingEvent(entry, "prod"));
      entry = afterDelivery(entry);
    }
  return events;
}
const typesOf = (events) => events.map(({ type }) => type.split(".").at(-1)).join(" ");

test.each([
  ["joining unready ready ready gone gone", "initialized ready deleted"],
  ["joining gone", ""],
  ["down", "initialized"],
  ["ready unready ready", "initialized ready"],
  ["ready down down ready", "initialized ready down ready"],
  ["ready off longOff longOff ready", "initialized ready shutdown down ready"],
  ["ready off ready off", "initialized ready shutdown ready shutdown"],
  ["ready replaced", "initialized ready deleted initialized ready"],
])("a Node that is %s gives: %s", (history, expected) => {
  expect(typesOf(eventsOf(history))).toBe(expected);
});

test.each([
  [["node.down"], "down down"],
  [["node.ready"], "ready ready"],
  [["node.deleted"], "deleted"],
])("a sink that takes only %j gets: %s", (events, expected) => {
  expect(typesOf(eventsOf("ready down ready down gone", { events }))).toBe(expected);
});

test("a Node that leaves the selector and comes back repeats no ID, and goes unreported while outside", () => {
  const events = eventsOf("ready gpu down gpu ready gone", { nodeSelector: labelSelector.read("pool=gpu") });
  expect(typesOf(events)).toBe("initialized ready initialized ready");
  expect(events.map(({ id }) => id)).toEqual(["uid-1-1", "uid-1-2", "uid-1-3", "uid-1-4"]);
});

test.each([
  ["ready", "ready down", "down"],
  ["down", "down ready", "ready"],
  ["off", "longOff gone", "deleted"],
])("a new ledger takes a Node that is %s as told", (first, history, expected) => {
  expect(typesOf(eventsOf(history, {}, firstEntry(states[first].node, all)))).toBe(expected);
});

test("flaps behind an undelivered event collapse into the latest state", () => {
  const down = advance(firstEntry(states.ready.node, all), sighting("down"), all);
  for (const state of ["ready", "down", "gone"]) expect(advance(down, sighting(state), all)).toBe(down);
  expect(typesOf(eventsOf("ready", {}, down))).toBe("down ready");
});

test.each([
  [{}, "warning"],
  [{ "node-role.kubernetes.io/control-plane": "" }, "critical"],
])("with the labels %j, down is %s", (labels, severity) => {
  const node = shape({ ready: false, labels });
  const entry = advance(firstEntry(states.ready.node, all), { node, overdue: true, nowMs: 0 }, all);
  expect(pendingEvent(entry, "prod").data.severity).toBe(severity);
});

test("only an unbroken downAfter makes a Node overdue", () => {
  const overdue = vi.fn();
  const outages = new Outages(systemClock, 30_000, overdue);
  for (const state of ["unready", "ready", "unready"]) {
    outages.note("a", states[state].node);
    vi.advanceTimersByTime(29_999);
  }
  expect(overdue).not.toHaveBeenCalled();
  outages.note("a", off);
  vi.advanceTimersByTime(1);
  expect(overdue.mock.calls).toEqual([["a"]]);
  expect(outages.of("a")).toEqual({ ms: 30_000, overdue: true });
});

test.each([
  ["the longest texts that are kept", (length: number) => "x".repeat(length)],
  ["texts that JSON makes longer", (length: number) => "\u0001".repeat(length)],
])("5,000 Nodes with the longest names, %s and an event each fill no ConfigMap by half", (_, text) => {
  const shards = Array.from({ length: SHARDS }, () => []);
  const status = {
    addresses: [{ type: "InternalIP", address: text(LONGEST.internalIP) }],
    conditions: [{ type: "Ready", status: "False", reason: text(LONGEST.reason) }],
  };
  for (let index = 0; index < 5000; index++) {
    const metadata = { name: String(index).padStart(253, "n"), uid: crypto.randomUUID() };
    const node = cachedNode({ initialized: true, providerID: text(LONGEST.providerID) }, status, metadata);
    const seen = { node, overdue: true, nowMs: Date.now(), serverStatus: text(LONGEST.serverStatus) };
    shards[shardOf(metadata.name)].push({ ...advance(undefined, seen, all), sequence: Number.MAX_SAFE_INTEGER });
  }
  for (const entries of shards) expect(Buffer.byteLength(formatShard(entries))).toBeLessThan(2 ** 20 / 2);
  expect(parseShard(formatShard(shards[0]))).toEqual({ kind: "read", entries: shards[0] });
});

test("a name stays in the shard where stored ledgers have it", () => {
  expect(["a", "abc"].map(shardOf)).toEqual([0xca % 16, 0xba % 16]);
});

test.each([
  [undefined, "no JSON"],
  ['{"version":2}', "newer berth"],
  ['{"version":1,"nodes":[{"name":"a"}]}', "nodes.0.uid"],
])("the ledger %s is unusable", (text, reason) => {
  expect(parseShard(text)).toEqual({ kind: "unusable", reason: expect.stringContaining(reason) });
});
