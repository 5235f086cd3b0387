import { LBAAS_MANAGED } from "../../../cloudprovider/annotations.ts";
import type { Ownership } from "../../../cloudprovider/l3ports.ts";
import type { Cluster } from "../../../cloudprovider/provider.ts";
import type { Collection } from "../../../openstack/collection.ts";
import type { FloatingIP, Port } from "../../../openstack/neutron.ts";
import { markIn, ownerMark, remarked } from "../marks.ts";

/** ch-k8s-lbaas finds its resources by this tag, and so do the tools that tear its clusters down. */
const LBAAS_TAG = LBAAS_MANAGED;
const LBAAS_DESCRIPTION = "Managed by cah-loadbalancer";
const OWN_DESCRIPTION = "Managed by berth";

interface Marked {
  readonly description: string;
  readonly tags: readonly string[];
}

/** Reads and writes the marks on the gateways' ports and floating IPs. */
export class GatewayMarks {
  readonly cluster: Cluster;
  readonly #marks: Readonly<Record<"owned" | "kept", string>>;
  readonly #forLbaas: boolean;

  /** `forLbaas`: ch-k8s-lbaas may take over again, so everything is to bear its marks too. */
  constructor(cluster: Cluster, forLbaas: boolean) {
    this.cluster = cluster;
    this.#marks = { owned: ownerMark(cluster, "gateway"), kept: ownerMark(cluster, "kept") };
    this.#forLbaas = forLbaas;
  }

  /** For a new resource. */
  get description(): string {
    return `${this.#forLbaas ? LBAAS_DESCRIPTION : OWN_DESCRIPTION} ${this.#marks.owned}`;
  }

  /** All that berth gives to what it owns. Neutron finds a description only by its whole text. */
  get descriptions(): string[] {
    return [OWN_DESCRIPTION, LBAAS_DESCRIPTION].map((start) => `${start} ${this.#marks.owned}`);
  }

  ownership({ description, tags }: Marked): Ownership | "kept" {
    const mark = markIn(description);
    if (mark === undefined) return tags.includes(LBAAS_TAG) ? "inherited" : "borrowed";
    if (mark === this.#marks.owned) return "owned";
    return mark === this.#marks.kept ? "kept" : "foreign";
  }

  lacksTag(resource: Marked): boolean {
    return this.#forLbaas && !resource.tags.includes(LBAAS_TAG) && ["owned", "kept"].includes(this.ownership(resource));
  }

  /** Brings a freshly read resource's description and tags in line, and gives it as it then is. */
  async apply<T extends Port | FloatingIP>(
    collection: Pick<Collection<T, { readonly description: string }>, "update" | "replaceTags">,
    resource: T,
    as: "owned" | "kept",
    signal: AbortSignal,
  ): Promise<T> {
    if (["borrowed", "foreign"].includes(this.ownership(resource))) return resource;
    const mark = this.#marks[as];
    const description = markIn(resource.description)
      ? remarked(resource.description, mark)
      : `${LBAAS_DESCRIPTION} ${mark}`;
    const described =
      description === resource.description
        ? resource
        : await collection.update(resource.id, { description }, { revision: resource.revision_number }, signal);
    if (!this.lacksTag(described)) return described;
    const tags = [...described.tags, LBAAS_TAG];
    await collection.replaceTags(described.id, tags, signal);
    return { ...described, tags };
  }
}
