import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { DPDK, deviceScene, rdma, releasing, vfio } from "../../../test/support/device-scene.ts";
import { KubeletStandIn } from "../../../test/support/kubelet.ts";
import type { Nic } from "../../../test/support/sysfs.ts";
import { gate } from "../../../test/support/time.ts";
import { systemClock } from "../../runtime/clock.ts";

const NIC = { link: "a", address: "0000:00:05.0", iommuGroup: 7, numaNode: 1 };
const READY = { a: { kind: "ready", pciAddress: NIC.address, driver: "vfio-pci" } };
const RELEASED = { a: { kind: "released" } };
const UNTOUCHED = { driver: "iavf", override: "(null)", saved: [] };
const OVERRIDE = `${NIC.address}/driver_override`;
const [wanted, leaving] = [vfio("a"), releasing(vfio("a"))];

async function setUp(nic: Nic = NIC) {
  const kubelet = await new KubeletStandIn().start();
  const scene = deviceScene(kubelet.dir);
  const { host } = scene;
  host.plug(nic);
  const file = () => JSON.parse(readFileSync(scene.stateFile, "utf8"));
  const look = () => ({
    driver: host.driverOf(NIC.address),
    override: host.overrideOf(NIC.address),
    saved: file().bindings,
  });
  /** Leaves a pass stuck before this write for good, as a kill would, and starts a new agent. */
  async function dieAt(fatal: string, pass: () => Promise<unknown>) {
    const reached = gate();
    host.intercept = (write) => write === fatal && new Promise(() => reached.open());
    pass().catch(() => {});
    await reached.promise;
    host.intercept = () => {};
    await scene.restart();
  }
  function failAt(...writes: string[]) {
    host.intercept = (write) => writes.includes(write) && Promise.reject(new Error("EINVAL: invalid argument"));
  }
  return { kubelet, scene, host, file, look, dieAt, failAt };
}

