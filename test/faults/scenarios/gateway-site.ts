import { gatewayConfig } from "../../support/ccm.ts";
import type { Berth, Stage, StageCluster, Step } from "../scenario.ts";

export const SERVICES_ONLY = ["--controllers=service"];

/** The port of a gateway host. It already admits the address that its keepalived uses. */
export async function hostPort(stage: Stage): Promise<string> {
  const { cloud } = stage;
  const { id } = await cloud.create("neutron", "port", {
    network_id: cloud.ids.network,
    fixed_ips: [{ subnet_id: cloud.ids.subnet }],
    allowed_address_pairs: [{ ip_address: "10.0.250.1" }],
  });
  stage.lend(id);
  return id;
}

/** What the owner of a cluster's Services does and sees. */
export function serviceOwner({ kube }: StageCluster) {
  const isServed = async (name: string) => {
    const { loadBalancer, conditions } = (await kube.getService(name))?.status ?? {};
    return loadBalancer?.ingress?.length > 0 && conditions?.[0]?.reason === "Served";
  };
  const isGone = async (name: string) => (await kube.getService(name)) === undefined;
  return {
    isServed,
    create: (name: string, options?: Parameters<typeof kube.createService>[1]): Step => ({
      name: `create ${name}`,
      act: () => kube.createService(name, options),
      until: () => isServed(name),
    }),
    remove: (name: string): Step => ({
      name: `delete ${name}`,
      act: () => kube.deleteService(name),
      until: () => isGone(name),
    }),
    /** As an operator does who will not wait for berth. */
    removeByForce: async (name: string) => {
      await kube.deleteService(name);
      await kube.patchService(name, { metadata: { finalizers: null } });
    },
  };
}

interface SiteOptions {
  readonly cluster?: StageCluster;
  /** The gateway host's port, if berth is to keep its address pairs. */
  readonly portID?: string;
}

/** A cluster with one Node and one gateway. */
export async function gatewaySite(stage: Stage, { cluster = stage, portID }: SiteOptions = {}) {
  const agent = await stage.gateway({ cluster });
  await cluster.kube.createNode("n1", { initialized: true, internalIP: "10.0.200.1" });
  const config = gatewayConfig(stage.cloud, [agent], { agents: [{ url: agent.url, portID }] });
  const berth: Berth = { cluster, flags: SERVICES_ONLY, config };
  return {
    ...serviceOwner(cluster),
    berth,
  };
}

export const leadUp = (...steps: Step[]): Step[] => steps.map((step) => ({ ...step, unfaulted: true }));

export const isAllocated = async ({ cloud }: Stage, ip: string | undefined): Promise<boolean> =>
  (await cloud.floatingIPs()).some(({ floating_ip_address }) => floating_ip_address === ip);
