import type { LinkStatus, NodeInterfaceSet, SetInterface } from "../apis/node-interface-set.ts";
import type { Environment } from "../runtime/environment.ts";
import type { DeviceEntry } from "./devices/device.ts";
import type { Devices } from "./devices/devices.ts";
import { isDrift } from "./datapath/plan.ts";
import { dutiesOf } from "./duties.ts";
import { Configurator, type ConfiguratorParts, type Failures } from "./links/configurator.ts";
import { type Match, macOf, matchLinks } from "./links/match.ts";
import { PROTOCOL } from "./links/network.ts";
import type { PoolService } from "./pool/service.ts";
import { reportOn, type UseState } from "./report.ts";

export interface KeeperParts extends ConfiguratorParts {
  readonly devices: Pick<Devices, "sync">;
  readonly pool?: Pick<PoolService, "assign" | "stateOf">;
}

/** Keeps the host's links and devices as the Node's set says. It does not talk to Kubernetes. */
export class Keeper {
  readonly #parts: KeeperParts;
  readonly #env: Environment;
  readonly #configurator: Configurator;
  /** By port, for the entries that no set lists. */
  #unlistedSince = new Map<string, number>();
  #keywords = new Set<string>();

  constructor(parts: KeeperParts, env: Environment) {
    this.#parts = parts;
    this.#env = env;
    this.#configurator = new Configurator(parts, env);
  }

  /** Whether a line of `ip monitor` may call for a pass. Most are about pods' links, and do not. */
  concerns(line: string): boolean {
    if (isDrift(line)) return true;
    return line.split(/:?\s+|@/).some((word) => this.#keywords.has(word)) || line.includes(`proto ${PROTOCOL}`);
  }

  /** Runs one pass, and resolves to a report on each entry of the set. Passes must not overlap. */
  async pass(set: NodeInterfaceSet | undefined, signal: AbortSignal): Promise<LinkStatus[]> {
    const { network, devices, pool, file } = this.#parts;
    const now = this.#env.clock.monotonic();
    const since = ({ portID }: SetInterface) => this.#unlistedSince.get(portID) ?? now;
    const duties = dutiesOf(set, file.state.duties, (entry) => now - since(entry));
    const entries = duties.map(({ entry }) => entry);
    const isListed = (entry: SetInterface) => set?.spec.interfaces.includes(entry) ?? false;
    this.#noteUnlisted(new Map(entries.filter((entry) => !isListed(entry)).map((e) => [e.portID, since(e)])));
    await file.save({ duties });

    // Before the look, so that a link which arrives just after it is not missed.
    for (const entry of entries) this.#keywords.add(macOf(entry));
    const host = await network.observe();
    const matches = [...matchLinks(entries, host)];
    const names = matches.flatMap(([, match]) => (match.kind === "missing" ? [] : (match.link?.name ?? [])));
    this.#keywords = new Set(entries.length === 0 ? [] : [...entries.map(macOf), ...names, "default"]);

    const states = new Map<string, UseState>(await devices.sync(matches.flatMap(asDevice), signal));
    const pooled = matches.find(([entry]) => entry.podIPs);
    const poolState = pooled && pool?.stateOf(pooled[0]);
    if (poolState) states.set(pooled[0].slot, poolState);
    const kept = new Map(matches.filter(([entry]) => keepsLink(entry, states.get(entry.slot))));
    const failures = await this.#configurator.configure(kept, host);
    pool?.assign(pooled && { entry: pooled[0], link: configuredName(kept.get(pooled[0]), failures) });

    const reports = matches.map(([entry, match]) => ({
      entry,
      status: reportOn(entry, { match, use: states.get(entry.slot), failures }),
    }));
    const over = reports
      .filter(({ entry, status }) => !isListed(entry) && (status.phase === "Released" || status.phase === "Missing"))
      .map(({ entry }) => entry);
    await file.save({ duties: duties.filter(({ entry }) => !over.includes(entry)) });
    return reports.filter(({ entry }) => isListed(entry)).map(({ status }) => status);
  }

  #noteUnlisted(unlisted: Map<string, number>): void {
    for (const port of unlisted.keys()) {
      if (!this.#unlistedSince.has(port)) this.#env.log.info("The Node's set no longer lists a port", { port });
    }
    this.#unlistedSince = unlisted;
  }
}

function asDevice([{ slot, portID, mac, state, device }, match]: readonly [SetInterface, Match]): DeviceEntry[] {
  const link = match.kind === "found" ? match.link.name : undefined;
  return device ? [{ slot, portID, mac: mac.toLowerCase(), state, device, link }] : [];
}

const configuredName = (match: Match | undefined, failures: Failures): string | undefined =>
  match?.kind === "found" && !failures.has(match.link.index) ? match.link.name : undefined;

/** VFIO takes the link from the kernel. An RDMA device or a pool needs its link for as long as a pod may be using it. */
function keepsLink({ state, device }: SetInterface, use: UseState | undefined): boolean {
  if (device?.kind === "VFIO") return false;
  return state === "Present" || use?.kind === "inUse" || use?.kind === "failed";
}