describe("binding", () => {
  test("saves the device before the first write, and binds it once, across restarts too", async () => {
    const { scene, host, file } = await setUp();
    let saved: unknown;
    host.intercept = () => (saved ??= file());
    expect(await scene.sync(wanted)).toEqual(READY);
    const binding = { portID: "port-a", mac: wanted.mac, resourceName: DPDK, model: "0x8086:0x154c" };
    expect(saved).toEqual({ version: 1, bindings: [{ ...binding, pciAddress: NIC.address, driver: "iavf" }] });
    expect(await scene.sync(wanted)).toEqual(READY);
    await scene.restart();
    expect(await scene.sync(wanted)).toEqual(READY);
    expect(host.writes).toEqual([OVERRIDE, "iavf/unbind", "vfio-pci/bind"]);
  });

  test("offers one share, and gives its container the group and the address", async () => {
    const { scene, kubelet } = await setUp();
    await scene.sync({ ...wanted, device: { ...wanted.device, shares: 5 } });
    await expect
      .poll(() => kubelet.lists.get(DPDK))
      .toEqual([[{ id: "port-a/0", health: "Healthy", topology: { nodes: [{ id: 1 }] } }]]);
    expect(await kubelet.allocate(DPDK, "port-a/0")).toMatchObject({
      variables: { PCIDEVICE_EXAMPLE_COM_DPDK: NIC.address },
      files: [{ hostPath: "/dev/vfio/vfio" }, { hostPath: "/dev/vfio/7" }],
    });
  });

  test("takes the PCI function of a virtio NIC", async () => {
    const { scene } = await setUp({ ...NIC, driver: "virtio-pci", virtio: true });
    expect(await scene.sync(wanted)).toEqual(READY);
  });

  test("writes nothing without an IOMMU", async () => {
    const { scene, host } = await setUp({ ...NIC, iommuGroup: undefined });
    expect((await scene.sync(wanted)).a).toMatchObject({ reason: "NoIOMMU" });
    expect(host.writes).toEqual([]);
  });

  test("shares its IOMMU group with nothing but bridges", async () => {
    const { scene, host } = await setUp();
    host.plug({ link: "other", address: "0000:00:06.0", iommuGroup: 7 });
    expect((await scene.sync(wanted)).a).toMatchObject({ reason: "SharedIOMMUGroup" });
    expect(host.writes).toEqual([]);
    writeFileSync(join(host.sysfs, "bus/pci/devices/0000:00:06.0/class"), "0x060400\n");
    expect(await scene.sync(wanted)).toEqual(READY);
  });

  test("writes nothing without vfio-pci", async () => {
    const { scene, host } = await setUp();
    rmSync(join(host.sysfs, "bus/pci/drivers/vfio-pci"), { recursive: true });
    expect((await scene.sync(wanted)).a).toMatchObject({ message: expect.stringContaining("modprobe vfio-pci") });
    expect(host.writes).toEqual([]);
  });

  test("writes nothing if it cannot save", async () => {
    const { scene, host } = await setUp();
    mkdirSync(join(dirname(scene.stateFile), ".vfio.json.new"), { recursive: true });
    expect((await scene.sync(wanted)).a).toMatchObject({ message: expect.stringContaining("--state-dir") });
    expect(host.writes).toEqual([]);
  });

  test.each([OVERRIDE, "iavf/unbind", "vfio-pci/bind"])(
    "a failure at %s is undone, and tried again later",
    async (write) => {
      const { scene, look, failAt } = await setUp();
      failAt(write);
      const failure = await scene.sync(wanted);
      expect(failure.a).toMatchObject({
        reason: "BindFailed",
        message: expect.stringMatching(/back with iavf.*EINVAL/),
      });
      expect(look()).toEqual(UNTOUCHED);
      failAt();
      expect(await scene.sync(wanted)).toEqual(failure);
      scene.skip(5 * 60_000);
      expect(await scene.sync(wanted)).toEqual(READY);
    },
  );

  test("a bound device whose file has gone is reported and stays bound", async () => {
    const { scene, host } = await setUp();
    await scene.sync(wanted);
    rmSync(join(host.devDir, "vfio/7"));
    expect((await scene.sync(wanted)).a).toMatchObject({ message: expect.stringContaining("/dev/vfio/7") });
    expect(host.driverOf(NIC.address)).toBe("vfio-pci");
  });

  test("follows a device that comes back at another address", async () => {
    const { scene, host, file } = await setUp();
    await scene.sync(wanted);
    host.unplug(NIC);
    expect(await scene.sync(wanted)).toEqual({ a: { kind: "missing" } });
    host.plug({ ...NIC, address: "0000:00:09.0" });
    expect((await scene.sync(wanted)).a).toMatchObject({ kind: "ready", pciAddress: "0000:00:09.0" });
    expect(file().bindings).toMatchObject([{ pciAddress: "0000:00:09.0" }]);
  });
});

