import { addressesOn, byID, entriesOnlyIn, type Entry, parentOf } from "./cloud.ts";
import { annotation, nodesIn, publishedBy, servicesIn, setsIn } from "./objects.ts";
import type { Cloud, Collection, Resource, State } from "./state.ts";
import type { Transition } from "./transition.ts";

export type Standing = "own" | "lent" | "foreign";

/** Nova makes a server's ports some time after it has answered, and so perhaps during a call of berth's. */
const isNovas = (cloud: Cloud, port: Resource): boolean =>
  !port.name && !port.description && byID(cloud.servers, port.device_id) !== undefined;

/** Whose each thing is, from who was seen to make it. No mark counts, since the marks are what is being tested. */
export class Provenance {
  /** Clusters, by a resource's ID, an entry's text, or an address or CIDR that is theirs in any list. */
  readonly #owners = new Map<string, string>();
  readonly #lent = new Set<string>();
  readonly #parents = new Map<string, string>();
  /** Parts that do not follow what they are a part of. */
  readonly #apart = new Set<string>();
  /** Addresses, and IDs of ports, that a user has asked to outlive what they serve. */
  readonly #spared = new Set<string>();
  /** The clusters whose ports and Nodes have had these addresses and pod CIDRs. */
  readonly #holders = new Map<string, string>();

  inherit(cluster: string, name: string): void {
    this.#owners.set(name, cluster);
  }

  lend(cluster: string, id: string): void {
    this.#lent.add(`${cluster} ${id}`);
  }

  ownerOf(id: string): string | undefined {
    const parent = this.#apart.has(id) ? undefined : this.#parents.get(id);
    return this.#owners.get(id) ?? (parent === undefined ? undefined : this.ownerOf(parent));
  }

  standing(cluster: string, id: string): Standing {
    if (this.#lent.has(`${cluster} ${id}`)) return "lent";
    return this.ownerOf(id) === cluster ? "own" : "foreign";
  }

  /** From the nearest up, even those that are gone. */
  ancestorsOf(id: string): string[] {
    const parent = this.#parents.get(id);
    return parent === undefined ? [] : [parent, ...this.ancestorsOf(parent)];
  }

  /** The cluster whose port or Node has, or once had, this address or pod CIDR. */
  holderOf(subject: string): string | undefined {
    return this.#holders.get(subject);
  }

  ownsEntry(cluster: string, { text, subject }: Entry): boolean {
    return [this.#owners.get(text), this.ownerOf(subject), this.holderOf(subject)].includes(cluster);
  }

  isSpared({ id, floating_ip_address = id, description }: Resource): boolean {
    return this.#spared.has(floating_ip_address) || (description ?? "").includes("[berth-ccm.dev/v1 kept ");
  }

  record({ after, writer, changes }: Transition): void {
    for (const { collection, was, is } of changes) {
      if (!is) continue;
      const parent = this.#parents.get(is.id) ?? parentOf(after.cloud, collection, is);
      if (parent !== undefined) this.#parents.set(is.id, parent);
      if (writer === "scenario") {
        if (!was && collection === "listeners") this.#setApartIfTagged(is);
      } else if (was) {
        for (const { text } of entriesOnlyIn(is, was)) this.#owners.set(text, writer.berth);
      } else if (this.#isMadeByItsWriter(after.cloud, collection, is)) {
        this.#owners.set(is.id, writer.berth);
      }
    }
    this.#noteHolders(after);
    this.#noteSpared(after);
  }

  #isMadeByItsWriter(cloud: Cloud, collection: Collection, resource: Resource): boolean {
    if (collection === "ports") return !this.#parents.has(resource.id) && !isNovas(cloud, resource);
    return collection !== "servers";
  }

  /** A tag is how a user keeps a listener on a load balancer of berth's. A predecessor's tag names a Service. */
  #setApartIfTagged({ id, tags = [] }: Resource): void {
    if (tags.length > 0 && !tags.some((tag) => tag.startsWith("kube_service_"))) this.#apart.add(id);
  }

  #noteHolders({ cloud, clusters }: State): void {
    for (const port of cloud.ports) {
      const owner = this.ownerOf(port.id);
      if (owner !== undefined) for (const address of addressesOn(port)) this.#holders.set(address, owner);
    }
    for (const [name, cluster] of Object.entries(clusters)) {
      for (const cidr of nodesIn(cluster).flatMap(({ spec }) => spec?.podCIDRs ?? [])) this.#holders.set(cidr, name);
    }
  }

  /** The last word before an object went is the one that counts. */
  #noteSpared({ clusters }: State): void {
    const wishes = Object.values(clusters).flatMap((cluster) => [
      ...servicesIn(cluster).flatMap((service) => {
        const keep = annotation(service, "loadbalancer.openstack.org/keep-floatingip") === "true";
        return publishedBy(service).map((name) => ({ name, keep }));
      }),
      ...setsIn(cluster)
        .flatMap(({ spec }) => spec?.interfaces ?? [])
        .map(({ portID, deletionPolicy }) => ({ name: portID, keep: deletionPolicy === "Retain" })),
    ]);
    for (const { name } of wishes) this.#spared.delete(name);
    for (const { name, keep } of wishes) if (keep) this.#spared.add(name);
  }
}
