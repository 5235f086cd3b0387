import { setTimeout as sleep } from "node:timers/promises";
import { startCloud } from "./cloud.ts";
import { startCluster } from "./cluster.ts";
import { objects } from "./objects.ts";
import { until } from "./process.ts";

/** The lab is slow, and every look at it slows it further. */
export const PATIENTLY = { timeoutMs: 300_000, intervalMs: 2000 };

const withTargets = (listener) => ({
  ...listener,
  targets: listener.pool?.members.map(({ address, protocol_port }) => `${address}:${protocol_port}`).sort(),
});

export type LabScene = Awaited<ReturnType<typeof startLabScene>>;

/** A real API server and a project on the real OpenStack, with a server for each of these names. */
export async function startLabScene(names: readonly string[]) {
  const [cluster, cloud] = await Promise.all([startCluster(), startCloud("lab")]);
  const kube = objects(cluster);
  const servers = Object.fromEntries(
    await Promise.all(names.map(async (name) => [name, await cloud.createServer(name)])),
  );

  let nextLook: Promise<unknown> | undefined;
  /** Every load balancer, whole, with each listener's members as `targets`. Callers of the same moment share a look. */
  function loadBalancers() {
    return (nextLook ??= sleep(PATIENTLY.intervalMs).then(async () => {
      nextLook = undefined;
      return (await cloud.loadBalancers()).map((each) => ({ ...each, listeners: each.listeners.map(withTargets) }));
    }));
  }

  const conditionOf = async (name: string) => (await kube.getService(name))?.status.conditions?.[0];

  return {
    cluster,
    cloud,
    kube,
    servers,
    loadBalancers,
    conditionOf,
    /** The members that a pool should have. */
    targets: (nodes: readonly string[], nodePort: number) =>
      nodes.map((name) => `${servers[name].address}:${nodePort}`).sort(),
    /** Waits until berth calls the Service served, and gives its address. */
    served: async (name: string) => {
      let condition;
      await until(`${name} to be served`, async () => (condition = await conditionOf(name))?.status === "True", {
        ...PATIENTLY,
        intervalMs: 500,
      }).catch((cause) => {
        throw new Error(`${cause.message}; its condition is ${JSON.stringify(condition)}`, { cause });
      });
      return kube.addressOf(name);
    },
    remove: async (name: string) => {
      await kube.deleteService(name);
      await until(`${name} to be gone`, async () => !(await kube.getService(name)), PATIENTLY);
    },
  };
}
