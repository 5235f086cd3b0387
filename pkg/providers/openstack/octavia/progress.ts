import { isDeepStrictEqual } from "node:util";
import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { Notice, Pending } from "../../../cloudprovider/loadbalancer.ts";
import type { Change } from "./changes.ts";
import type { WantedListener } from "./model/types.ts";

type Write = (change: Change) => Promise<{ readonly pending: Pending; readonly landed: boolean }>;

interface Setback {
  readonly change: Change;
  readonly error: RefusedError;
}

const isMethodChange = (change: Change): boolean => change.kind === "update pool" && "lb_algorithm" in change.body;

/** What one Service's passes tell the next. It only saves calls and paces retries, so a restart may lose it. */
export class Progress {
  /** What the create call held. Until the next resync, that is taken to be what there is. */
  built: { readonly id: string; readonly listeners: readonly WantedListener[] } | undefined;
  /** New load balancers in a row that went to `ERROR`, and when the next may be made. */
  failures = 0;
  rebuildAt = -Infinity;
  /** A nested create was refused, so the load balancer is made bare and its children one by one. */
  piecewise = false;
  /** The create calls that the provider cannot carry out. Each costs a port, so none is repeated. */
  readonly unsupported = new Map<string, RefusedError>();
  /** Shown until the next resync. */
  renamed: Notice | undefined;
  #last: Change | undefined;
  #setbacks: Setback[] = [];

  /** Makes the first change that Octavia has not refused since the last resync, so that a bad one holds up no other. */
  async advance(changes: readonly Change[], write: Write): Promise<Pending | undefined> {
    const last = this.#last;
    this.#last = undefined;
    const isDue = (change: Change): boolean => changes.some((other) => isDeepStrictEqual(change, other));
    this.#setbacks = this.#setbacks.filter(({ change }) => isDue(change));
    if (last && isDue(last)) {
      const message = `Octavia accepted a call to ${last.kind}, and did not carry it out; it is tried again later`;
      this.#setbacks.push({ change: last, error: new RefusedError("LoadBalancerRejected", message) });
    }
    for (const change of changes) {
      if (this.#setbacks.some((setback) => isDeepStrictEqual(setback.change, change))) continue;
      try {
        const { pending, landed } = await write(change);
        if (landed) this.#last = change;
        return pending;
      } catch (error) {
        if (!(error instanceof RefusedError)) throw error;
        this.#setbacks.push({ change, error });
      }
    }
    return undefined;
  }

  /** Once nothing more can be done: throws what was refused, unless the load balancer works without it. */
  conclude(): Notice[] {
    const grave = this.#setbacks.find(({ change }) => !isMethodChange(change));
    if (grave) throw grave.error;
    const reason = "LoadBalancerLbMethodUnknown";
    return this.#setbacks
      .slice(0, 1)
      .map(({ error }) => ({ reason, message: `lb-method is ignored: ${error.message}` }));
  }

  expire(stillBuilding: (id: string) => boolean): void {
    if (this.built && !stillBuilding(this.built.id)) this.built = undefined;
    this.#setbacks = [];
    this.renamed = undefined;
  }
}
