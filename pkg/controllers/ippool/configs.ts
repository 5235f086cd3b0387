import type { NodeNetworkConfig, NodeNetworkConfigStatus } from "../../apis/node-network-config.ts";
import { nodeNetworkConfigs } from "../../apis/resources.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isConflict, isNotFound } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Node } from "../../kube/objects.ts";
import { asOwner } from "../../kube/resources.ts";
import type { Configs } from "./resize.ts";

/** A merge patch keeps whatever it does not name. */
const CLEARED = { hostIP: null, ips: null, assignedIPCount: null };

/** Reads and writes NodeNetworkConfigs. Each write names the version that it was planned on. */
export class ConfigWriter implements Configs {
  readonly #kube: KubeClient;
  readonly #cache: Informer<NodeNetworkConfig>;

  constructor(kube: KubeClient, cache: Informer<NodeNetworkConfig>) {
    this.#kube = kube;
    this.#cache = cache;
  }

  read(name: string, signal: AbortSignal): Promise<NodeNetworkConfig | undefined> {
    return this.#kube.get(nodeNetworkConfigs, { name }, signal);
  }

  /** Creates the Node's object, or hands it to a Node that has returned before the garbage collector came. */
  async ensure(node: Node, signal: AbortSignal): Promise<void> {
    const { name, uid } = node.metadata;
    const ownerReferences = [asOwner(node)];
    const config = this.#cache.get(name);
    if (!config) {
      const draft = { metadata: { name, ownerReferences }, spec: { requestedIPCount: 0, releasedIPs: [] } };
      this.#cache.observe(await this.#kube.create(nodeNetworkConfigs, draft, signal));
    } else if (!config.metadata.ownerReferences?.some((owner) => owner.uid === uid)) {
      const body = { metadata: { resourceVersion: config.metadata.resourceVersion, ownerReferences } };
      this.#cache.observe(await this.#kube.patch(nodeNetworkConfigs, { name }, { type: "merge", body }, signal));
    }
  }

  async writeStatus(config: NodeNetworkConfig, status: NodeNetworkConfigStatus, signal: AbortSignal): Promise<boolean> {
    const { name, resourceVersion } = config.metadata;
    const subnet = status.subnet ? { gateway: null, ...status.subnet } : null;
    const body = { metadata: { resourceVersion }, status: { ...CLEARED, ...status, subnet } };
    try {
      const patch = { type: "merge", subresource: "status", body } as const;
      this.#cache.observe(await this.#kube.patch(nodeNetworkConfigs, { name }, patch, signal));
      return true;
    } catch (error) {
      if (isConflict(error) || isNotFound(error)) return false;
      throw error;
    }
  }

  remove({ metadata }: NodeNetworkConfig, signal: AbortSignal): Promise<void> {
    return this.#kube.delete(nodeNetworkConfigs, metadata, metadata, signal);
  }
}
