import { LRUCache } from "lru-cache";
import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { CloudReference, PlacementRequest, PortPlacement } from "../../../cloudprovider/interfaces.ts";
import { familyOf } from "../../../net/address.ts";
import type { Network, SecurityGroup, Subnet } from "../../../openstack/neutron.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import type { Filter } from "../../../openstack/query.ts";
import type { Clock } from "../../../runtime/clock.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";

const MAX_AGE_MS = 10_000;
const MAX_REFERENCES = 1000;
/** For a Neutron that does not tell. */
const ETHERNET_MTU = 1500;

interface Kind<T> {
  readonly noun: string;
  readonly notFound: string;
  list(filter: Filter, signal: AbortSignal): Promise<readonly T[]>;
}

/** Finds one kind of thing by ID or by name. All who ask for the same share one call. */
class Directory<T extends { readonly id: string }> {
  readonly #kind: Kind<T>;
  readonly #answers: LRUCache<string, Snapshot<readonly T[]>, Filter>;

  constructor(clock: Clock, kind: Kind<T>) {
    this.#kind = kind;
    this.#answers = new LRUCache({
      max: MAX_REFERENCES,
      memoMethod: (_key, _stale, { context }) => new Snapshot(clock, (signal) => kind.list(context, signal)),
    });
  }

  async all({ id, name = "" }: CloudReference, signal: AbortSignal): Promise<readonly T[]> {
    if ((id ?? name).trim() === "") return [];
    const filter = id === undefined ? { name } : { id };
    return this.#answers.memo(JSON.stringify(filter), { context: filter }).get(MAX_AGE_MS, signal);
  }

  async one(reference: CloudReference, signal: AbortSignal): Promise<T> {
    const found = await this.all(reference, signal);
    const [first, another] = found;
    if (first && !another) return first;
    const { noun, notFound } = this.#kind;
    const { id, name = "" } = reference;
    const asked = id === undefined ? `the name ${JSON.stringify(name)}` : `the ID ${JSON.stringify(id)}`;
    if (!first) throw new RefusedError(notFound, `the project has no ${noun} with ${asked}; correct it, or create one`);
    const ids = found.map((item) => item.id).sort();
    throw new RefusedError("AmbiguousName", `the ${noun}s ${ids.join(", ")} all have ${asked}; choose one by its id`);
  }
}

export const hasPortSecurity = (it: Pick<Network, "port_security_enabled">): boolean =>
  it.port_security_enabled ?? true;

/** Turns what a policy names into IDs. */
export class Placements {
  readonly #networks: Directory<Network>;
  readonly #subnets: Directory<Subnet>;
  readonly #groups: Directory<SecurityGroup>;

  constructor(cloud: OpenStack, clock: Clock) {
    const { networks, subnets, securityGroups } = cloud.neutron;
    this.#networks = new Directory(clock, {
      noun: "network",
      notFound: "NetworkNotFound",
      list: (filter, signal) => networks.list(filter, signal),
    });
    this.#subnets = new Directory(clock, {
      noun: "subnet",
      notFound: "SubnetNotFound",
      list: (filter, signal) => subnets.list(filter, signal),
    });
    this.#groups = new Directory(clock, {
      noun: "security group",
      notFound: "SecurityGroupNotFound",
      // An administrator sees every project's groups, and each project has one named `default`.
      list: async (filter, signal) =>
        securityGroups.list("id" in filter ? filter : { ...filter, project_id: await cloud.projectID(signal) }, signal),
    });
  }

  network(id: string, signal: AbortSignal): Promise<Network> {
    return this.#networks.one({ id }, signal);
  }

  /** One question at a time, so that a request with two mistakes is always refused for the same one. */
  async resolve(request: PlacementRequest, signal: AbortSignal): Promise<PortPlacement> {
    const subnet = request.subnet && (await this.#subnets.one(request.subnet, signal));
    const network = await this.#networks.one(subnet ? { id: subnet.network_id } : (request.network ?? {}), signal);
    return {
      networkID: network.id,
      subnetID: subnet?.id,
      subnet: subnet && { family: familyOf(subnet.cidr), dhcp: subnet.enable_dhcp ?? false },
      mtu: network.mtu || ETHERNET_MTU,
      portSecurity: hasPortSecurity(network),
      securityGroupIDs: await this.#groupIDs(request.securityGroups, signal),
    };
  }

  async #groupIDs(named: PlacementRequest["securityGroups"], signal: AbortSignal): Promise<string[] | undefined> {
    if (!named) {
      const [standard] = await this.#groups.all({ name: "default" }, signal);
      return standard && [standard.id];
    }
    const ids = new Set<string>();
    for (const reference of named) ids.add((await this.#groups.one(reference, signal)).id);
    return [...ids].sort();
  }
}
