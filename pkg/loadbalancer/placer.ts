import { RefusedError } from "../cloudprovider/errors.ts";
import type { L3Ports } from "../cloudprovider/l3ports.ts";
import type { LoadBalancedService, LoadBalancerHost, Pending, Served } from "../cloudprovider/loadbalancer.ts";
import type { GatewayConfig } from "../config/config.ts";
import { pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import type { PlanExecutor } from "../runtime/executor.ts";
import { periodically } from "../runtime/loop.ts";
import { done, type Outcome, wait } from "../runtime/outcome.ts";
import { Listing } from "./addresses/listing.ts";
import { AddressPool } from "./addresses/pool.ts";
import type { Gateways } from "./agents/gateways.ts";
import { Forwarding } from "./forwarding.ts";
import { listenerOf, PortMapper } from "./mapper.ts";
import { PLACEMENT, readRecord, writeRecord } from "./record.ts";
import { restore } from "./restore.ts";
import { groupOf, obstacleOf, wantOf } from "./want.ts";

export interface PlacerParts {
  readonly config: GatewayConfig;
  readonly clusterID: string;
  readonly l3Ports: L3Ports;
  readonly executor: PlanExecutor;
  readonly host: LoadBalancerHost;
  readonly gateways: Gateways;
}

/** A Service that is being released, and the addresses that it was on. */
interface Departure {
  readonly since: number;
  readonly handles: readonly string[];
}

/** The pool and the gateways queue a Service again when there is news, so this is only a backstop. */
const BACKSTOP_MS = 30_000;

/** Puts Services on addresses and into the gateways' table, and takes them off again. */
export class Placer {
  readonly #parts: PlacerParts;
  readonly #env: Environment;
  readonly #mapper = new PortMapper();
  readonly #pool: AddressPool;
  readonly #forwarding: Forwarding;
  readonly #departures = new Map<string, Departure>();
  #realm = "";

  constructor(parts: PlacerParts, env: Environment) {
    this.#parts = parts;
    this.#env = env;
    this.#forwarding = new Forwarding(parts);
    this.#pool = new AddressPool(
      {
        cloud: parts.l3Ports,
        executor: parts.executor,
        demand: (handle) => this.#demand(handle),
        onChange: (handle) => this.#wake(handle),
      },
      env,
    );
  }

  /** Rebuilds the mappings and the table. If it throws, it has changed nothing. */
  async restore(signal: AbortSignal): Promise<void> {
    const { config, clusterID, host, gateways } = this.#parts;
    const listing = await this.#firstListing(signal);
    const services = host.services();
    this.#forwarding.start();
    const setting = { clusterID, sharing: config.sharing, floating: config.floatingIPs };
    this.#pool.absorb(listing, restore(services, listing, setting, this.#mapper));
    for (const service of services.filter(({ key }) => this.knows(key))) {
      if (service.leaving) this.#depart(service.key);
      else this.#forward(service);
    }
    gateways.onDelivery((key) => host.requeue(key));
  }

  async run(signal: AbortSignal): Promise<void> {
    const intervalMs = this.#parts.config.resyncIntervalMs;
    const resyncing = pause(this.#env.clock, intervalMs, signal).then(() =>
      periodically({ what: "Checking the addresses", intervalMs }, this.#env, signal, () => this.#resync(signal)),
    );
    await Promise.all([this.#pool.run(signal), resyncing]);
  }

  knows(key: string): boolean {
    return this.#mapper.addressesOf(key).length > 0 || this.#departures.has(key);
  }

  async ensure(service: LoadBalancedService, signal: AbortSignal): Promise<Served | Pending> {
    const { config, host, gateways } = this.#parts;
    const obstacle = obstacleOf(service, config.floatingIPs);
    if (obstacle) throw new RefusedError(obstacle.reason, obstacle.message);

    const handle = this.#place(service);
    this.#forward(service);
    const address = this.#pool.state(handle);
    if (address?.public === undefined) {
      if (address?.failure) throw address.failure;
      return wait(BACKSTOP_MS, "the cloud is making its address");
    }
    await host.annotate(service, { [PLACEMENT]: this.#record(service.key) }, signal);

    const { accepted, agents, problems } = gateways.delivery(service.key);
    if (agents === 0) throw new RefusedError("NoGateway", "no gateway is configured; add one to berth-ccm's agents");
    if (accepted === 0 && problems.length > 0) throw new RefusedError("GatewayUnavailable", problems.join("; "));
    if (accepted === 0) return wait(BACKSTOP_MS, "no gateway has accepted its forwards yet");
    const warnings = [
      ...this.#forwarding.warnings(service),
      ...problems.map((message) => ({ reason: "GatewayUnavailable", message })),
    ];
    return { kind: "served", ingress: [{ ip: address.public, ipMode: "VIP" }], warnings };
  }

  /** The forwards go first and the address last, so that no gateway answers for an address that is someone else's. */
  release(key: string): Outcome {
    const { since, handles } = this.#depart(key);
    const { accepted, agents } = this.#parts.gateways.delivery(key);
    const patienceMs = since + this.#parts.config.releaseTimeoutMs - this.#env.clock.monotonic();
    if (handles.length > 0 && accepted < agents && patienceMs > 0)
      return wait(patienceMs, "a gateway still forwards it");
    for (const handle of this.#mapper.addressesOf(key)) this.#leave(key, handle);

    for (const handle of handles) {
      const address = this.#pool.state(handle);
      if (!address || this.#mapper.holdersOf(handle).length > 0) continue;
      if (address.failure) throw address.failure;
      return wait(BACKSTOP_MS, "the cloud is deleting its address");
    }
    this.#departures.delete(key);
    return done;
  }

  async #firstListing(signal: AbortSignal): Promise<Listing> {
    const { clusterID, host, l3Ports } = this.#parts;
    this.#realm = await l3Ports.realm(signal);
    const records = host.services().flatMap((service) => readRecord(service, clusterID) ?? []);
    const known = records.flatMap(({ ports }) => ports.map(({ id }) => id));
    const listing = await Listing.take(l3Ports, known, this.#env.clock.monotonic(), signal);
    const stranger = records.find(({ realm }) => realm !== this.#realm);
    if (!stranger || listing.ports.length > 0) return listing;
    throw new Error(
      `the address of ${stranger.service} is in ${JSON.stringify(stranger.realm)}, but the credentials are for ` +
        `"${this.#realm}"; correct them, or remove the annotation ${PLACEMENT} from every Service to get new addresses`,
    );
  }

  /** Chooses the Service's address. It keeps another only while clients know it by that one, so a move has no gap. */
  #place(service: LoadBalancedService): string {
    const { key } = service;
    const want = wantOf(service, this.#parts.config.sharing, groupOf(service));
    this.#departures.delete(key);
    const established = (handle: string): boolean => this.#pool.state(handle)?.established ?? false;
    const floating = this.#parts.config.floatingIPs;
    const suits = (handle: string): boolean => this.#pool.state(handle)?.floating === floating;
    const target = this.#mapper.choose(want, { established, suits }) ?? this.#pool.open(floating);
    this.#mapper.hold(target, want);
    const state = this.#pool.state(target);
    if (state?.public === undefined && !state?.failure) this.#pool.review(target);
    for (const handle of this.#mapper.addressesOf(key).filter((other) => other !== target)) {
      const share = this.#mapper.share(key, handle);
      const address = this.#pool.state(handle)?.public;
      const published = service.ingress.some(({ ip }) => ip !== undefined && ip === address);
      if (share && published) this.#mapper.hold(handle, { ...share, listeners: want.listeners });
      else this.#leave(key, handle);
    }
    return target;
  }

  #forward(service: LoadBalancedService): void {
    const bindings = this.#shares(service.key).map(({ port, share }) => ({
      address: port.address,
      ports: service.ports.filter((one) => share.listeners.includes(listenerOf(one))),
    }));
    this.#forwarding.set(service, bindings);
  }

  #record(key: string): string {
    const ports = this.#shares(key).map(({ port, floating, share: { group, listeners } }) => ({
      id: port.id,
      floating,
      group,
      listeners,
    }));
    return writeRecord({ service: key, cluster: this.#parts.clusterID, realm: this.#realm, ports });
  }

  /** What the Service has on each address that has a port. */
  #shares(key: string) {
    return this.#mapper.addressesOf(key).flatMap((handle) => {
      const { port, floating = false } = this.#pool.state(handle) ?? {};
      const share = this.#mapper.share(key, handle);
      return port && share ? [{ port, floating, share }] : [];
    });
  }

  /** Takes the Service out of the table and frees its listeners. Its addresses stay until `#leave`. */
  #depart(key: string): Departure {
    const known = this.#departures.get(key);
    if (known) return known;
    const departure = { since: this.#env.clock.monotonic(), handles: this.#mapper.addressesOf(key) };
    this.#departures.set(key, departure);
    this.#forwarding.remove(key);
    for (const handle of departure.handles) {
      const share = this.#mapper.share(key, handle);
      if (share) this.#mapper.hold(handle, { ...share, listeners: [] });
    }
    return departure;
  }

  #leave(key: string, handle: string): void {
    this.#mapper.drop(key, handle);
    if (this.#mapper.holdersOf(handle).length === 0) this.#pool.review(handle);
  }

  #demand(handle: string): "needed" | "kept" | "unused" {
    const holders = this.#mapper.holdersOf(handle);
    if (holders.length === 0) return "unused";
    return holders.every((key) => this.#departures.has(key)) ? "kept" : "needed";
  }

  #wake(handle: string): void {
    const { host } = this.#parts;
    for (const key of this.#mapper.holdersOf(handle)) host.requeue(key);
    for (const [key, { handles }] of this.#departures) if (handles.includes(handle)) host.requeue(key);
  }

  async #resync(signal: AbortSignal): Promise<void> {
    const listing = await this.#pool.list(signal);
    // A Service that was restored but never claimed, as when its annotations are damaged, is not released for us.
    const live = new Set(this.#parts.host.services().map(({ key }) => key));
    for (const key of [...this.#mapper.services(), ...this.#departures.keys()].filter((known) => !live.has(known))) {
      for (const handle of this.#depart(key).handles) this.#leave(key, handle);
      this.#departures.delete(key);
    }
    this.#pool.absorb(listing);
  }
}
