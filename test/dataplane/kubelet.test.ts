import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { DPDK, deviceScene, RDMA, rdma, releasing, vfio } from "../support/device-scene.ts";
import { repository } from "../support/paths.ts";
import { realKubelet } from "../support/real-kubelet.ts";

const A = { link: "a", address: "0000:00:05.0", verbs: 0, numaNode: 1 };
const B = { link: "b", address: "0000:00:06.0", iommuGroup: 7 };

test("a real kubelet hands the devices to a container, finds them after a restart, and tells when they are free", async ({
  onTestFinished,
}) => {
  const path = execFileSync(repository("hack/lab/binaries.sh"), ["kubelet"], { encoding: "utf8" }).trim();
  const kubelet = await realKubelet(path);
  let program = kubelet.start();
  onTestFinished(async () => {
    await program.stop("SIGKILL");
  });
  const scene = deviceScene(kubelet.dir);
  for (const nic of [A, B]) scene.host.plug(nic);
  const entries = [rdma("a"), vfio("b")];
  const healthy = async () => (await kubelet.allocatable()).flatMap(({ ids }: { ids: string[] }) => ids).sort();
  const registrations = () => scene.env.lines.filter((line) => line.includes("Registered with the kubelet")).length;

  await expect.poll(healthy).toEqual([]);
  await expect.poll(() => scene.sync(...entries)).toMatchObject({ a: { kind: "ready" }, b: { kind: "ready" } });
  await expect.poll(healthy).toEqual(["port-a/0", "port-a/1", "port-b/0"]);
  expect(await kubelet.allocatable()).toContainEqual({
    resourceName: RDMA,
    ids: ["port-a/0"],
    topology: { nodes: [{ id: 1 }] },
  });

  scene.host.unplug(A);
  await scene.sync(...entries);
  await expect.poll(healthy).toEqual(["port-b/0"]);
  scene.host.plug(A);
  await scene.sync(...entries);

  const before = registrations();
  await program.stop("SIGKILL");
  program = kubelet.start();
  await expect.poll(registrations).toBeGreaterThanOrEqual(before + 2);
  await expect.poll(healthy).toEqual(["port-a/0", "port-a/1", "port-b/0"]);

  kubelet.addPod("router", { [RDMA]: 1, [DPDK]: 1 });
  const files = ["/dev/infiniband/uverbs0", "/dev/infiniband/rdma_cm", "/dev/vfio/vfio", "/dev/vfio/7"];
  await expect
    .poll(() => kubelet.containers[0])
    .toEqual({
      devices: expect.arrayContaining(
        files.map((file) => ({ containerPath: file, hostPath: file, permissions: "rw" })),
      ),
      envs: expect.arrayContaining([{ key: "PCIDEVICE_EXAMPLE_COM_DPDK", value: B.address }]),
    });

  const leaving = entries.map(releasing);
  const held = { kind: "inUse", message: "waiting for these pods to end: default/router-node" };
  expect(await scene.settle(...leaving)).toEqual({ a: held, b: held });
  await expect.poll(healthy).toEqual([]);
  expect(scene.host.driverOf(B.address)).toBe("vfio-pci");

  kubelet.removePod("router");
  await expect.poll(() => scene.settle(...leaving)).toEqual({ a: { kind: "released" }, b: { kind: "released" } });
  expect(scene.host.driverOf(B.address)).toBe("iavf");
});