describe("restoring", () => {
  test.each([
    ["is being released", [leaving]],
    ["has vanished", []],
  ])("after a restart, a device whose entry %s gets its driver back once its pod has ended", async (_, entries) => {
    const { scene, kubelet, look } = await setUp();
    await scene.sync(wanted);
    kubelet.pods.set("router", ["port-a/0"]);
    await scene.restart();
    await scene.settle(...entries);
    expect(look().driver).toBe("vfio-pci");
    kubelet.pods.clear();
    await scene.settle(...entries);
    expect(look()).toEqual(UNTOUCHED);
  });

  describe.each([OVERRIDE, "iavf/unbind", "vfio-pci/bind"])("killed while binding, before %s", (write) => {
    test("the next agent finishes", async () => {
      const { scene, dieAt, file } = await setUp();
      await dieAt(write, () => scene.sync(wanted));
      expect(await scene.sync(wanted)).toEqual(READY);
      expect(file().bindings).toMatchObject([{ driver: "iavf" }]);
    });

    test("the next agent can release", async () => {
      const { scene, dieAt, look } = await setUp();
      await dieAt(write, () => scene.sync(wanted));
      expect(await scene.settle(leaving)).toEqual(RELEASED);
      expect(look()).toEqual(UNTOUCHED);
    });
  });

  test.each(["vfio-pci/unbind", OVERRIDE, "iavf/bind"])("killed before %s, the next agent finishes", async (write) => {
    const { scene, dieAt, look } = await setUp();
    await scene.sync(wanted);
    await dieAt(write, () => scene.settle(leaving));
    expect(await scene.settle(leaving)).toEqual(RELEASED);
    expect(look()).toEqual(UNTOUCHED);
  });

  test("a failure is not a release, and is tried again", async () => {
    const { scene, look, failAt } = await setUp();
    await scene.sync(wanted);
    failAt("iavf/bind");
    expect((await scene.settle(leaving)).a).toMatchObject({ reason: "RestoreFailed" });
    failAt();
    expect(await scene.sync(leaving)).toEqual(RELEASED);
    expect(look()).toEqual(UNTOUCHED);
  });

  test("an unbind that the kernel holds up is written once and does not hold up the pass", async () => {
    const { scene, host, look } = await setUp();
    await scene.sync(wanted);
    const closed = gate();
    host.intercept = () => closed.promise;
    const hurried = vi
      .spyOn(scene.env.clock, "after")
      .mockImplementation((ms, callback) => systemClock.after(ms / 100, callback));
    const stuck = { reason: "RestoreFailed", message: expect.stringContaining("close the device") };
    expect((await scene.settle(leaving)).a).toMatchObject(stuck);
    expect((await scene.sync(leaving)).a).toMatchObject(stuck);
    hurried.mockRestore();
    closed.open();
    await expect.poll(() => scene.sync(leaving)).toEqual(RELEASED);
    expect(host.writes.filter((write) => write === "vfio-pci/unbind")).toHaveLength(1);
    expect(look()).toEqual(UNTOUCHED);
  });

  test("leaves alone another port's device that has taken the address", async () => {
    const { scene, host } = await setUp();
    await scene.sync(wanted);
    host.unplug(NIC);
    host.plug({ ...NIC, link: "b" });
    expect(await scene.settle(leaving, vfio("b"))).toMatchObject({ ...RELEASED, b: { kind: "ready" } });
    expect(host.driverOf(NIC.address)).toBe("vfio-pci");
  });

  test("leaves alone a driverless device of another model at the address", async () => {
    const { scene, host } = await setUp();
    await scene.sync(wanted);
    host.unplug(NIC);
    host.plug({ ...NIC, link: "gpu", model: "0x20b0" });
    await host.write(join(host.sysfs, "bus/pci/drivers/iavf/unbind"), NIC.address);
    expect(await scene.sync(wanted)).toEqual({ a: { kind: "missing" } });
    expect(await scene.settle(leaving)).toEqual(RELEASED);
    expect(host.driverOf(NIC.address)).toBeUndefined();
  });
});

describe("the state file", () => {
  test.each([
    ["cut short", (text: string) => text.slice(0, 40), "vfio.json"],
    ["of a later version", (text: string) => text.replace('"version": 1', '"version": 2'), "a later berth-node"],
    ["with a path for a driver", (text: string) => text.replace("iavf", "../iavf"), "bindings.0.driver"],
  ])("%s is kept, and stops only VFIO", async (_, spoil, hint) => {
    const { scene, host } = await setUp();
    host.plug({ link: "b", address: "0000:00:06.0", verbs: 0 });
    await scene.sync(wanted);
    const spoilt = spoil(readFileSync(scene.stateFile, "utf8"));
    writeFileSync(scene.stateFile, spoilt);
    const a = { reason: "StateUnusable", message: expect.stringContaining(hint) };
    expect(await scene.sync(wanted, rdma("b"))).toMatchObject({ a, b: { kind: "ready" } });
    expect(await scene.settle(leaving, releasing(rdma("b")))).toMatchObject({ a, b: { kind: "released" } });
    expect(readFileSync(scene.stateFile, "utf8")).toBe(spoilt);
  });

  test("may have a BOM and CRLF", async () => {
    const { scene } = await setUp();
    await scene.sync(wanted);
    writeFileSync(scene.stateFile, `\uFEFF${readFileSync(scene.stateFile, "utf8").replaceAll("\n", "\r\n")}`);
    expect(await scene.sync(wanted)).toEqual(READY);
  });
});
