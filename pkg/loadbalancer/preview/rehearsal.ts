import { Registry } from "prom-client";
import { RetryLaterError } from "../../cloudprovider/errors.ts";
import type { Forecast } from "../../cloudprovider/forecast.ts";
import type { Handover, LoadBalancedService, LoadBalancerHost, Work } from "../../cloudprovider/loadbalancer.ts";
import { serviceForecast } from "../../cloudprovider/service-forecast.ts";
import { silentLogger } from "../../observability/logger.ts";
import type { Clock } from "../../runtime/clock.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { WantedTable } from "../agents/wanted-table.ts";
import type { Forwarder } from "../forwarding.ts";
import { type GatewayOptions, Placer } from "../placer.ts";
import { type Fate, tell } from "./fate.ts";
import { type Entry, PaperCloud } from "./paper-cloud.ts";

/** The longest course, a change of address, takes five. What still waits after these is reported as waiting. */
const MOST_ROUNDS = 12;

/** Gateways that at once accept whatever the table can hold. */
function willingGateways(agents: number): Forwarder {
  const table = new WantedTable();
  return {
    setService: (key, frontends) => void table.setService(key, frontends ?? []),
    setNodes() {},
    onDelivery() {},
    delivery(key) {
      const problem = table.problem(key);
      return { accepted: problem ? 0 : agents, agents, problems: problem ? [problem] : [], warnings: [] };
    },
  };
}

/** Runs the real Placer against a copy of the cloud until nothing moves any more, and tells what it did there. */
export class Rehearsal {
  readonly placer: Placer;
  readonly #host: LoadBalancerHost;
  readonly #cloud: PaperCloud;
  readonly #fates = new Map<string, Fate>();
  readonly #queued = new Set<string>();
  /** By handle, the Service that an address's changes are listed under: the first that is on it, or last was. */
  readonly #sponsors = new Map<string, string>();
  /** The handle of the address that each change, and each port's own address, belongs to. */
  readonly #handles = new Map<Entry | string, string>();

  constructor(options: GatewayOptions, host: LoadBalancerHost, clock: Clock) {
    this.#host = host;
    this.#cloud = new PaperCloud(options.l3Ports);
    const onPaper: LoadBalancerHost = {
      ...host,
      requeue: (key) => void this.#queued.add(key),
      annotate: async ({ key }, annotations) =>
        void Object.assign(this.#fates.get(key)?.annotations ?? {}, annotations),
    };
    const gateways = willingGateways(options.config.agents.length);
    const parts = { ...options, l3Ports: this.#cloud, host: onPaper, gateways };
    // The plans log what they have done, and here nothing is.
    this.placer = new Placer(parts, { log: silentLogger, clock, metrics: new Registry() });
  }

  /** Call it once, after the placer has restored. */
  async play({ ensure, release, handovers }: Work, signal: AbortSignal): Promise<Forecast[]> {
    const services = this.#host.services();
    // The resync takes off its address whatever is leaving, even if nobody asks for its release.
    const leaving = [...services.filter((one) => one.leaving && this.placer.knows(one.key)), ...release];
    for (const service of services) this.#fates.set(service.key, { service, annotations: {} });
    for (const service of [...ensure, ...leaving]) {
      this.#fates.set(service.key, { service, annotations: {}, now: service });
      this.#queued.add(service.key);
    }
    for (const { address } of release.flatMap(({ key }) => handovers?.get(key) ?? [])) this.#cloud.surrender(address);

    this.#noteSponsors();
    for (let round = 0, moving = true; moving && round < MOST_ROUNDS; round++) {
      const asked = [...this.#queued].flatMap((key) => this.#fates.get(key) ?? []);
      this.#queued.clear();
      for (const fate of asked) await this.#ask(fate, handovers?.get(fate.service.key), signal);
      this.#noteSponsors();
      const changed = await this.#settle(signal);
      moving = changed || asked.some(({ outcome }) => outcome && outcome.kind !== "failed");
    }
    return this.#forecasts();
  }

  /** One pass of the service controller. */
  async #ask(fate: Fate, handover: Handover | undefined, signal: AbortSignal): Promise<void> {
    const { now } = fate;
    if (!now) return;
    try {
      fate.outcome = now.leaving ? this.placer.release(now) : await this.placer.ensure(now, signal, handover);
    } catch (error) {
      if (signal.aborted || error instanceof RetryLaterError) throw error;
      fate.outcome = { kind: "failed", error };
    }
    const { outcome } = fate;
    if (outcome.kind === "served") fate.now = { ...now, ingress: outcome.ingress };
    const isOver = outcome.kind === "done" || (outcome.kind === "served" && shown(now) === shown(outcome));
    if (!isOver) this.#queued.add(now.key);
  }

  /** Resolves to whether the cloud has changed. */
  async #settle(signal: AbortSignal): Promise<boolean> {
    const { pool } = this.placer.seating;
    const { journal } = this.#cloud;
    const before = journal.length;
    let seen = before;
    await pool.settle(signal, (handle) => {
      for (const entry of journal.slice(seen)) if (!entry.paired) this.#handles.set(entry, handle);
      seen = journal.length;
      const port = pool.state(handle)?.port;
      if (port) this.#handles.set(port.address, handle);
    });
    if (this.#cloud.unread) throw this.#cloud.unread;
    return journal.length > before;
  }

  #noteSponsors(): void {
    const { mapper, pool } = this.placer.seating;
    for (const { handle } of pool.states()) {
      const [first] = mapper.holdersOf(handle);
      if (first !== undefined) this.#sponsors.set(handle, first);
    }
  }

  #forecasts(): Forecast[] {
    const { journal, standIns } = this.#cloud;
    const entries = groupBy(journal, (entry) => this.#sponsors.get(this.#handles.get(entry.paired ?? entry) ?? ""));
    const forecasts = [...this.#fates].flatMap(([key, fate]): Forecast[] => {
      const own = entries.get(key) ?? [];
      const told = tell(fate, this.placer.seating);
      const changes = [...own.map(({ change }) => change), ...told.changes];
      const warnings = [...told.warnings, ...own.flatMap(({ doubt }) => doubt ?? [])];
      return fate.now || changes.length + warnings.length > 0 ? [serviceForecast(fate.service, changes, warnings)] : [];
    });
    const rest = entries.get(undefined)?.map(({ change }) => change);
    return [...forecasts, ...(rest ? [{ changes: rest, warnings: [] }] : [])].map((forecast) => ({
      ...forecast,
      changes: forecast.changes.map((one) => ({
        ...one,
        name: standIns.spell(one.name),
        detail: standIns.spell(one.detail),
      })),
      warnings: forecast.warnings.map((text) => standIns.spell(text)),
    }));
  }
}

const shown = ({ ingress }: Pick<LoadBalancedService, "ingress">): string => ingress.map(({ ip }) => ip).join();
