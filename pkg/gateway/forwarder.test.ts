import { expect, test, vi } from "vitest";
import { frontend } from "../../test/support/agent-fixtures.ts";
import { testEnvironment } from "../../test/support/environment.ts";
import { useFakeTime } from "../../test/support/time.ts";
import { systemClock } from "../runtime/clock.ts";
import type { Frontend, Table } from "../wire/table.ts";
import { type Change, makeChange } from "./dataplane.ts";
import { Forwarder } from "./forwarder.ts";
import type { Question, Reply } from "./health/probe.ts";

useFakeTime();
const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);

const to = (port: number, addresses: string[], rest: Partial<Frontend> = {}) =>
  frontend(port, {
    backends: { kind: "endpoints", endpoints: addresses.map((address) => ({ address, port: 8080 })) },
    ...rest,
  });
const onNodes = (...ports: number[]) => ports.map((port) => frontend(port, { backends: { kind: "nodes", port } }));
const [A, B, C, D] = ["10.2.0.1", "10.2.0.2", "10.2.0.3", "10.2.0.4"];

/** A forwarder with the default settings, on rules and a network that are only in memory. */
async function forwarding(
  services: Record<string, Frontend[]>,
  nodes: string[] = [],
  settings = {},
  clock = systemClock,
) {
  const config = { enabled: true, intervalMs: 1000, timeoutMs: 500, failures: 2, ...settings };
  const world = {
    reply: (_question: Question): Reply => "accepted",
    asked: [] as Question[],
    open: 0,
    mostOpen: 0,
    refusing: false,
    changes: [] as Change[],
    nodes: [] as readonly string[],
    services: new Map<string, readonly Frontend[]>(),
  };
  async function update(_table: Table, change: Change) {
    if (world.refusing) throw new Error("nft was told to refuse");
    world.changes.push(change);
    makeChange(world, change);
  }
  async function probe(question: Question) {
    world.asked.push(question);
    world.mostOpen = Math.max(world.mostOpen, ++world.open);
    const reply = world.reply(question);
    if (reply === "silent") await new Promise((resolve) => setTimeout(resolve, config.timeoutMs));
    world.open--;
    return reply;
  }
  const rules = {
    update,
    replace: (table) => update(table, table),
    verify: async () => {},
    connections: async () => [],
  };
  const flows = { follow() {}, close: async () => {} };
  const forwarder = new Forwarder(config, { rules, flows, probe }, testEnvironment(clock));
  const table = { nodes, services: new Map(Object.entries(services)) };
  await forwarder.replace(table);
  return Object.assign(world, {
    forwarder,
    table,
    kill: (...dead: string[]) => (world.reply = ({ address }) => (dead.includes(address) ? "silent" : "accepted")),
    set: (key: string, ...frontends: Frontend[]) => forwarder.update(table, { services: new Map([[key, frontends]]) }),
    rotation: (key: string) =>
      world.services
        .get(key)
        ?.map(({ backends }) => "endpoints" in backends && backends.endpoints.map((one) => one.address)),
  });
}

test.each([0, 400, 1020, 1500])(
  "a backend that falls silent at %i ms is out within 3 s, and comes back",
  async (at) => {
    const world = await forwarding({ web: [to(80, [A, B])] }, [C, D]);
    await world.set("other", ...onNodes(30_001));
    await pass(at);
    world.kill(A, C);
    await pass(3000);
    expect([world.rotation("web"), world.nodes]).toEqual([[[B]], [D]]);
    world.kill();
    await pass(3000);
    expect([world.rotation("web"), world.nodes]).toEqual([[[A, B]], [C, D]]);
  },
);

test("one lost probe changes nothing, and nor does running out of sockets", async () => {
  const world = await forwarding({ web: [to(80, [A, B])] });
  world.reply = () => (world.asked.length === 1 ? "silent" : "accepted");
  await pass(5000);
  world.reply = ({ address }) => (address === A ? "unasked" : "accepted");
  await pass(5000);
  expect(world.changes).toHaveLength(1);
});

test("if all fail all stay, and a new backend is in rotation at once while the dead stay out", async () => {
  const world = await forwarding({ web: [to(80, [A, B])] });
  world.kill(A, B);
  await pass(3000);
  expect(world.rotation("web")).toEqual([[A, B]]);
  await world.set("web", to(80, [A, B, C]));
  expect(world.rotation("web")).toEqual([[C]]);
  await world.forwarder.replace({ nodes: [], services: new Map([["moved", [to(80, [A, C])]]]) });
  expect(world.rotation("moved")).toEqual([[C]]);
});

