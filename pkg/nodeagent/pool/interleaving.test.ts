import { expect, test } from "vitest";
import { fc, seed } from "../../../test/support/seeded.ts";
import type { Fate } from "../../../test/support/pool-world/calls.ts";
import { PoolWorld } from "../../../test/support/pool-world/world.ts";
import { EMPTY_LEDGER } from "./ledger.ts";

const numRuns = Number(process.env.BERTH_RUNS ?? 150);
const scaler = { mode: "Dynamic", batchSize: 2, minFreePercent: 50, maxIPs: 8 } as const;
const PODS = ["a", "b", "c", "d", "e", "f"];

type Action = (world: PoolWorld, n: number) => unknown;
const pod = (n: number) => PODS[n % PODS.length] ?? "";

const burst = (world: PoolWorld) => PODS.filter((name) => !world.pods.has(name)).map((name) => world.startPod(name));
const drain = (world: PoolWorld) => PODS.map((name) => world.stopPod(name));

async function resize(world: PoolWorld, changeDemand: (world: PoolWorld) => unknown, waitMs: number) {
  changeDemand(world);
  await world.calmRound();
  world.clock.advance(waitMs);
  world.agent.watch(0);
  world.agent.pass();
}

/** The removal is the controller's fourth call, after it has read the spec, the port and the spec again. */
async function stallRemoval(world: PoolWorld) {
  await resize(world, drain, 61_000);
  await world.flush();
  world.controller.pass();
  for (const fate of ["works", "works", "works", "late"] as const) await world.step(0, fate);
}

/** Each with its weight. */
const ACTIONS = {
  ADD: [6, (world, n) => world.startPod(pod(n))],
  "ADD, reply lost": [1, (world, n) => world.startPod(pod(n), { hearsReply: false })],
  "ADD, no DEL of the last sandbox": [1, (world, n) => world.startPod(pod(n), { sendsDel: false })],
  burst: [2, burst],
  DEL: [3, (world, n) => world.stopPod(pod(n))],
  "DEL missed": [1, (world, n) => world.stopPod(pod(n), { sendsDel: false })],
  drain: [1, drain],
  "kubelet reports": [2, (world) => world.report()],
  "agent's pass": [10, (world, n) => [world.agent.watch(n % 4 === 3 ? 2 : 0), world.agent.pass()]],
  "controller's pass": [6, (world) => world.controller.pass()],
  "calm round": [4, (world) => world.calmRound()],
  "time passes": [8, (world, n) => world.clock.advance([1000, 5000, 31_000, 61_000][n % 4] ?? 0)],
  // Chance alone seldom lines up all that a resize needs. These stop where the agent is about to ask for it.
  "pool grows": [3, (world) => resize(world, burst, 1000)],
  "pool shrinks": [3, (world) => resize(world, drain, 61_000)],
  "a removal stalls": [2, stallRemoval],
  "late calls land": [2, (world) => world.outside.calls.landLate()],
  "all records are lost": [1, (world) => [world.outside.config.delete(), world.crashAgent({ damagesFile: true })]],
  "agent crashes": [1, (world) => world.crashAgent()],
  "agent crashes, file damaged": [1, (world) => world.crashAgent({ damagesFile: true })],
  "controller crashes": [1, (world) => world.crashController()],
  "NodeNetworkConfig deleted": [1, (world) => world.outside.config.delete()],
} satisfies Record<string, [number, Action]>;

const weighted = <T>(choices: [T, number][]) => fc.constantFrom(...choices.flatMap(([it, n]) => Array<T>(n).fill(it)));
const action = weighted(Object.entries(ACTIONS).map(([name, [weight]]) => [name as keyof typeof ACTIONS, weight]));
const fate = weighted<Fate>([
  ["works", 27],
  ["refused", 1],
  ["reply lost", 1],
  ["late", 1],
]);

/** An action, and then some of the calls that are pending, in any order. */
const move = fc.tuple(action, fc.nat(11), fc.array(fc.tuple(fc.nat(5), fate), { maxLength: 8 }));
const history = fc.array(move, { maxLength: 150, size: "max" });

async function calmDown(world: PoolWorld) {
  for (let round = 0; round < 10; round++) {
    world.controller.shortages.clear("subnet");
    await world.calmRound();
    world.clock.advance(61_000);
  }
}

test(`no address is leased twice or leaves the port while leased, and all come back (seed ${seed})`, async () => {
  console.info(`BERTH_SEED=${seed} BERTH_RUNS=${numRuns}`);
  const seen = { granted: 0, releases: 0 };
  const property = fc.asyncProperty(fc.constantFrom(20, 6), history, async (subnetSize, moves) => {
    const world = new PoolWorld(scaler, subnetSize);
    const { config, port } = world.outside;
    for (const [name, n, steps] of moves) {
      await ACTIONS[name][1](world, n);
      for (const [pick, outcome] of steps) await world.step(pick, outcome);
    }
    seen.granted += world.granted;
    seen.releases += config.versions.filter((version) => version?.spec.releasedIPs.length).length;

    world.outside.calls.landLate();
    await world.flush();
    drain(world);
    await calmDown(world);
    expect(world.outside.disk).toEqual({ ...EMPTY_LEDGER, freedAt: expect.anything() });
    expect(config.latest?.spec).toEqual({ requestedIPCount: 2, releasedIPs: [] });
    expect(port.addresses).toHaveLength(3);
    expect(await world.agent.metrics.metrics()).toContain('berth_node_pool_addresses{state="free"} 2');
  });
  await fc.assert(property, { numRuns });

  // Histories in which nothing was leased or released would prove nothing.
  expect(seen.granted).toBeGreaterThan(numRuns);
  expect(seen.releases).toBeGreaterThan(numRuns);
}, 300_000);
