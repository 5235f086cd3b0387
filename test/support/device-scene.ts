import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { DeviceEntry } from "../../pkg/nodeagent/devices/device.ts";
import { Devices } from "../../pkg/nodeagent/devices/devices.ts";
import { SETTLE_MS } from "../../pkg/nodeagent/devices/drain.ts";
import { systemClock } from "../../pkg/runtime/clock.ts";
import { testEnvironment } from "./environment.ts";
import { tempDir } from "./process.ts";
import { createSysfs } from "./sysfs.ts";

export const RDMA = "berth-ccm.dev/rdma";
export const DPDK = "example.com/dpdk";

/** The port and the slot are named after the link. */
const entry = (link: string, device: DeviceEntry["device"]): DeviceEntry => ({
  slot: link,
  portID: `port-${link}`,
  mac: "fa:16:3e:00:00:01",
  state: "Present",
  device,
  link,
});
export const rdma = (link: string, shares = 2) => entry(link, { kind: "RDMA", resourceName: RDMA, shares });
export const vfio = (link: string, resourceName = DPDK) => entry(link, { kind: "VFIO", resourceName, shares: 1 });
export const releasing = (present: DeviceEntry): DeviceEntry => ({ ...present, state: "Releasing" });

/** The agent's devices on a temporary host. Timers are real, but only `skip` moves the time that is measured. */
export function deviceScene(kubeletDir: string) {
  const host = createSysfs();
  const roots = { sysfs: host.sysfs, devDir: host.devDir, kubeletDir, stateDir: join(tempDir(), "state") };
  let skipped = 0;
  const env = testEnvironment({ ...systemClock, monotonic: () => skipped });

  function start() {
    const stopping = new AbortController();
    const devices = new Devices({ roots, wake: () => scene.wakes++, write: host.write }, env);
    const running = devices.run(stopping.signal);
    const stop = () => {
      stopping.abort();
      return running;
    };
    return { devices, signal: stopping.signal, stop };
  }

  const scene = {
    host,
    env,
    wakes: 0,
    stateFile: join(roots.stateDir, "vfio.json"),
    skip: (ms: number) => void (skipped += ms),
    stop: () => agent.stop(),
    async restart() {
      await agent.stop();
      agent = start();
    },
    /** One pass, with those links that the host has. Gives the states by slot. */
    async sync(...entries: DeviceEntry[]) {
      const seen = entries.map((one) => (one.link && host.hasLink(one.link) ? one : { ...one, link: undefined }));
      return Object.fromEntries(await agent.devices.sync(seen, agent.signal));
    },
    /** Two passes, far enough apart for a release. */
    async settle(...entries: DeviceEntry[]) {
      await scene.sync(...entries);
      scene.skip(SETTLE_MS);
      return scene.sync(...entries);
    },
  };
  let agent = start();
  onTestFinished(scene.stop);
  return scene;
}
