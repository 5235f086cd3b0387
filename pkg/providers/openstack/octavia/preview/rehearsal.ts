import { setImmediate as nextTurn } from "node:timers/promises";
import { RefusedError } from "../../../../cloudprovider/errors.ts";
import type { Change, Forecast } from "../../../../cloudprovider/forecast.ts";
import type { Handover, LoadBalancedService, Pending, Served, Work } from "../../../../cloudprovider/loadbalancer.ts";
import { noticeText, refusalText, serviceForecast } from "../../../../cloudprovider/service-forecast.ts";
import { silentLogger } from "../../../../observability/logger.ts";
import type { OpenStack } from "../../../../openstack/openstack.ts";
import type { Outcome } from "../../../../runtime/outcome.ts";
import { translating } from "../../errors.ts";
import { Balancers, isPending } from "../balancers.ts";
import type { Cloud } from "../cloud.ts";
import { collect } from "../orphans.ts";
import { partsIn, type Surroundings } from "../parts.ts";
import { Passes } from "../passes.ts";
import { type Home, markedBy } from "../tenancy.ts";
import { takeCloudChanges } from "./cloud-changes.ts";
import { DraftCluster } from "./host.ts";
import { DraftNeutron } from "./neutron.ts";
import { DraftOctavia } from "./octavia.ts";
import { serviceChanges } from "./service-changes.ts";

type Ending = Served | Pending | Outcome | { readonly kind: "refused"; readonly error: RefusedError };

/** One Service's part in the rehearsal. */
interface Role {
  readonly service: LoadBalancedService;
  readonly releases: boolean;
  readonly handover: Handover | undefined;
  /** As they were before anything was written. */
  readonly homes: readonly Home[];
  readonly changes: Change[];
  readonly assumptions: Set<string>;
  ending?: Ending;
}

function warningsOf(ending: Ending | undefined): string[] {
  switch (ending?.kind) {
    case "served":
      return ending.warnings.map(noticeText);
    case "refused":
      return [refusalText(ending.error)];
    case "wait":
      return [`Waits, and what follows is not known yet: ${ending.reason}`];
    default:
      return [];
  }
}

function remarksOn(homes: readonly Home[]): Map<string, string> {
  const remark = ({ owned }: Home, index: number): string => (owned ? (index > 0 ? "a duplicate" : "") : "borrowed");
  return new Map(homes.map((home, index) => [home.balancer.id, remark(home, index)]));
}

/**
 * Runs the back end's own passes to their end on drafts of the cloud and the cluster, and tells what became of those.
 * Each thing is read once, and the passes are given no way to write to anything else. It is good for one `forecast`.
 */
export class Rehearsal {
  readonly passes: Passes;
  readonly #drafts: { readonly octavia: DraftOctavia; readonly neutron: DraftNeutron };
  readonly #cluster: DraftCluster;

  constructor(real: OpenStack, context: Omit<Surroundings, "cloud" | "balancers" | "trees" | "send">) {
    const neutron = new DraftNeutron(real);
    const octavia = new DraftOctavia(real, neutron, context.clock);
    const cloud: Cloud = {
      hasService: (name, signal) => real.hasService(name, signal),
      projectID: (signal) => real.projectID(signal),
      keyManager: real.keyManager,
      octavia: octavia.calls,
      neutron: neutron.calls,
    };
    this.#drafts = { octavia, neutron };
    this.#cluster = new DraftCluster(context.host);
    this.passes = new Passes(
      partsIn({
        ...context,
        cloud,
        // The passes log what they have done, and here they have done nothing.
        log: silentLogger,
        host: this.#cluster.host,
        balancers: new Balancers(cloud, context.clock),
        trees: octavia.trees,
        send: (balancer, change, signal) => octavia.send(balancer, change, signal),
      }),
    );
  }

  async forecast(work: Work, signal: AbortSignal): Promise<Forecast[]> {
    const { cloud, cluster, balancers } = this.passes.parts;
    const offered = await cloud.hasService("octavia", signal);
    // A missing right is said once, not for each Service.
    if (offered && work.ensure.length > 0) await balancers.load(signal);
    const visible = offered && !(await this.passes.isBarred(signal));
    for (const service of [...work.ensure, ...work.release]) this.#cluster.services.write(service.key, service);
    // `handOver` may have marked the floating IP that it gave.
    const marks = takeCloudChanges(this.#drafts, cluster, new Map());
    const cast = async (service: LoadBalancedService, releases: boolean): Promise<Role> => {
      const homes = visible ? await this.#survey(service, signal) : [];
      const handover = work.handovers?.get(service.key);
      const changes = marks.filter(({ name }) => name === handover?.address);
      return { service, releases, handover, homes, changes, assumptions: new Set() };
    };
    const roles = await Promise.all([
      ...work.release.map((service) => cast(service, true)),
      ...work.ensure.map((service) => cast(service, false)),
    ]);
    try {
      // One Service may make way for another that was refused.
      await this.#untilQuiet(signal, async () => {
        for (const role of roles) {
          if (role.ending?.kind !== "served" && role.ending?.kind !== "done") await this.#play(role, signal);
        }
      });
    } finally {
      this.passes.follower.stop();
    }
    const forecasts = roles.map((role) => this.#forecastOf(role));
    if (!visible) return forecasts;
    const changes = await this.#sweep(signal);
    return [...forecasts, ...(changes.length > 0 ? [{ changes, warnings: [] }] : []), ...this.#unswept(roles)];
  }

  /** Reads what its passes will need. They run one after another, so that each write is known to be theirs. */
  async #survey(service: LoadBalancedService, signal: AbortSignal): Promise<readonly Home[]> {
    try {
      const homes = await translating(this.passes.homesOf(service, signal));
      for (const { balancer } of homes) await this.passes.parts.trees.of(balancer, signal);
      return homes;
    } catch (error) {
      if (error instanceof RefusedError) return [];
      throw error;
    }
  }

