import type { Barbican } from "../barbican/service.ts";
import type { Neutron } from "../neutron/neutron.ts";
import type { World } from "../world.ts";
import { octaviaError } from "./errors.ts";
import { Provisioning } from "./provisioning.ts";
import { Table } from "./table.ts";

/** Octavia's state, and the lock that every write takes on its load balancer. */
export class Octavia {
  readonly world: World;
  readonly neutron: Neutron;
  readonly barbican: Barbican;
  readonly provisioning: Provisioning;
  readonly balancers: Table;
  readonly listeners: Table;
  readonly pools: Table;
  readonly members: Table;
  readonly monitors: Table;
  readonly tables: Table[];

  constructor(world: World, neutron: Neutron, barbican: Barbican) {
    this.world = world;
    this.neutron = neutron;
    this.barbican = barbican;
    this.provisioning = new Provisioning(world);
    this.balancers = new Table("loadbalancer", "Load Balancer", world);
    this.listeners = new Table("listener", "Listener", world);
    this.pools = new Table("pool", "Pool", world);
    this.members = new Table("member", "Member", world);
    this.monitors = new Table("healthmonitor", "Health Monitor", world);
    this.tables = [this.balancers, this.listeners, this.pools, this.members, this.monitors];
  }

  /** Whether the API is at least version 2.`minor`. */
  since(minor: number) {
    return Number(this.world.settings.octaviaVersion.split(".")[1]) >= minor;
  }

  /** Takes back the rows that `write` inserted if it throws. It must change no other row before it can throw. */
  atomically(write) {
    const sizes = this.tables.map(({ rows }) => rows.size);
    try {
      return write();
    } catch (error) {
      for (const [index, { rows }] of this.tables.entries()) {
        for (const id of [...rows.keys()].slice(sizes[index])) rows.delete(id);
      }
      throw error;
    }
  }

  /** A write to a listener, pool, member or monitor. */
  writeChild(balancer, write) {
    if (balancer.provisioning_status !== "ACTIVE") {
      throw octaviaError(409, `Load Balancer ${balancer.id} is immutable and cannot be updated.`);
    }
    const result = this.atomically(write);
    this.provision(balancer, "PENDING_UPDATE", (failed) => {
      this.settleChildren(balancer, failed);
      return "ACTIVE";
    });
    return result;
  }

  /** Locks the load balancer until the worker is done. `finish` returns its next status. */
  provision(balancer, status: string, finish: (failed: boolean) => string) {
    if (status !== balancer.provisioning_status) this.balancers.change(balancer, { provisioning_status: status });
    this.provisioning.add({
      balancer,
      finish: (failed) => this.balancers.change(balancer, { provisioning_status: finish(failed) }),
    });
  }

  settleChildren(balancer, failed: boolean) {
    for (const table of this.tables) {
      for (const row of table.under(balancer)) {
        if (!row.provisioning_status.startsWith("PENDING_")) continue;
        if (row.provisioning_status === "PENDING_DELETE" && !failed) this.remove(table, row);
        else table.change(row, { provisioning_status: failed ? "ERROR" : "ACTIVE" });
      }
    }
  }

  /** With all below it. A listener's pool is not below it, and so stays. */
  remove(table: Table, row) {
    table.rows.delete(row.id);
    for (const each of this.tables) for (const { id } of each.under(row)) each.rows.delete(id);
    for (const listener of this.listeners.where((it) => it.default_pool_id === row.id)) listener.default_pool_id = null;
  }
}
