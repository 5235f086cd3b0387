import type { node } from "../../support/objects.ts";
import type { Stage, Step } from "../scenario.ts";

export const SHUTDOWN = "node.cloudprovider.kubernetes.io/shutdown";

type NodeOptions = Parameters<typeof node>[1];

/** Registers the server as a Node that needs nothing of the node controller. */
export const register = ({ kube }: Stage, name: string, { providerID, address }, options: NodeOptions = {}) =>
  kube.createNode(name, { providerID, internalIP: address, initialized: true, ...options });

/** A new server and its Node. */
export async function machine(stage: Stage, name: string, options: NodeOptions = {}) {
  const server = await stage.cloud.createServer(name);
  await register(stage, name, server, options);
  return server;
}

export const hasTaint = async ({ kube }: Stage, name: string, taint: string): Promise<boolean> =>
  (await kube.getNode(name)).spec.taints?.some(({ key }) => key === taint) ?? false;

/** Keeps the calls of berth's start, and of all that leads to `until`, from being points. */
export const settled = (until: Step["until"] = () => true): Step => ({ name: "berth settles", unfaulted: true, until });