  async #play(role: Role, signal: AbortSignal): Promise<void> {
    const { key } = role.service;
    const { services } = this.#cluster;
    const { assumptions } = this.#drafts.neutron;
    await nextTurn(undefined, { signal });
    await this.#untilQuiet(signal, async () => {
      const service = services.get(key) ?? role.service;
      const ending = await this.#pass(service, role, signal).catch((error: unknown): Ending => {
        if (!(error instanceof RefusedError)) throw error;
        // That ends the pause before a failed load balancer is made again.
        this.passes.serving.forget(key);
        return { kind: "refused", error };
      });
      role.ending = ending;
      if (ending.kind === "served") services.write(key, { ...(services.get(key) ?? service), ingress: ending.ingress });
      if (ending.kind === "done" && service.leaving) services.write(key, undefined);
      return ending.kind === "served" || ending.kind === "done";
    });
    role.changes.push(...takeCloudChanges(this.#drafts, this.passes.parts.cluster, remarksOn(role.homes)));
    for (const assumption of assumptions) role.assumptions.add(assumption);
    assumptions.clear();
  }

  async #pass(service: LoadBalancedService, { releases, handover }: Role, signal: AbortSignal): Promise<Ending> {
    if (!releases) return this.passes.ensure(service, signal, handover);
    if (handover) await this.#leaveOut(handover, signal);
    return this.passes.release(service, signal);
  }

  /** By the time of the release, the next back end has taken the floating IP to a port of its own. */
  async #leaveOut({ address }: Handover, signal: AbortSignal): Promise<void> {
    const { floatingIPs } = this.#drafts.neutron;
    for (const { id, floating_ip_address } of await floatingIPs.list(signal)) {
      if (floating_ip_address === address) floatingIPs.forget(id);
    }
  }

  #forecastOf({ service, homes, changes, assumptions, ending }: Role): Forecast {
    const own = serviceChanges(service, this.#cluster.services.get(service.key) ?? service);
    const spare = ending?.kind === "served" ? homes.slice(1) : [];
    const duplicates = spare
      .filter(({ balancer }) => this.#drafts.octavia.balancers.get(balancer.id))
      .map(({ balancer }) => `the load balancer ${balancer.id} is also this Service's, and is left as it is, unused`);
    const warnings = [...own.warnings, ...warningsOf(ending), ...duplicates, ...assumptions];
    const forecast = serviceForecast(service, [...changes, ...own.changes], warnings);
    return ending?.kind === "wait" ? { ...forecast, incomplete: true } : forecast;
  }

  /** A leftover that is busy now is collected once it is not. */
  #unswept(roles: readonly Role[]): Forecast[] {
    const { balancers, cluster } = this.passes.parts;
    const used = new Set(roles.flatMap(({ homes }) => homes.map(({ balancer }) => balancer.id)));
    return balancers
      .all()
      .filter((one) => isPending(one) && markedBy(one, cluster) === "us" && !used.has(one.id))
      .map(({ id, provisioning_status: status }) => ({
        changes: [],
        warnings: [`Unknown: the load balancer ${id} is ${status}; after that it is deleted, if no Service claims it`],
        incomplete: true,
      }));
  }

  /** What the resyncs that follow would collect. */
  async #sweep(signal: AbortSignal): Promise<Change[]> {
    const { parts, removal } = this.passes;
    for (const { id } of parts.balancers.all()) {
      await this.#untilQuiet(signal, async () => {
        const balancer = parts.balancers.peek(id);
        if (balancer) await collect(parts, removal, balancer, signal);
      });
    }
    await parts.floating.resync(signal);
    await parts.groups.resync(signal);
    return takeCloudChanges(this.#drafts, parts.cluster, new Map());
  }

  /** Repeats the step until it says that it is done, or changes nothing. Between two, Octavia finishes its work. */
  async #untilQuiet(signal: AbortSignal, step: () => Promise<boolean | void>): Promise<void> {
    const { octavia, neutron } = this.#drafts;
    const drafts = [octavia.balancers, octavia.children, neutron.floatingIPs, neutron.groups, neutron.ports];
    const writes = (): number => drafts.reduce((sum, draft) => sum + draft.writes, 0);
    for (;;) {
      const before = writes();
      const finished = await step();
      for (const id of octavia.busy) await this.passes.parts.balancers.get(id, 0, signal);
      octavia.busy.clear();
      if (finished || writes() === before) return;
    }
  }
}
