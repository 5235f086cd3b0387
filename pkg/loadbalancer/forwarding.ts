import type { LoadBalancedService, LoadBalancerHost, Notice, ServicePort } from "../cloudprovider/loadbalancer.ts";
import type { GatewayConfig } from "../config/config.ts";
import type { Gateways } from "./agents/gateways.ts";
import { frontendsOf, nodeAddresses, warningsOf } from "./model.ts";

export interface ForwardingParts {
  readonly config: GatewayConfig;
  readonly host: LoadBalancerHost;
  readonly gateways: Gateways;
}

/** Those of a Service's ports that it has on one address. */
export interface Binding {
  readonly address: string;
  readonly ports: readonly ServicePort[];
}

/** Keeps the gateways' table in step with where each Service's traffic should go. */
export class Forwarding {
  readonly #parts: ForwardingParts;
  readonly #forwarded = new Set<string>();
  #hasNodes = false;

  constructor(parts: ForwardingParts) {
    this.#parts = parts;
  }

  /** Begins to follow the cluster. */
  start(): void {
    this.#followNodes();
    this.#parts.host.onNodesChanged(() => this.#followNodes());
  }

  set(service: LoadBalancedService, bindings: readonly Binding[]): void {
    this.#forwarded.add(service.key);
    const frontends = bindings.flatMap(({ address, ports }) => frontendsOf(service, address, ports));
    this.#parts.gateways.setService(service.key, frontends);
  }

  remove(key: string): void {
    this.#forwarded.delete(key);
    this.#parts.gateways.setService(key, undefined);
  }

  /** What the Service asks of its traffic and does not get. */
  warnings(service: LoadBalancedService): Notice[] {
    return warningsOf(service, this.#hasNodes);
  }

  #followNodes(): void {
    const { host, gateways } = this.#parts;
    const addresses = nodeAddresses(host.nodes());
    gateways.setNodes(addresses);
    if (this.#hasNodes === addresses.length > 0) return;
    this.#hasNodes = addresses.length > 0;
    for (const key of this.#forwarded) host.requeue(key);
  }
}
