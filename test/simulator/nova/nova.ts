import { randomUUID } from "node:crypto";
import type { Caller } from "../keystone/tokens.ts";
import type { Neutron } from "../neutron/neutron.ts";
import type { World } from "../world.ts";
import { novaError } from "./errors.ts";
import { standardFlavors } from "./flavors.ts";

const ZONES = ["az1", "az2"];
const DEFAULT_INSTANCE_QUOTA = 10;

const bindingTo = (server) => ({ device_id: server.id, device_owner: `compute:${server.zone}`, status: "ACTIVE" });

/** Nova's state, and the life of a server. */
export class Nova {
  readonly world: World;
  readonly neutron: Neutron;
  readonly flavors = standardFlavors();
  /** Oldest first. Deleted servers stay, as they do in Nova's database. */
  readonly servers = new Map();
  readonly instanceQuotas = new Map<string, number>();
  readonly #tasks = new Map();
  /** By port. */
  readonly #detaching = new Map();

  constructor(world: World, neutron: Neutron) {
    this.world = world;
    this.neutron = neutron;
  }

  /** Another project's server gives the same 404 as a deleted one. */
  get(id: string, caller: Caller) {
    const server = this.servers.get(id);
    if (server && server.status !== "DELETED" && (caller.admin || server.projectID === caller.projectID)) return server;
    throw novaError(404, `Instance ${id} could not be found.`);
  }

  create(fields, caller: Caller) {
    const { name, networks, availability_zone: zone = ZONES[0], metadata = {}, tags = [] } = fields;
    const flavor = this.flavors.find(({ id }) => id === fields.flavorRef);
    if (!flavor) throw novaError(400, `Flavor ${fields.flavorRef} could not be found.`);
    if (!ZONES.includes(zone)) throw novaError(400, "The requested availability zone is not available");
    this.#admit(caller);
    const requests = networks === "none" ? [] : networks;
    for (const request of requests) this.#checkNetwork(request, caller);
    const now = this.world.timestamp();
    const server = {
      id: randomUUID(),
      name,
      projectID: caller.projectID,
      userID: caller.userID,
      flavor,
      image: fields.imageRef,
      zone,
      metadata,
      tags,
      status: "BUILD",
      created: now,
      updated: now,
      ownPorts: [],
    };
    this.servers.set(server.id, server);
    this.begin(server, "spawning", () => this.#plug(server, requests, caller));
    return server;
  }

  delete(server) {
    this.begin(server, "deleting", () => {
      for (const port of this.neutron.ports.where("device_id", server.id)) this.#unplug(server, port);
      return "DELETED";
    });
  }

  attach(server, port) {
    this.neutron.ports.change(port, bindingTo(server));
  }

  /** Takes a while, and no task state shows it. */
  detach(server, port) {
    if (this.#detaching.has(port)) return;
    this.#detaching.set(port, { server, due: this.world.now() + this.world.settings.settleMs });
  }

  /** Starts background work that ends in the status which `finish` returns. Until then only the task state shows it. */
  begin(server, state: string, finish: () => string) {
    this.#tasks.set(server, { state, finish, due: this.world.now() + this.world.settings.settleMs });
  }

  taskState(server) {
    return this.#tasks.get(server)?.state ?? null;
  }

  settle(server) {
    const task = this.#tasks.get(server);
    if (!this.#tasks.delete(server)) return;
    Object.assign(server, { status: task.finish(), updated: this.world.timestamp() });
  }

  /** Ends the work whose time has come. Called before each request, so the simulator needs no timers. */
  catchUp() {
    const now = this.world.now();
    for (const [server, { due }] of this.#tasks) if (due <= now) this.settle(server);
    for (const [port, { server, due }] of this.#detaching) {
      if (due > now) continue;
      this.#detaching.delete(port);
      if (this.neutron.ports.items.has(port.id) && port.device_id === server.id) this.#unplug(server, port);
    }
  }

  /** A port that Nova made is deleted; one that it was given survives. */
  #unplug(server, port) {
    if (server.ownPorts.includes(port.id)) this.neutron.ports.remove(port);
    else this.neutron.ports.change(port, { device_id: "", device_owner: "", status: "DOWN" });
  }

  #admit({ projectID }: Caller) {
    const limit = this.instanceQuotas.get(projectID) ?? DEFAULT_INSTANCE_QUOTA;
    if (limit < 0) return;
    const used = [...this.servers.values()].filter(
      (it) => it.projectID === projectID && it.status !== "DELETED",
    ).length;
    if (used >= limit) {
      throw novaError(403, `Quota exceeded for instances: Requested 1, but already used ${used} of ${limit} instances`);
    }
  }

  #checkNetwork({ uuid, port }, caller: Caller) {
    const collection = port ? this.neutron.ports : this.neutron.networks;
    const found = collection.items.get(port ?? uuid);
    if (!found || !collection.visible(found, caller)) {
      throw novaError(400, `${collection.kind.title} ${port ?? uuid} could not be found.`);
    }
    if (found.device_id) throw novaError(409, `Port ${port} is still in use.`);
  }

  #plug(server, requests, caller: Caller) {
    const { ports } = this.neutron;
    const binding = bindingTo(server);
    try {
      for (const { uuid, port, fixed_ip } of requests) {
        const fields = { ...binding, network_id: uuid, fixed_ips: fixed_ip && [{ ip_address: fixed_ip }] };
        if (port) ports.change(ports.get(port, caller), binding);
        else server.ownPorts.push(ports.create(fields, caller).id);
      }
      return "ACTIVE";
    } catch (error) {
      server.fault = { code: 500, message: `Failed to allocate the network(s): ${error.message}` };
      return "ERROR";
    }
  }
}