test("a backend is probed once however many use it, until the last has gone", async () => {
  const world = await forwarding({ one: [to(80, [A]), to(81, [A])], two: [to(82, [A])] });
  await pass(1500);
  expect(world.asked).toHaveLength(1);
  await world.set("one");
  await pass(1000);
  expect(world.asked).toHaveLength(2);
  await world.set("two");
  await pass(5000);
  expect([world.asked.length, vi.getTimerCount()]).toEqual([2, 0]);
});

test("UDP and SCTP follow their own Service's TCP check or health port, and have none otherwise", async () => {
  const world = await forwarding({
    dns: [to(53, [A, B]), to(53, [A, B], { protocol: "UDP" })],
    plain: [to(54, [A, B], { protocol: "UDP" }), to(54, [A, C], { protocol: "SCTP" })],
    local: [to(55, [A, B], { protocol: "SCTP", healthPort: 32_000 })],
  });
  world.kill(A, C);
  await pass(3000);
  expect(["dns", "plain", "local"].map(world.rotation)).toEqual([
    [[B], [B]],
    [
      [A, B],
      [A, C],
    ],
    [[B]],
  ]);
  expect(world.asked).toContainEqual({ address: A, port: 32_000, http: true });
});

test("the same backends in any order take the same slots", async () => {
  const world = await forwarding({ web: [to(80, [C, A, B])] }, [D, A, B]);
  expect([world.rotation("web"), world.nodes]).toEqual([[[A, B, C]], [A, B, D]]);
});

test("a dead node is one change that moves one other node, and touches no Service", async () => {
  const world = await forwarding({ web: onNodes(30_001, 30_002) }, [A, B, C, D]);
  world.kill(A);
  await pass(10_000);
  expect(world.changes.slice(1)).toEqual([{ nodes: [D, B, C], services: new Map() }]);
});

test.each(["refused", "silent"] as const)(
  "a node keeps its place when one Service's node port is %s",
  async (reply) => {
    const world = await forwarding({ web: onNodes(30_001, 30_002) }, [A, B], { failures: 1 });
    for (const failing of [30_001, 30_002]) {
      world.reply = ({ address, port }) => (address === A && port === failing ? reply : "accepted");
      await pass(5000);
    }
    expect(world.changes).toHaveLength(1);
  },
);

test("refusals count against a node only while another node accepts", async () => {
  const world = await forwarding({ web: onNodes(30_001) }, [A, B]);
  await pass(2000);
  world.reply = () => "refused";
  await pass(5000);
  expect(world.changes).toHaveLength(1);
  world.reply = ({ address }) => (address === A ? "accepted" : "refused");
  await pass(3000);
  expect(world.nodes).toEqual([A]);
});

test("probes keep to 1,000 a second and 500 at once, and reach every backend", async () => {
  const services = Array.from({ length: 3000 }, (_, n) => [`s${n}`, [to(n + 1, [`10.3.${n >> 8}.${n % 256}`])]]);
  const world = await forwarding(Object.fromEntries(services), [], { timeoutMs: 2000 });
  await pass(3990);
  expect([world.asked.length, new Set(world.asked.map(({ address }) => address)).size]).toEqual([3000, 3000]);
  world.reply = () => "silent";
  await pass(3000);
  expect(world.mostOpen).toBe(500);
});

test("many probes give way on a busy host", async () => {
  const services = Array.from({ length: 1000 }, (_, n) => [`s${n}`, [to(n + 1, [`10.3.${n >> 8}.${n % 256}`])]]);
  const late = { ...systemClock, after: (ms: number, callback: () => void) => systemClock.after(ms + 30, callback) };
  const world = await forwarding(Object.fromEntries(services), [], {}, late);
  await pass(2000);
  expect(world.asked).toHaveLength(80);
});

test("a change of rotation that fails is reported until the table is replaced", async () => {
  const world = await forwarding({ web: [to(80, [A, B])] });
  world.refusing = true;
  world.kill(A);
  await pass(3000);
  world.refusing = false;
  await expect(world.forwarder.verify()).rejects.toThrow(/told to refuse/);
  await expect(world.set("other", to(81, [C]))).rejects.toThrow(/told to refuse/);
  await world.forwarder.replace(world.table);
  await world.forwarder.verify();
  expect(world.rotation("web")).toEqual([[B]]);
});

test("nothing is probed with the checks off, or after closing", async () => {
  const off = await forwarding({ web: [to(80, [A]), ...onNodes(30_001)] }, [B], { enabled: false });
  const closed = await forwarding({ web: [to(80, [A])] });
  await closed.forwarder.close();
  await pass(5000);
  expect([off.asked, closed.asked]).toEqual([[], []]);
});
