import type { Notice } from "../../cloudprovider/loadbalancer.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { Table } from "../../wire/table.ts";
import type { Connection } from "./connection.ts";
import type { LinkMetrics } from "./metrics.ts";

/** What a gateway does not do for one Service. */
export interface Shortfall {
  /** Why it does not serve the Service at all. */
  readonly refusal?: string;
  readonly warnings: readonly Notice[];
}

/** By Service. One that is served in full has no entry. */
export type Shortfalls = ReadonlyMap<string, Shortfall>;

export interface DialectParts extends Pick<Environment, "clock" | "log"> {
  readonly table: Table;
  readonly connection: Connection;
  readonly metrics: LinkMetrics;
}

/** One protocol, as spoken with one gateway. Calls never overlap, and each may throw `NotSpokenError`. */
export interface Dialect {
  readonly name: string;
  /** How much longer the gateway should be left alone. */
  readonly restMs: number;
  /** Makes sure that the gateway is there and speaks this protocol. Changes nothing. */
  greet(signal: AbortSignal): Promise<void>;
  /**
   * Leaves the gateway with the table as it is at this call or later, also if it has lost it. `changed` gives the keys
   * that have changed since the last push that succeeded.
   */
  push(changed: () => readonly string[], signal: AbortSignal): Promise<Shortfalls>;
}

/** The gateway has no route for this protocol. */
export class NotSpokenError extends Error {
  override readonly name = "NotSpokenError";
}

/** A failure that lasts until someone acts, and so concerns every Service, changed or not. */
export class StuckError extends Error {
  override readonly name = "StuckError";
}
