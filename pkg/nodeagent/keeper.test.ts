import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { testEnvironment } from "../../test/support/environment.ts";
import { hostLink } from "../../test/support/host-link.ts";
import { tempDir } from "../../test/support/process.ts";
import { setEntry } from "../../test/support/set-entry.ts";
import type { NodeInterfaceSet, SetInterface } from "../apis/node-interface-set.ts";
import { systemClock } from "../runtime/clock.ts";
import type { DeviceEntry, DeviceState } from "./devices/device.ts";
import { ADOPTED_GRACE_MS } from "./duties.ts";
import { Keeper } from "./keeper.ts";
import type { Network } from "./links/network.ts";
import type { Assignment, PoolState } from "./pool/service.ts";
import { StateFile } from "./state-file.ts";

const plain = setEntry(1, { addressing: "None" });
const rdma = { ...plain, device: { kind: "RDMA", resourceName: "example.com/rdma", shares: 1 } } as const;
const vfio = { ...plain, device: { kind: "VFIO", resourceName: "example.com/dpdk", shares: 1 } } as const;
const ready = { kind: "ready", pciAddress: "0000:00:05.0", driver: "mlx5_core", rdmaDevice: "mlx5_0" } as const;

const setOf = (uid: string, ...interfaces: SetInterface[]) =>
  ({ metadata: { name: "worker", uid }, spec: { interfaces } }) as unknown as NodeInterfaceSet;

/** A host with one link, whose MTU shows whether it is served. test/dataplane has the real kernel. */
async function createScene() {
  const directory = tempDir();
  const network: Network = {
    observe: async () => ({ links: scene.links, uplinks: scene.uplinks, routes: [], rules: [] }),
    settingsOf: async () => ({ mtu: scene.mtu }),
    async apply(step) {
      if (scene.failure) throw new Error(scene.failure);
      if (step.kind === "set") scene.mtu = step.value;
    },
  };
  async function sync(entries: readonly DeviceEntry[]) {
    scene.offered = entries;
    return new Map(entries.map(({ slot }) => [slot, scene.device]));
  }
  async function start() {
    const pool = { stateOf: () => scene.pool, assign: (to?: Assignment) => void (scene.assigned = to) };
    const parts = { network, devices: { sync }, pool, podRanges: [], file: await StateFile.open(directory, "boot") };
    return new Keeper(parts, testEnvironment({ ...systemClock, monotonic: () => scene.now }));
  }
  const scene = {
    directory,
    links: [hostLink(1)],
    uplinks: [] as string[],
    mtu: 1500,
    now: 0,
    failure: "",
    device: ready as DeviceState,
    pool: undefined as PoolState | undefined,
    assigned: undefined as Assignment | undefined,
    offered: [] as readonly DeviceEntry[],
    keeper: await start(),
    restart: async () => void (scene.keeper = await start()),
    pass: (set?: NodeInterfaceSet) => scene.keeper.pass(set, new AbortController().signal),
  };
  return scene;
}

test.each([
  ["is gone", undefined],
  ["is a new one without it", setOf("two")],
])("serves a created port for as long as it is attached when the set %s, also after a restart", async (_case, set) => {
  const scene = await createScene();
  await scene.pass(setOf("one", rdma));
  await scene.restart();
  await scene.pass(set);
  Object.assign(scene, { now: 10 * ADOPTED_GRACE_MS, mtu: 1300 });
  expect(await scene.pass(set)).toEqual([]);
  expect(scene).toMatchObject({ mtu: 1400, offered: [{ state: "Present" }] });

  Object.assign(scene, { links: [], device: { kind: "missing" } });
  await scene.pass(set);
  await scene.pass(set);
  expect(scene.offered).toEqual([]);
});

test("gives an adopted NIC back once no set has listed it for the grace period", async () => {
  const scene = await createScene();
  await scene.pass(setOf("one", { ...plain, origin: "Adopted" }));
  await scene.pass();
  scene.now = ADOPTED_GRACE_MS - 1;
  await scene.pass();
  expect(scene.mtu).toBe(1400);
  scene.now++;
  await scene.pass();
  expect(scene.mtu).toBe(1500);
});

