import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { Route, RouteFailure } from "../../../cloudprovider/routes.ts";
import { canonicalAddress, canonicalCIDR } from "../../../net/address.ts";
import { describeError } from "../../../observability/logger.ts";
import { ApiError } from "../../../openstack/errors.ts";
import type { Neutron, Route as NeutronRoute, Router } from "../../../openstack/neutron.ts";
import { failing } from "./failures.ts";
import type { Refusals } from "./refusals.ts";

const ATTEMPTS = 5;
const FULL = "RoutesExhausted";

const FIXES: Readonly<Record<string, string>> = {
  [FULL]:
    "the router is full; remove routes that are not needed, have Neutron's max_routes raised, or use a pod network with an overlay",
  InvalidRoutes: "the router refuses the route; check that it has an interface on the Node's subnet",
};

/** Neutron keeps a route as it was written, host bits included. */
const canonical = ({ destination, nexthop }: NeutronRoute): Route => ({
  destination: canonicalCIDR(destination) ?? destination,
  nextHop: canonicalAddress(nexthop) ?? nexthop,
});

const keyOf = ({ destination, nextHop }: Route): string => `${destination} via ${nextHop}`;

export async function readRouter({ routers }: Neutron, id: string, signal: AbortSignal): Promise<Router> {
  const router = await routers.get(id, signal);
  if (router) return router;
  throw new RefusedError("RouterNotFound", `Neutron shows this project no router ${id}; correct [Route] router-id`);
}

/** One router's routes, for one pass. Every write keeps the routes that it does not name. */
export class RouterEditor {
  readonly #neutron: Neutron;
  readonly #atomic: boolean;
  readonly #refusals: Refusals;
  #router: Router;

  constructor(neutron: Neutron, router: Router, options: { readonly atomic: boolean; readonly refusals: Refusals }) {
    this.#neutron = neutron;
    this.#router = router;
    this.#atomic = options.atomic;
    this.#refusals = options.refusals;
  }

  get routes(): Route[] {
    return this.#router.routes.map(canonical);
  }

  remove(routes: readonly Route[], signal: AbortSignal): Promise<RouteFailure[]> {
    return failing(routes, signal, () => this.#write({ remove: routes, add: [] }, signal));
  }

  /** One call, unless Neutron refuses it: it then takes none of the routes, so they are tried one by one. */
  async add(routes: readonly Route[], signal: AbortSignal): Promise<RouteFailure[]> {
    const untried = routes.filter((route) => !this.#refusal(route));
    const together = untried.length > 1 ? await this.#attempt(untried, signal) : undefined;
    if (together && !(together[0]?.error instanceof RefusedError)) {
      const tried = new Set(untried);
      return [...together, ...routes.flatMap((route) => (tried.has(route) ? [] : (this.#refusal(route) ?? [])))];
    }
    const failures: RouteFailure[] = [];
    for (const route of routes) {
      const known = this.#refusal(route);
      const [failure] = known ? [known] : await this.#attempt([route], signal);
      if (!failure) continue;
      failures.push(failure);
      const { error } = failure;
      if (known || !(error instanceof RefusedError)) continue;
      this.#refusals.note(this.#router, error.reason === FULL ? FULL : keyOf(route), error);
    }
    return failures;
  }

  #refusal(route: Route): RouteFailure | undefined {
    const error = this.#refusals.recall(this.#router, keyOf(route)) ?? this.#refusals.recall(this.#router, FULL);
    return error && { route, error };
  }

  #attempt(add: readonly Route[], signal: AbortSignal): Promise<RouteFailure[]> {
    return failing(add, signal, () => this.#write({ add, remove: [] }, signal).catch(explain));
  }

  async #write(edit: Edit, signal: AbortSignal): Promise<void> {
    const { id } = this.#router;
    for (let attempt = 1; ; attempt++) {
      const { added, removed, kept } = applied(edit, this.#router.routes);
      if (added.length + removed.length === 0) return;
      // A removal names the revision where it can, or one that timed out could land after the route was made again.
      if (this.#atomic && (removed.length === 0 || this.#router.revision_number === undefined)) {
        if (removed.length > 0) this.#router = await this.#neutron.removeRoutes(id, removed, signal);
        if (added.length > 0) this.#router = await this.#neutron.addRoutes(id, added, signal);
        return;
      }
      try {
        const read = { revision: this.#router.revision_number };
        this.#router = await this.#neutron.routers.update(id, { routes: [...kept, ...added] }, read, signal);
        return;
      } catch (error) {
        if (!(error instanceof ApiError && error.status === 412) || attempt === ATTEMPTS) throw error;
        this.#router = await readRouter(this.#neutron, id, signal);
      }
    }
  }
}

interface Edit {
  readonly add: readonly Route[];
  readonly remove: readonly Route[];
}

function applied({ add, remove }: Edit, present: readonly NeutronRoute[]) {
  const unwanted = new Set(remove.map(keyOf));
  const there = new Set(present.map(canonical).map(keyOf));
  const goes = (route: NeutronRoute): boolean => unwanted.has(keyOf(canonical(route)));
  const missing = add.filter((route) => !there.has(keyOf(route)));
  return {
    added: missing.map(({ destination, nextHop }) => ({ destination, nexthop: nextHop })),
    removed: present.filter(goes),
    kept: present.filter((route) => !goes(route)),
  };
}

function explain(cause: unknown): never {
  if (!(cause instanceof ApiError && cause.status === 400 && cause.kind !== undefined)) throw cause;
  const fix = FIXES[cause.kind] ?? "Neutron refuses the route";
  throw new RefusedError(cause.kind, `${fix} (${describeError(cause)})`, { cause });
}
