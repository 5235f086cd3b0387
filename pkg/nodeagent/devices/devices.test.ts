import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { DPDK, deviceScene, RDMA, rdma, releasing, vfio } from "../../../test/support/device-scene.ts";
import { KubeletStandIn } from "../../../test/support/kubelet.ts";
import { SETTLE_MS } from "./drain.ts";
import { preferredShares } from "./offers.ts";

const A = { link: "a", address: "0000:00:05.0", driver: "mlx5_core", verbs: 0, numaNode: 0 };
const B = { link: "b", address: "0000:00:06.0", driver: "mlx5_core", verbs: 1, iommuGroup: 6 };
const HEALTHY = { "port-a/0": "Healthy", "port-a/1": "Healthy" };

async function setUp() {
  const kubelet = await new KubeletStandIn().start();
  const scene = deviceScene(kubelet.dir);
  for (const nic of [A, B]) scene.host.plug(nic);
  return { kubelet, scene };
}

describe("offering", () => {
  test("lists each share of an RDMA device, with its NUMA node if that is known", async () => {
    const { kubelet, scene } = await setUp();
    const { a } = await scene.sync(rdma("a"), rdma("b", 1));
    expect(a).toEqual({ kind: "ready", pciAddress: A.address, driver: "mlx5_core", rdmaDevice: "mlx5_0" });
    await expect
      .poll(() => kubelet.lists.get(RDMA)?.[0])
      .toEqual([
        { id: "port-a/0", health: "Healthy", topology: { nodes: [{ id: 0 }] } },
        { id: "port-a/1", health: "Healthy", topology: { nodes: [{ id: 0 }] } },
        { id: "port-b/0", health: "Healthy", topology: null },
      ]);
    expect(scene.host.writes).toEqual([]);
  });

  test("gives a container the files of its own devices, each once", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync(rdma("a"), rdma("b"));
    const file = (path: string) => ({ containerPath: path, hostPath: path, permissions: "rw" });
    expect(await kubelet.allocate(RDMA, "port-b/0", "port-b/1")).toEqual({
      variables: { PCIDEVICE_BERTH_CCM_DEV_RDMA: B.address },
      files: [file("/dev/infiniband/uverbs1"), file("/dev/infiniband/rdma_cm")],
    });
    await expect(kubelet.allocate(RDMA, "port-b/2")).rejects.toThrow("port-b/2 is unhealthy or withdrawn");
  });

  test("prefers different NICs for one container's shares", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync(rdma("a"), rdma("b"));
    const available = ["port-a/0", "port-a/1", "port-b/0", "port-b/1"];
    expect(await kubelet.prefer(RDMA, { available, required: [], size: 2 })).toEqual(["port-a/0", "port-b/0"]);
  });

  test.each([
    ["the least used NIC", ["a/0", "b/0", "b/1"], [], 1, ["b/0"]],
    ["another NIC than the required one", ["a/0", "a/1", "a/2", "b/0"], ["a/1"], 2, ["a/1", "b/0"]],
    ["no more than there is", ["a/0", "a/1"], ["a/0"], 3, ["a/0", "a/1"]],
  ])("prefers %s", (_, available, required, size, expected) => {
    expect(preferredShares(available, required, size)).toEqual(expected);
  });

  test("a device is unhealthy while its link is missing, and only changes are sent", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync(rdma("a", 1));
    await expect.poll(() => kubelet.health(RDMA)).toBeDefined();
    await scene.sync(rdma("a", 1));
    scene.host.unplug(A);
    expect(await scene.sync(rdma("a", 1))).toEqual({ a: { kind: "missing" } });
    await expect(kubelet.allocate(RDMA, "port-a/0")).rejects.toThrow("unhealthy");
    scene.host.plug(A);
    await scene.sync(rdma("a", 1));
    await expect
      .poll(() => kubelet.lists.get(RDMA)?.map(([one]) => one?.health))
      .toEqual(["Healthy", "Unhealthy", "Healthy"]);
  });

  test("a link that cannot do RDMA fails alone, and says why", async () => {
    const { kubelet, scene } = await setUp();
    scene.host.plug({ link: "plain", address: "0000:00:07.0" });
    mkdirSync(join(scene.host.sysfs, "class/net/veth"));
    expect(await scene.sync(rdma("plain", 1), rdma("veth", 1), rdma("a"))).toMatchObject({
      plain: { reason: "NoRDMA", message: expect.stringContaining("driver iavf") },
      veth: { reason: "NotPCI" },
      a: { kind: "ready" },
    });
    await expect
      .poll(() => kubelet.health(RDMA))
      .toEqual({ ...HEALTHY, "port-plain/0": "Unhealthy", "port-veth/0": "Unhealthy" });
    rmSync(join(scene.host.devDir, "infiniband/rdma_cm"));
    expect((await scene.sync(rdma("a"))).a).toMatchObject({ message: expect.stringContaining("modprobe rdma_ucm") });
  });
});

