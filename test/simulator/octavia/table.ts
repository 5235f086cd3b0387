import { randomUUID } from "node:crypto";
import type { World } from "../world.ts";
import { forbidden, octaviaError } from "./errors.ts";

/** The rows of one kind, oldest first. A row's `parents` are kept from the API's view. */
export class Table {
  readonly singular: string;
  readonly title: string;
  readonly rows = new Map();
  /** By project; unlimited unless set. */
  readonly quotas = new Map<string, number>();
  readonly #world: World;

  constructor(singular: string, title: string, world: World) {
    this.singular = singular;
    this.title = title;
    this.#world = world;
  }

  /** Unlike Neutron, Octavia tells another project's resource from a missing one. */
  get(id: string, caller) {
    const row = this.rows.get(id);
    if (!row) throw octaviaError(404, `${this.title} ${id} not found.`);
    if (!caller.admin && row.project_id !== caller.projectID) throw forbidden();
    return row;
  }

  where(test: (row) => boolean) {
    return [...this.rows.values()].filter(test);
  }

  /** The rows below a load balancer or a pool. */
  under(parent) {
    return this.where(({ parents }) => parents.includes(parent));
  }

  /** `leaving` is how many rows the same call deletes. */
  insert(project_id: string, parents, fields, leaving = 0) {
    const quota = this.quotas.get(project_id) ?? -1;
    if (quota >= 0 && this.where((row) => row.project_id === project_id).length - leaving >= quota) {
      throw octaviaError(403, `Quota has been met for resources: ${this.title}`);
    }
    const row = {
      id: randomUUID(),
      name: "",
      admin_state_up: true,
      tags: [],
      provisioning_status: "PENDING_CREATE",
      operating_status: "OFFLINE",
      created_at: this.#now(),
      updated_at: null,
      ...fields,
      project_id,
      parents,
    };
    this.rows.set(row.id, row);
    return row;
  }

  change(row, fields) {
    return Object.assign(row, fields, { updated_at: this.#now() });
  }

  #now() {
    return this.#world.timestamp().replace("Z", "");
  }
}
