import { createHash } from "node:crypto";
import { type EndpointsReading, type EndpointsWatch, preferReady } from "../../../cloudprovider/endpoints.ts";
import type { BackendNode, LoadBalancerHost } from "../../../cloudprovider/loadbalancer.ts";
import type { Clock } from "../../../runtime/clock.ts";
import { followsEndpoints, selectedNodes } from "./model/members.ts";
import type { Settings } from "./model/settings.ts";
import type { Request } from "./model/types.ts";

/** A rollout moves endpoints in quick steps, and each write locks the load balancer. */
const MERGE_MS = 1000;

interface Followed {
  settings: Settings;
  /** Digests of what the last pass saw. */
  nodes: string;
  hosts?: string;
  watch?: EndpointsWatch | undefined;
  cancel?: (() => void) | undefined;
}

const digest = (value: unknown): string => createHash("sha256").update(JSON.stringify(value)).digest("base64");

const nodesDigest = (settings: Settings, nodes: readonly BackendNode[]): string =>
  digest([
    nodes.length > 0,
    selectedNodes(settings, nodes).map(({ name, providerID, addresses }) => [name, providerID, addresses]),
  ]);

function hostsDigest(reading: EndpointsReading): string {
  if (reading.kind !== "known") return reading.kind;
  return digest([...new Set(preferReady(reading.endpoints).map(({ nodeName = "" }) => nodeName))].sort());
}

/** Queues a Service again when the Nodes that it selects change, or those that have its endpoints. */
export class Follower {
  readonly #host: LoadBalancerHost;
  readonly #clock: Clock;
  readonly #followed = new Map<string, Followed>();
  readonly #queued = new Set<string>();

  constructor(host: LoadBalancerHost, clock: Clock) {
    this.#host = host;
    this.#clock = clock;
    host.onNodesChanged(() => {
      const nodes = host.nodes();
      for (const [key, followed] of this.#followed) {
        if (nodesDigest(followed.settings, nodes) !== followed.nodes) this.#queue(key);
      }
    });
  }

  /** Gives what the members are made from, and follows that from now on. */
  read(request: Request): { readonly nodes: readonly BackendNode[]; readonly endpoints: EndpointsReading | undefined } {
    const { service, settings } = request;
    const nodes = this.#host.nodes();
    const seen = { settings, nodes: nodesDigest(settings, nodes) };
    const followed: Followed = Object.assign(this.#followed.get(service.key) ?? {}, seen);
    this.#followed.set(service.key, followed);
    if (!followsEndpoints(request)) {
      unwatch(followed);
      return { nodes, endpoints: undefined };
    }
    const onChange = (): void => this.#endpointsChanged(service.key, followed);
    followed.watch ??= this.#host.watchEndpoints(service.key, { policies: false, onChange });
    const endpoints = followed.watch.read();
    followed.hosts = hostsDigest(endpoints);
    return { nodes, endpoints };
  }

  /** Whether the pass that now begins is one that it asked for. */
  takeTurn(key: string): boolean {
    return this.#queued.delete(key);
  }

  forget(key: string): void {
    const followed = this.#followed.get(key);
    if (followed) unwatch(followed);
    this.#followed.delete(key);
    this.#queued.delete(key);
  }

  stop(): void {
    for (const key of this.#followed.keys()) this.forget(key);
  }

  #endpointsChanged(key: string, followed: Followed): void {
    followed.cancel ??= this.#clock.after(MERGE_MS, () => {
      followed.cancel = undefined;
      if (followed.watch && hostsDigest(followed.watch.read()) !== followed.hosts) this.#queue(key);
    });
  }

  #queue(key: string): void {
    this.#queued.add(key);
    this.#host.requeue(key);
  }
}

function unwatch(followed: Followed): void {
  followed.watch?.stop();
  followed.cancel?.();
  followed.watch = undefined;
  followed.cancel = undefined;
}
