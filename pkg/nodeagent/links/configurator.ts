import { Counter } from "prom-client";
import type { SetInterface } from "../../apis/node-interface-set.ts";
import { describeError } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { StateFile } from "../state-file.ts";
import { type Claim, type LinkPlan, planLink, planUplink } from "./claim.ts";
import { describeStep } from "./ip.ts";
import { type Match, macOf, primaryLinks } from "./match.ts";
import type { Host, Link, Network, Step } from "./network.ts";
import { type Nic, planRouting } from "./routing.ts";

export interface ConfiguratorParts {
  readonly network: Network;
  readonly file: StateFile;
  readonly podRanges: readonly string[];
}

/** The first failure of each link, by its index. One in removing a route or rule, which may be any link's, has none. */
export type Failures = Map<number | undefined, string>;

const covers = (claim: Claim, link: Link): boolean => claim.index === link.index && claim.mac === link.mac;

/** Applies the plans for links and routing. Each change is on disk before it is made. */
export class Configurator {
  readonly #parts: ConfiguratorParts;
  readonly #log: Environment["log"];
  readonly #changes: Counter<"kind" | "result">;

  constructor(parts: ConfiguratorParts, { log, metrics }: Environment) {
    this.#parts = parts;
    this.#log = log;
    this.#changes = new Counter({
      name: "berth_node_changes_total",
      help: "Changes to the host's network. A steady rise means that something else keeps undoing them.",
      labelNames: ["kind", "result"],
      registers: [metrics],
    });
  }

  /** Configures the links of these entries, and undoes its settings on all others. One that fails stops no other. */
  async configure(kept: ReadonlyMap<SetInterface, Match>, host: Host): Promise<Failures> {
    const { network, file, podRanges } = this.#parts;
    const nics = [...kept].flatMap(([entry, match]) => (match.kind === "found" ? [{ entry, link: match.link }] : []));
    // A link that is refused, or away in a pod's namespace, is left as it is, and its record waits for it.
    const idle = new Set([...kept.keys()].map(macOf));
    for (const { entry } of nics) idle.delete(macOf(entry));
    const waiting = file.state.claims.filter(({ mac }) => idle.has(mac));
    const plans = await this.#plan(nics, host, idle);

    const failures: Failures = new Map();
    await file.save({ claims: [...waiting, ...plans.map(({ during }) => during)] });
    for (const { steps, during } of plans) {
      for (const step of steps) await this.#apply(step, during.index, failures);
    }
    const settled = plans.flatMap(({ during, after }) => (failures.has(during.index) ? during : (after ?? [])));
    await file.save({ claims: [...waiting, ...settled] });

    // The kernel drops routes along with an address, so routing is planned from what those steps have left.
    const now = plans.some(({ steps }) => steps.length > 0) ? await network.observe() : host;
    const routed = nics.flatMap(({ entry, link: { index } }) =>
      now.links.filter((link) => link.index === index).map((link) => ({ entry, link })),
    );
    for (const { step, index } of planRouting(routed, now, podRanges)) await this.#apply(step, index, failures);
    return failures;
  }

  async #plan(nics: readonly Nic[], host: Host, idle: ReadonlySet<string>): Promise<LinkPlan[]> {
    const { network, file } = this.#parts;
    const primary = primaryLinks(host);
    const hasPool = nics.some(({ entry }) => entry.podIPs);
    const plans: LinkPlan[] = [];
    for (const link of host.links) {
      const entry = nics.find((nic) => nic.link === link)?.entry;
      const claim = file.state.claims.find((candidate) => covers(candidate, link));
      const servesPods = hasPool && host.uplinks.includes(link.name);
      if (idle.has(link.mac ?? "") || !(entry || claim || servesPods)) continue;
      const seen = { link, current: await network.settingsOf(link) };
      plans.push(primary.includes(link) ? planUplink(seen, servesPods, claim) : planLink(seen, entry, claim));
    }
    return plans;
  }

  async #apply(step: Step, index: number | undefined, failures: Failures): Promise<void> {
    const change = describeStep(step);
    try {
      await this.#parts.network.apply(step);
      this.#changes.inc({ kind: step.kind, result: "done" });
      this.#log.info("Changed the host's network", { change });
    } catch (error) {
      this.#changes.inc({ kind: step.kind, result: "failed" });
      this.#log.warn("Cannot change the host's network", { change, error: describeError(error) });
      if (!failures.has(index)) failures.set(index, `${change}: ${describeError(error)}`);
    }
  }
}
