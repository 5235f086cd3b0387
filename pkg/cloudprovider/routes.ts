import type { Change } from "./forecast.ts";

/** Both parts are in canonical spelling: lower case, shortest form, and no host bits in the CIDR. */
export interface Route {
  /** A CIDR. */
  readonly destination: string;
  /** An address of the same family. */
  readonly nextHop: string;
}

/** A route that is in none of the lists is not the caller's, and stays exactly as it is. */
export interface RouteChange {
  /** They go first, with all that was made for them. */
  readonly remove: readonly Route[];
  /** Where there is no room for all, the earlier ones get it. */
  readonly add: readonly Route[];
  /** They exist. Whatever else they need to carry traffic is restored if it is missing. */
  readonly keep: readonly Route[];
}

export interface RouteFailure {
  readonly route: Route;
  readonly error: unknown;
}

export interface RoutePreview {
  readonly effects: readonly { readonly route: Route; readonly change: Change }[];
  /** Those that can be told beforehand. */
  readonly failures: readonly RouteFailure[];
}

/** The routes as of one complete reading. */
export interface RouteTable {
  /** Everyone's: the controller decides which are the cluster's. */
  readonly routes: readonly Route[];
  /**
   * Resolves to the routes that could not be removed, or that carry no traffic; one of them holds up no other. Throws
   * if it cannot tell. Writes nothing where nothing differs.
   */
  apply(change: RouteChange, signal: AbortSignal): Promise<readonly RouteFailure[]>;
  /** What `apply` would do besides adding and removing the routes themselves. Only reads. */
  preview?(change: RouteChange, signal: AbortSignal): Promise<RoutePreview>;
}

/** The cloud's routes to the Nodes' pods. */
export interface Routes {
  /** Asks the cloud now. "Could not ask" is thrown, and is never an empty table. */
  read(signal: AbortSignal): Promise<RouteTable>;
}
