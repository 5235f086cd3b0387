import type { World } from "../world.ts";
import { Collection, type Kind } from "./collection.ts";
import { floatingIPKind } from "./floating-ips.ts";
import { Ipam } from "./ipam.ts";
import { networkKind } from "./networks.ts";
import { portKind } from "./ports.ts";
import { Quotas } from "./quotas.ts";
import { routerKind } from "./routers.ts";
import { securityGroupKind, securityGroupRuleKind } from "./security-groups.ts";
import { subnetKind } from "./subnets.ts";

/** Neutron's state. A new resource is a Kind and a line in the constructor. */
export class Neutron {
  readonly world: World;
  readonly quotas = new Quotas();
  readonly collections: Collection[] = [];
  readonly networks: Collection;
  readonly subnets: Collection;
  readonly ports: Collection;
  readonly floatingIPs: Collection;
  readonly routers: Collection;
  readonly securityGroups: Collection;
  readonly securityGroupRules: Collection;
  readonly ipam: Ipam;
  /** When each floating IP was last pointed at a port: Nova hears of it later. */
  readonly associatedAt = new Map<string, number>();

  constructor(world: World) {
    this.world = world;
    this.networks = this.#add(networkKind(this));
    this.subnets = this.#add(subnetKind(this));
    this.ports = this.#add(portKind(this));
    this.floatingIPs = this.#add(floatingIPKind(this));
    this.routers = this.#add(routerKind(this));
    this.securityGroups = this.#add(securityGroupKind(this));
    this.securityGroupRules = this.#add(securityGroupRuleKind(this));
    this.ipam = new Ipam(this.subnets);
  }

  #add(kind: Kind) {
    const collection = new Collection(kind, this.world, this.quotas);
    this.collections.push(collection);
    return collection;
  }
}