describe("registration", () => {
  test("each resource has a socket for as long as it has entries and the agent runs", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync();
    expect(kubelet.sockets()).toEqual([]);
    await scene.sync(rdma("a"), vfio("b", `${"long.".repeat(40)}test/dpdk`));
    expect(kubelet.sockets()).toHaveLength(2);
    await scene.sync(rdma("a"));
    expect(kubelet.sockets()).toEqual([kubelet.registrations.find((one) => one.resourceName === RDMA)?.endpoint]);
    await expect.poll(() => [...kubelet.lists.keys()]).toEqual([RDMA]);
    await expect.poll(() => kubelet.health(RDMA)).toEqual(HEALTHY);
    await scene.stop();
    expect(kubelet.sockets()).toEqual([]);
    await expect.poll(() => kubelet.lists.size).toBe(0);
  });

  test("is repeated after the kubelet restarts, without a pass", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync(rdma("a"));
    kubelet.stop();
    await kubelet.start();
    await expect.poll(() => kubelet.health(RDMA)).toEqual(HEALTHY);
    expect(kubelet.registrations).toHaveLength(2);
  });

  test("a kubelet that has stopped is reported", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync(rdma("a"));
    await expect.poll(() => kubelet.health(RDMA)).toEqual(HEALTHY);
    kubelet.stop();
    scene.skip(60_000);
    await expect.poll(() => scene.wakes).toBe(1);
    expect((await scene.sync(rdma("a"))).a).toMatchObject({ reason: "NotRegistered" });
  });

  test("a refusal is reported until the kubelet accepts", async () => {
    const { kubelet, scene } = await setUp();
    kubelet.refusal = "the ResourceName is invalid";
    expect((await scene.sync(rdma("a"))).a).toMatchObject({ message: expect.stringContaining(kubelet.refusal) });
    kubelet.refusal = undefined;
    await expect.poll(() => scene.wakes).toBe(1);
    expect((await scene.sync(rdma("a"))).a?.kind).toBe("ready");
  });

  test("replaces the socket that a killed agent left", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync(rdma("a"));
    const [socket = ""] = kubelet.sockets();
    await scene.restart();
    writeFileSync(join(kubelet.dir, "device-plugins", socket), "");
    expect((await scene.sync(rdma("a"))).a?.kind).toBe("ready");
  });

  test("a wrong kubelet directory names the flag", async () => {
    const scene = deviceScene(join(new KubeletStandIn().dir, "wrong"));
    scene.host.plug(A);
    expect((await scene.sync(rdma("a"))).a).toMatchObject({ message: expect.stringContaining("--kubelet-dir") });
  });
});

describe("release", () => {
  const leaving = releasing(rdma("a"));

  test("waits for the pods, and names them", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync(rdma("a"));
    kubelet.pods.set("trainer", ["port-a/1"]).set("other", ["port-ab/0"]);
    expect((await scene.settle(leaving)).a).toEqual({
      kind: "inUse",
      message: "waiting for these pods to end: default/trainer",
    });
    await expect.poll(() => kubelet.health(RDMA)).toEqual({});
    kubelet.pods.delete("trainer");
    expect((await scene.settle(leaving)).a).toEqual({ kind: "released" });
    kubelet.stop();
    expect((await scene.sync(leaving)).a).toEqual({ kind: "released" });
  });

  test("refuses allocations before it asks who uses the device", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync(rdma("a"));
    let outcome: unknown;
    kubelet.whenAsked = async () => (outcome = await kubelet.allocate(RDMA, "port-a/0").catch(String));
    await scene.sync(leaving);
    expect(outcome).toContain("withdrawn");
  });

  test("sees an allocation that the kubelet lists late", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync(rdma("a"));
    expect((await scene.sync(leaving)).a?.kind).toBe("inUse");
    expect((await scene.sync(leaving)).a?.kind).toBe("inUse");
    kubelet.pods.set("late", ["port-a/0"]);
    expect((await scene.settle(leaving)).a).toMatchObject({ message: expect.stringContaining("default/late") });
  });

  test("a kubelet that cannot be asked holds the device, with a message that stays the same", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync(vfio("b"));
    kubelet.stop();
    const { b } = await scene.settle(releasing(vfio("b")));
    expect(b).toMatchObject({ kind: "inUse", message: expect.stringContaining("cannot ask the kubelet") });
    expect(await scene.sync(releasing(vfio("b")))).toEqual({ b });
    expect(scene.host.driverOf(B.address)).toBe("vfio-pci");
  });

  test("the first answer of a restarted kubelet frees nothing", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync(leaving);
    scene.skip(SETTLE_MS);
    kubelet.stop();
    await kubelet.start();
    expect((await scene.sync(leaving)).a?.kind).toBe("inUse");
  });

  test("asks for the pass that will finish it", async () => {
    const { scene } = await setUp();
    await scene.sync(leaving);
    scene.skip(SETTLE_MS);
    await expect.poll(() => scene.wakes).toBeGreaterThan(0);
  });

  test("starts afresh for a device that was wanted again in between", async () => {
    const { kubelet, scene } = await setUp();
    await scene.settle(leaving);
    await scene.sync(rdma("a"));
    kubelet.pods.set("trainer", ["port-a/0"]);
    expect((await scene.sync(leaving)).a?.kind).toBe("inUse");
  });

  test("a VFIO device gets a new resource name only once its pod has ended", async () => {
    const { kubelet, scene } = await setUp();
    await scene.sync(vfio("b", DPDK));
    kubelet.pods.set("router", ["port-b/0"]);
    const renamed = vfio("b", "example.com/fast");
    expect((await scene.settle(renamed)).b?.kind).toBe("inUse");
    expect(kubelet.sockets()).toEqual([]);
    kubelet.pods.clear();
    await scene.settle(renamed);
    await scene.sync(renamed);
    await expect.poll(() => kubelet.health("example.com/fast")).toEqual({ "port-b/0": "Healthy" });
  });
});
