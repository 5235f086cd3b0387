import type { OpenStack } from "../../openstack/openstack.ts";
import { Disposal, NO_ORPHAN, type Result } from "../../providers/openstack/orphans/disposal.ts";
import { type Inventory, takeInventory } from "../../providers/openstack/orphans/inventory.ts";
import { findOrphans, type Orphan, type Scope } from "../../providers/openstack/orphans/judge.ts";
import { offersOctavia } from "../../providers/openstack/provider.ts";
import { Snapshot } from "../../runtime/snapshot.ts";
import type { Session } from "../session.ts";
import { takeCensus } from "./census.ts";

/** How old the view of the cluster may be when a deletion begins. */
const CENSUS_AGE_MS = 2000;

export const isDeletable = ({ ruling }: Orphan): boolean => ruling.action === "Delete";

/** Compares the cloud with the cluster. The cloud is read first: what was made before then has its object by now. */
export class Survey {
  readonly #session: Session;
  readonly #cloud: OpenStack;
  readonly #scope: Scope;

  constructor(session: Session, cloud: OpenStack, scope: Scope) {
    this.#session = session;
    this.#cloud = cloud;
    this.#scope = scope;
  }

  async look(signal: AbortSignal): Promise<{ readonly orphans: Orphan[]; readonly warnings: readonly string[] }> {
    const inventory = await this.#inventory(signal);
    this.#session.given.terminal.progress("Reading the cluster");
    return this.#judge(inventory, signal);
  }

  /** Looks again, and deletes those of `shown` that still may go. Rejects, with nothing deleted, if that look fails. */
  async delete(shown: readonly Orphan[], report: (orphan: Orphan, result: Result) => void, signal: AbortSignal) {
    const session = this.#session;
    const inventory = await this.#inventory(signal);
    const deletable = new Snapshot(session.env.clock, async (shared) => {
      const { orphans } = await this.#judge(inventory, shared);
      return new Map(orphans.filter(isDeletable).map((orphan) => [orphan.resource.id, orphan]));
    });
    const still = await deletable.get(0, signal);
    for (const orphan of shown) if (!still.has(orphan.resource.id)) report(orphan, NO_ORPHAN);

    const { gateway } = (await session.settings()).options.config;
    session.allowWrites();
    const disposal = new Disposal({
      ...session.env,
      cloud: this.#cloud,
      cluster: await session.cluster(),
      plans: session.executor,
      gatewayPortIDs: gateway?.agents.flatMap(({ portID }) => portID ?? []) ?? [],
      mayStillGo: async ({ resource }, own) => (await deletable.get(CENSUS_AGE_MS, own)).has(resource.id),
      report,
    });
    const due = shown.flatMap(({ resource }) => still.get(resource.id) ?? []);
    await disposal.dispose(due, signal);
  }

  async #inventory(signal: AbortSignal): Promise<Inventory> {
    const { env, given } = this.#session;
    // Where berth-ccm does not use Octavia, its cloud user may have no right to ask it.
    const withOctavia = offersOctavia((await this.#session.settings()).options.config);
    given.terminal.progress("Listing the cloud");
    return takeInventory(this.#cloud, { clock: env.clock, withOctavia }, signal);
  }

  async #judge(inventory: Inventory, signal: AbortSignal) {
    const session = this.#session;
    const { config } = (await session.settings()).options;
    const census = await takeCensus(await session.kube(), await session.cluster(), config, signal);
    return { orphans: findOrphans(inventory, census, this.#scope), warnings: census.warnings };
  }
}
