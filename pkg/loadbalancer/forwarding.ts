import { isDeepStrictEqual } from "node:util";
import type { EndpointsWatch } from "../cloudprovider/endpoints.ts";
import type { LoadBalancedService, LoadBalancerHost, Notice } from "../cloudprovider/loadbalancer.ts";
import type { GatewayConfig } from "../config/config.ts";
import type { Gateways } from "./agents/gateways.ts";
import type { Layer } from "./model/layer.ts";
import { type Binding, LAYERS, type Model, modelOf } from "./model/model.ts";
import { nodeSet } from "./model/nodes.ts";

export type { Binding };

/** The gateways, as far as placing Services needs them. */
export type Forwarder = Pick<Gateways, "setService" | "setNodes" | "delivery" | "onDelivery">;

export interface ForwardingParts {
  readonly config: GatewayConfig;
  readonly host: LoadBalancerHost;
  readonly gateways: Forwarder;
}

interface Forwarded {
  readonly service: LoadBalancedService;
  readonly bindings: readonly Binding[];
  readonly watch: EndpointsWatch | undefined;
  model: Model | undefined;
}

/**
 * Keeps the gateways' table in step with where each Service's traffic should go. A change of endpoints or Nodes goes
 * straight into the table, so it waits neither for a service worker nor for the end of a Service's back-off.
 */
export class Forwarding {
  readonly #parts: ForwardingParts;
  readonly #layer: Layer;
  readonly #forwarded = new Map<string, Forwarded>();
  #nodes = nodeSet([]);

  constructor(parts: ForwardingParts) {
    this.#parts = parts;
    this.#layer = LAYERS[parts.config.backendLayer];
  }

  /** Begins to follow the cluster. */
  start(): void {
    if (this.#layer !== LAYERS.NodePort) return;
    this.#followNodes();
    this.#parts.host.onNodesChanged(() => this.#followNodes());
  }

  set(service: LoadBalancedService, bindings: readonly Binding[]): void {
    const { key } = service;
    const known = this.#forwarded.get(key);
    // Every accepted push has its Service looked at again, and most such looks find nothing new.
    if (known?.model && isDeepStrictEqual([known.service, known.bindings], [service, bindings])) return;
    known?.watch?.stop();
    const reads = this.#layer.reads(service);
    const options = { policies: reads === "endpoints and policies", onChange: () => this.#refresh(forwarded) };
    const watch = reads === "nothing" ? undefined : this.#parts.host.watchEndpoints(key, options);
    const forwarded: Forwarded = { service, bindings, watch, model: undefined };
    this.#forwarded.set(key, forwarded);
    this.#publish(forwarded);
  }

  remove(key: string): void {
    this.#forwarded.get(key)?.watch?.stop();
    this.#forwarded.delete(key);
    this.#parts.gateways.setService(key, undefined);
  }

  /** What the Service asks of its traffic and does not get, as it was last `set`. */
  warnings({ key }: LoadBalancedService): Notice[] {
    return [...(this.#forwarded.get(key)?.model?.warnings ?? [])];
  }

  #publish(forwarded: Forwarded): void {
    const { service, bindings, watch, model: before } = forwarded;
    const model = modelOf(this.#layer, { service, nodes: this.#nodes, endpoints: watch?.read() }, bindings);
    forwarded.model = model;
    if (isDeepStrictEqual(before?.frontends, model.frontends)) return;
    this.#parts.gateways.setService(service.key, model.frontends);
  }

  #refresh(forwarded: Forwarded): void {
    const before = forwarded.model?.warnings;
    this.#publish(forwarded);
    if (!isDeepStrictEqual(before, forwarded.model?.warnings)) this.#parts.host.requeue(forwarded.service.key);
  }

  #followNodes(): void {
    const { families } = this.#nodes;
    this.#nodes = nodeSet(this.#parts.host.nodes());
    this.#parts.gateways.setNodes(this.#nodes.addresses);
    // The other Services share the table's list of Nodes, and only care whether it is empty.
    const concernsAll = !isDeepStrictEqual(families, this.#nodes.families);
    for (const forwarded of this.#forwarded.values()) if (concernsAll || forwarded.watch) this.#refresh(forwarded);
  }
}
