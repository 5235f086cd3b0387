import type { Frontend, Table } from "../wire/table.ts";

/** How the next table differs from the present one. */
export interface Change {
  /** Absent when they stay. */
  readonly nodes?: readonly string[] | undefined;
  /** The new frontends of each Service that differs: none for one that goes. */
  readonly services: ReadonlyMap<string, readonly Frontend[]>;
}

/** What forwards packets. It gets one call at a time, and each takes effect whole or not at all. */
export interface DataPlane {
  /** Puts this table in force, whatever was there. */
  replace(table: Table): Promise<void>;
  /** Changes `table`, which is in force, at a cost that follows the change. */
  update(table: Table, change: Change): Promise<void>;
  /** Rejects if something else on the host has removed the table. */
  verify(): Promise<void>;
  /** Whether this host holds the group's addresses. Absent without failover. */
  isMaster?(): boolean;
}

/** The frontends of the table that the change takes away or replaces. */
export const replacedBy = (change: Change, table: Table): Frontend[] =>
  [...change.services.keys()].flatMap((key) => table.services.get(key) ?? []);

/** A table that its holder changes in place. */
export interface OwnTable extends Table {
  nodes: readonly string[];
  readonly services: Map<string, readonly Frontend[]>;
}

export const copyOf = ({ nodes, services }: Table): OwnTable => ({ nodes, services: new Map(services) });

export function makeChange(table: OwnTable, change: Change): void {
  for (const [key, frontends] of change.services) {
    if (frontends.length > 0) table.services.set(key, frontends);
    else table.services.delete(key);
  }
  table.nodes = change.nodes ?? table.nodes;
}
