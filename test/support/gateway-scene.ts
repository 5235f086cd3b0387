import { expect } from "vitest";
import { startRecordingAgent } from "./agent.ts";
import { gatewayConfig, startCCM } from "./ccm.ts";
import { startCloud } from "./cloud.ts";
import type { Cluster } from "./cluster.ts";
import { objects } from "./objects.ts";

let scenes = 0;

/** Removes what an earlier test left in the cluster, finalizers or not. */
async function clear(cluster: Cluster) {
  const kube = objects(cluster);
  for (const { metadata, spec } of (await cluster.api("GET", "/api/v1/services")).items) {
    if (metadata.name === "kubernetes" && spec.type === "ClusterIP") continue;
    const key = `${metadata.namespace}/${metadata.name}`;
    await kube.patchService(key, { metadata: { finalizers: null } });
    await kube.deleteService(key);
  }
  for (const { metadata } of (await cluster.api("GET", "/api/v1/nodes")).items) await kube.deleteNode(metadata.name);
}

/** An emptied cluster with one Node, a new simulator and a recording gateway. `start` runs the service controller. */
export async function gatewayScene(cluster: Cluster) {
  const kube = objects(cluster);
  const [cloud, agent] = await Promise.all([startCloud("simulator"), startRecordingAgent(), clear(cluster)]);
  await kube.createNode("n1", { initialized: true, internalIP: "10.0.200.1" });
  const clusterID = `scene-${++scenes}`;

  const condition = async (key: string) => (await kube.getService(key))?.status.conditions?.[0];
  const served = async (key: string) => {
    await expect.poll(() => condition(key)).toMatchObject({ status: "True" });
    return kube.addressOf(key);
  };
  return {
    kube,
    cloud,
    agent,
    clusterID,
    condition,
    /** Waits until the Service is served, and gives its address. */
    served,
    async serve(name: string, options?: Parameters<typeof kube.createService>[1]) {
      await kube.createService(name, options);
      return served(`${options?.namespace ?? "default"}/${name}`);
    },
    start: (settings: object = {}, args: string[] = []) =>
      startCCM({
        cluster,
        cloud,
        config: gatewayConfig(cloud, [agent], settings),
        args: ["--controllers=service", `--cluster-id=${clusterID}`, ...args],
      }),
    /** Waits until the Service's condition gives this reason, and gives its message. */
    async told(key: string, reason: string): Promise<string> {
      await expect.poll(() => condition(key)).toMatchObject({ reason });
      return (await condition(key)).message;
    },
    async remove(...keys: string[]) {
      await Promise.all(keys.map(kube.deleteService));
      for (const key of keys) await expect.poll(() => kube.getService(key)).toBeUndefined();
    },
    /** How many ports and floating IPs the project has, besides servers' and routers'. */
    held: async () => ({ ports: (await cloud.ports()).length, floatingIPs: (await cloud.floatingIPs()).length }),
    forwarded: () => Object.keys(agent.table()?.services ?? {}).sort(),
    gone: (key: string) => expect.poll(() => kube.getService(key)).toBeUndefined(),
  };
}
