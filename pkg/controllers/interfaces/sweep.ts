import { Gauge } from "prom-client";
import type { InterfacePort, Interfaces, PortListing } from "../../cloudprovider/interfaces.ts";
import { describeError } from "../../observability/logger.ts";
import type { Step } from "../../runtime/plan.ts";
import type { ControllerContext } from "../controller.ts";
import type { Roster } from "./roster.ts";

export const ORPHAN_AGE_MS = 10 * 60_000;

/** The steps share this many locks, so that a heap of orphans does not flood the cloud. */
const SIDE_BY_SIDE = 4;

export const STRANDED = "A port that no Node wants is still attached; once it is detached, berth deletes it";

interface Claims {
  /** Whether the server has a Node or a set. */
  isServed(providerID: string): boolean;
  /** The slots whose policy says `Retain`. */
  readonly retained: ReadonlySet<string>;
}

/**
 * Sorts the marked ports of servers that have neither a Node nor a set; a pass sees to all others. A stranded one is
 * in use on a server about which the cluster knows nothing any more, so only a person can say that it may go.
 */
export function planSweep(listing: Pick<PortListing, "own" | "hasServer">, claims: Claims, now: number) {
  const orphans: InterfacePort[] = [];
  const stranded: InterfacePort[] = [];
  for (const port of listing.own) {
    const { mark, attachedTo, createdAt } = port;
    if (mark.kind !== "own" || claims.isServed(mark.providerID) || !(now - createdAt >= ORPHAN_AGE_MS)) continue;
    const free = attachedTo === undefined || (attachedTo === mark.providerID && !listing.hasServer(attachedTo));
    if (!free) stranded.push(port);
    else if (!claims.retained.has(mark.slot)) orphans.push(port);
  }
  return { orphans, stranded };
}

type Context = Pick<ControllerContext, "clock" | "executor" | "log" | "metrics">;

/** Deletes the marked ports that nothing leads to any more. */
export class Sweeper {
  readonly #context: Context;
  readonly #interfaces: Interfaces;
  readonly #isServed: Claims["isServed"];
  readonly #gauge: Gauge;
  #stranded: ReadonlySet<string> = new Set();

  constructor(context: Context, interfaces: Interfaces, roster: Roster) {
    this.#context = context;
    this.#interfaces = interfaces;
    this.#isServed = (providerID) => roster.namesOf(providerID).length > 0;
    this.#gauge = new Gauge({
      name: "berth_interface_stranded_ports",
      help: "Interface ports of this cluster that are still attached, and whose server has neither a Node nor a set.",
      registers: [context.metrics],
    });
  }

  async sweep(listing: PortListing, retained: Claims["retained"], signal: AbortSignal): Promise<void> {
    const { clock, executor, log } = this.#context;
    const { orphans, stranded } = planSweep(listing, { isServed: this.#isServed, retained }, clock.now());
    for (const { id, attachedTo } of stranded.filter((port) => !this.#stranded.has(port.id))) {
      log.warn(STRANDED, { port: id, attachedTo });
    }
    this.#stranded = new Set(stranded.map(({ id }) => id));
    this.#gauge.set(stranded.length);

    const steps = orphans.map(
      ({ id, mark }, index): Step => ({
        name: `delete ${id}`,
        locks: [`port/${id}`, `orphans/${index % SIDE_BY_SIDE}`],
        run: async (limited) => {
          if (mark.kind === "own" && this.#isServed(mark.providerID)) return;
          await this.#interfaces.delete(id, limited).then(
            () => log.info("Deleted an orphaned port", { port: id }),
            (error: unknown) =>
              log.warn("An orphaned port stays until the next sweep", { port: id, error: describeError(error) }),
          );
        },
      }),
    );
    await executor.execute({ name: "orphaned interface ports", priority: -1, steps }, signal);
  }
}
