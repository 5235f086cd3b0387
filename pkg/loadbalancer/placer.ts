import { RefusedError } from "../cloudprovider/errors.ts";
import type { IPFamily, L3Port, L3Ports } from "../cloudprovider/l3ports.ts";
import type {
  Handover,
  LoadBalancedService,
  LoadBalancerHost,
  Pending,
  Served,
} from "../cloudprovider/loadbalancer.ts";
import type { GatewayConfig } from "../config/config.ts";
import { pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import type { PlanExecutor } from "../runtime/executor.ts";
import { periodically } from "../runtime/loop.ts";
import { done, type Outcome, wait } from "../runtime/outcome.ts";
import { Listing } from "./addresses/listing.ts";
import { type Forwarder, Forwarding } from "./forwarding.ts";
import { INBOUND_PORT, inheritedPort, lbaasAnnotations, registerLbaasGauge } from "./lbaas.ts";
import { listenerOf } from "./mapper.ts";
import { PLACEMENT, placementsOf, readRecord, writeRecord } from "./record.ts";
import { publishedBy, restore } from "./restore.ts";
import { type Departure, type Seat, Seating, type Wishes } from "./seating.ts";
import { mistakesOf, termsOf, unservedFamilies } from "./terms.ts";
import { awaiting, judgeDelivery, judgeSeats } from "./verdict.ts";
import { kindOf } from "./want.ts";

export interface GatewayOptions {
  readonly config: GatewayConfig;
  readonly clusterID: string;
  /** berth stands in for ch-k8s-lbaas, which may take over again. */
  readonly forLbaas: boolean;
  readonly l3Ports: L3Ports;
  readonly executor: PlanExecutor;
}

interface PlacerParts extends GatewayOptions {
  readonly host: LoadBalancerHost;
  readonly gateways: Forwarder;
}

/** Puts Services on addresses and into the gateways' table, and takes them off again. */
export class Placer {
  readonly seating: Seating;
  readonly #parts: PlacerParts;
  readonly #env: Environment;
  readonly #forwarding: Forwarding;
  #realm = "";

  constructor(parts: PlacerParts, env: Environment) {
    this.#parts = parts;
    this.#env = env;
    this.#forwarding = new Forwarding(parts);
    this.seating = new Seating({ ...parts, cloud: parts.l3Ports, wake: (key) => parts.host.requeue(key) }, env);
    if (parts.forLbaas) registerLbaasGauge(env.metrics, () => this.seating.mapper.services().length);
  }

  /** Rebuilds the mappings and the table. If it throws, it has changed nothing. */
  async restore(signal: AbortSignal): Promise<void> {
    const { config, clusterID, host, gateways } = this.#parts;
    const listing = await this.#firstListing(signal);
    const services = host.services();
    this.#forwarding.start();
    this.seating.pool.absorb(listing, restore(services, listing, { ...config, clusterID }, this.seating.mapper));
    for (const service of services.filter(({ key }) => this.knows(key))) {
      if (service.leaving) this.#depart(service);
      else if (service.movingFrom === "gateway") this.#resumeMove(service);
      else this.#forward(service);
    }
    gateways.onDelivery((key) => host.requeue(key));
  }

  async run(signal: AbortSignal): Promise<void> {
    const intervalMs = this.#parts.config.resyncIntervalMs;
    const resyncing = pause(this.#env.clock, intervalMs, signal).then(() =>
      periodically({ what: "Checking the addresses", intervalMs }, this.#env, signal, () => this.#resync(signal)),
    );
    await Promise.all([this.seating.pool.run(signal), resyncing]);
  }

  knows(key: string): boolean {
    return this.seating.mapper.addressesOf(key).length > 0 || this.seating.departures.has(key);
  }

  async ensure(
    service: LoadBalancedService,
    signal: AbortSignal,
    handover: Handover | undefined,
  ): Promise<Served | Pending> {
    const { host, gateways } = this.#parts;
    const preset = this.knows(service.key) ? undefined : await this.#preset(service, signal);
    const seats = this.#place(service, { preset, handover });
    if (handover) this.#claimWhenReady(service.key, seats);
    const verdict = judgeSeats(service, seats);
    if (verdict.kind === "wait") return verdict;
    // In a write of its own: a status that lands after a change of leader must show an address that was restored.
    await host.annotate(service, this.#annotations(service, seats), signal);

    const delivery = judgeDelivery(gateways.delivery(service.key));
    if ("kind" in delivery) return delivery;
    const unserved = unservedFamilies(service, this.#familiesFor(service.key));
    return {
      ...verdict,
      warnings: [...unserved, ...verdict.warnings, ...this.#forwarding.warnings(service), ...delivery],
    };
  }

  handOver(service: LoadBalancedService): Handover | undefined {
    if (this.knows(service.key) && !this.seating.departures.has(service.key)) this.#forward(service);
    return this.seating.emigrate(service.key);
  }

  floats(service: LoadBalancedService): boolean {
    if (this.knows(service.key)) return this.seating.seatsOf(service.key).some(({ address }) => address.kind.floating);
    return this.#familiesToServe(service).some(
      (family) => kindOf(family, termsOf(service, family), this.#parts.config).floating,
    );
  }

  /** The forwards go first and the address last, so that no gateway answers for an address that is someone else's. */
  release(service: LoadBalancedService): Outcome {
    const { key } = service;
    const { mapper, pool, departures } = this.seating;
    const departure = this.#depart(service);
    const { accepted, agents } = this.#parts.gateways.delivery(key);
    const patienceMs = this.#patienceMs(departure);
    if (departure.handles.length > 0 && accepted < agents && patienceMs > 0) {
      return wait(patienceMs, "a gateway still forwards it");
    }
    this.seating.vacate(key);
    for (const handle of departure.handles) {
      const address = pool.state(handle);
      if (!address || mapper.holdersOf(handle).length > 0) continue;
      if (address.failure) throw address.failure;
      return awaiting("the cloud is deleting its address");
    }
    departures.delete(key);
    return done;
  }

  async #firstListing(signal: AbortSignal): Promise<Listing> {
    const { config, clusterID, host, l3Ports } = this.#parts;
    this.#realm = await l3Ports.realm(signal);
    const services = host.services();
    const recorded = services.flatMap((service) => placementsOf(service, clusterID, config.floatingIPs));
    const known = [...recorded.map(({ id }) => id), ...services.flatMap(publishedBy)];
    const listing = await Listing.take(l3Ports, known, this.#env.clock.monotonic(), signal);
    const stranger = services
      .map(readRecord)
      .find((record) => record?.cluster === clusterID && record.realm !== this.#realm);
    if (!stranger || listing.ports.length > 0) return listing;
    throw new Error(
      `the address of ${stranger.service} is in ${JSON.stringify(stranger.realm)}, but the credentials are for ` +
        `"${this.#realm}"; correct them, or remove the annotation ${PLACEMENT} from every Service to get new addresses`,
    );
  }

  /** The port that a new Service names, as ch-k8s-lbaas let it. One that does not exist is passed over. */
  async #preset(service: LoadBalancedService, signal: AbortSignal): Promise<L3Port | undefined> {
    const id = service.annotations[INBOUND_PORT]?.trim();
    const port = id ? await this.#parts.l3Ports.findPort(id, signal) : undefined;
    if (!port || port.ownership === "owned") return port;
    const message = `annotation ${INBOUND_PORT} names the port ${port.id}, which is not this cluster's; remove it`;
    throw new RefusedError("ForeignPort", message);
  }

  /** A Service that is refused stays where it is, and its forwards there still follow its backends. */
  #place(service: LoadBalancedService, wishes: Wishes): Seat[] {
    try {
      return this.seating.seat(service, this.#familiesToServe(service), wishes);
    } finally {
      if (this.knows(service.key)) this.#forward(service);
    }
  }

  /** Refuses a Service that has a mistake. */
  #familiesToServe(service: LoadBalancedService): IPFamily[] {
    const families = this.#familiesFor(service.key);
    const mistakes = mistakesOf(service, families);
    if (mistakes[0]) throw new RefusedError(mistakes[0].reason, mistakes.map(({ message }) => message).join("; "));
    return service.families.filter((family) => families.includes(family));
  }

  /** A family that is no longer configured is not taken from a Service that has an address of it. */
  #familiesFor(key: string): IPFamily[] {
    const had = this.seating.seatsOf(key).flatMap(({ address }) => (address.port ? address.kind.family : []));
    return [...this.#parts.l3Ports.families, ...had];
  }

  /** A floating IP comes over only once traffic to it would be forwarded. */
  #claimWhenReady(key: string, seats: readonly Seat[]): void {
    if (!seats.every(({ address }) => address.port && address.pairProblems)) return;
    const isIncoming = seats.some(({ address }) => address.public === undefined);
    const problems = isIncoming ? seats.flatMap(({ address }) => address.pairProblems ?? []) : [];
    if (problems.length > 0) throw new RefusedError("AddressPairRefused", problems.join("; "));
    if ("kind" in judgeDelivery(this.#parts.gateways.delivery(key))) return;
    for (const { address } of seats) this.seating.pool.claim(address.handle);
  }

  #resumeMove(service: LoadBalancedService): void {
    this.seating.freeze(service.key);
    this.#forward(service);
  }

  #forward(service: LoadBalancedService): void {
    const bindings = this.seating.seatsOf(service.key).flatMap(({ address: { port }, share }) => {
      const listeners = new Set(share.listeners);
      return port
        ? { address: port.address, ports: service.ports.filter((one) => listeners.has(listenerOf(one))) }
        : [];
    });
    this.#forwarding.set(service, bindings);
  }

  #annotations(service: LoadBalancedService, targets: readonly Seat[]): Record<string, string> {
    const { key } = service;
    const { clusterID: cluster, forLbaas } = this.#parts;
    const ports = this.seating
      .seatsOf(key)
      .flatMap(({ address: { port, kind }, share: { terms, listeners } }) =>
        port ? { id: port.id, family: kind.family, floating: kind.floating, terms, listeners } : [],
      );
    const made = targets.map(({ address }) => address).filter(({ port }) => port);
    const first = made.find(({ kind }) => kind.family === "IPv4") ?? made[0];
    // Left behind by a move, the old annotation would tell the next leader that ch-k8s-lbaas had moved the Service back.
    const inbound = forLbaas || inheritedPort(service) ? first?.port?.id : undefined;
    return {
      [PLACEMENT]: writeRecord({ service: key, cluster, realm: this.#realm, ports }),
      ...(inbound && lbaasAnnotations(inbound)),
    };
  }

  #depart(service: LoadBalancedService): Departure {
    this.#forwarding.remove(service.key);
    return this.seating.depart(service.key, termsOf(service, "IPv4").keep ?? false);
  }

  #patienceMs({ since }: Departure): number {
    return since + this.#parts.config.releaseTimeoutMs - this.#env.clock.monotonic();
  }

  async #resync(signal: AbortSignal): Promise<void> {
    const { mapper, pool, departures } = this.seating;
    const listing = await pool.list(signal);
    // Nobody releases a Service that was restored but never claimed, as when its annotations are damaged.
    const staying = new Set(this.#parts.host.services().flatMap(({ key, leaving }) => (leaving ? [] : key)));
    for (const key of mapper.services().filter((known) => !staying.has(known))) {
      this.#forwarding.remove(key);
      if (this.#patienceMs(this.seating.depart(key, false)) > 0) continue;
      this.seating.vacate(key);
      departures.delete(key);
    }
    pool.absorb(listing);
  }
}
