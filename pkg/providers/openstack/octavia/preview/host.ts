import type { LoadBalancedService, LoadBalancerHost } from "../../../../cloudprovider/loadbalancer.ts";
import { merged } from "../../../../runtime/merged.ts";
import { Draft } from "./draft.ts";

/** The Services as the passes would leave them. */
export class DraftCluster {
  /** By key. */
  readonly services = new Draft<LoadBalancedService>();
  readonly host: LoadBalancerHost;
  #listed: { readonly writes: number; readonly all: readonly LoadBalancedService[] } | undefined;

  constructor(real: LoadBalancerHost) {
    for (const service of real.services()) this.services.learn(service.key, service);
    this.host = {
      services: () => this.#all(),
      nodes: () => real.nodes(),
      watchEndpoints: (key, options) => real.watchEndpoints(key, options),
      onNodesChanged() {},
      requeue() {},
      annotate: async ({ key }, changes) => this.#annotate(key, changes),
    };
  }

  #all(): readonly LoadBalancedService[] {
    const { writes } = this.services;
    if (this.#listed?.writes !== writes) this.#listed = { writes, all: this.services.all() };
    return this.#listed.all;
  }

  #annotate(key: string, changes: Readonly<Record<string, string | null>>): void {
    const service = this.services.get(key);
    if (!service) return;
    this.services.write(key, { ...service, annotations: merged(service.annotations, changes) });
  }
}