test.each([
  ["is Releasing", setOf("one", { ...rdma, state: "Releasing" }), [{ phase: "Configured", reason: "InUse" }]],
  ["has vanished", setOf("one"), []],
])("keeps the link of an RDMA device in use whose entry %s", async (_case, set, reports) => {
  const scene = await createScene();
  expect(await scene.pass(setOf("one", rdma))).toMatchObject([{ phase: "Configured", rdmaDevice: "mlx5_0" }]);
  scene.device = { kind: "inUse", message: "default/train" };
  expect(await scene.pass(set)).toMatchObject(reports);
  expect(scene).toMatchObject({ mtu: 1400, offered: [{ state: "Releasing" }] });
  scene.device = { kind: "released" };
  await scene.pass(set);
  expect(scene.mtu).toBe(1500);
});

test("leaves the link of a VFIO device to its driver, and never hands over the primary one", async () => {
  const scene = await createScene();
  await scene.pass(setOf("one", vfio));
  expect(scene).toMatchObject({ mtu: 1500, offered: [{ link: "nic1" }] });
  scene.uplinks = ["nic1"];
  expect(await scene.pass(setOf("one", vfio))).toMatchObject([{ phase: "Failed", reason: "PrimaryInterface" }]);
  expect(scene.offered).toMatchObject([{ link: undefined }]);
});

test("reports a release only once its settings are undone", async () => {
  const scene = await createScene();
  const releasing = setOf("one", { ...plain, state: "Releasing" });
  await scene.pass(setOf("one", plain));
  scene.failure = "busy";
  expect(await scene.pass(releasing)).toMatchObject([{ phase: "Failed", message: "set mtu of nic1 to 1500: busy" }]);
  scene.failure = "";
  expect(await scene.pass(releasing)).toMatchObject([{ phase: "Released" }]);
  expect(scene.mtu).toBe(1500);
});

test("remembers the host's MTU while the link is away in a pod, but not for one plugged in anew", async () => {
  for (const [index, restored] of [
    [1, 1500],
    [7, 1400],
  ]) {
    const scene = await createScene();
    await scene.pass(setOf("one", plain));
    scene.links = [];
    await scene.pass(setOf("one", plain));
    scene.links = [hostLink(1, { index })];
    await scene.pass(setOf("one"));
    expect(scene.mtu).toBe(restored);
  }
});

test("makes no change that it cannot record", async () => {
  const scene = await createScene();
  scene.links = [];
  await scene.pass(setOf("one", plain));
  scene.links = [hostLink(1)];
  rmSync(scene.directory, { recursive: true });
  await expect(scene.pass(setOf("one", plain))).rejects.toMatchObject({ code: "ENOENT" });
  expect(scene.mtu).toBe(1500);
});

test("is not woken by pods' links", async () => {
  const scene = await createScene();
  await scene.pass(setOf("one", plain));
  expect(scene.keeper.concerns("1: nic1: <BROADCAST> mtu 1300")).toBe(true);
  expect(scene.keeper.concerns(`8: eth3: <BROADCAST> mtu 1500 \\    link/[1] ${plain.mac} brd`)).toBe(true);
  expect(scene.keeper.concerns("9: cali1@if3: <UP> mtu 1450 group 0 \\    link/[1] ee:ee:ee:ee:ee:ee")).toBe(false);
});

test("gives a pool its link once that is configured, also while the pool fails, and keeps it for the last pod", async () => {
  const scene = await createScene();
  const podIPs = { mode: "Dynamic", batchSize: 16, minFreePercent: 50, maxIPs: 250, subnetID: "subnet" } as const;
  const present = { ...plain, podIPs };
  const releasing = { ...present, state: "Releasing" } as const;
  scene.failure = "no such MTU";
  await scene.pass(setOf("one", present));
  expect(scene.assigned).toEqual({ entry: present, link: undefined });

  Object.assign(scene, { failure: "", pool: { kind: "failed", reason: "PoolFailed", message: "disk full" } });
  expect(await scene.pass(setOf("one", present))).toMatchObject([{ phase: "Failed", reason: "PoolFailed" }]);
  expect(scene.assigned?.link).toBe(hostLink(1).name);

  scene.pool = { kind: "inUse", message: "one pod" };
  expect(await scene.pass(setOf("one", releasing))).toMatchObject([{ phase: "Configured", reason: "InUse" }]);
  expect(scene.mtu).toBe(1400);
  scene.pool = undefined;
  expect(await scene.pass(setOf("one", releasing))).toMatchObject([{ phase: "Released" }]);
  expect(scene.mtu).toBe(1500);
});
