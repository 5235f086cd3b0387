import type { LoadBalancedService } from "../../../cloudprovider/loadbalancer.ts";
import type { Cluster } from "../../../cloudprovider/provider.ts";
import { canonicalAddress } from "../../../net/address.ts";
import type { Port } from "../../../openstack/neutron.ts";
import type { Listener } from "../../../openstack/octavia-shapes.ts";
import type { Balancer } from "../octavia/balancers.ts";
import { annotations } from "../octavia/model/annotations.ts";
import { isNamedFor, mayUseOctavia, standsFor, tenantsOf } from "../octavia/tenancy.ts";

/** What the cluster holds, in every namespace. It must be read after the cloud, so that it covers all that was listed. */
export interface Census {
  readonly cluster: Cluster;
  /** Why the objects may be those of another cluster than the one with this ID. */
  readonly doubt: string | undefined;
  /** Every Service that has, had or wants a load balancer, whoever serves it. */
  readonly services: readonly LoadBalancedService[];
  /** The servers that have a Node or a NodeInterfaceSet. */
  readonly serverIDs: ReadonlySet<string>;
  /** The IDs and addresses that NodeInterfaceSets and the configuration name. */
  readonly named: readonly string[];
  /** The slots whose policy says `Retain`. Undefined without the CRDs. */
  readonly retainedSlots: ReadonlySet<string> | undefined;
}

const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/gi;
/** With PROXY protocol, a status shows the address only as the start of a host name. */
const LEADING_ADDRESS = /^\d+(?:\.\d+){3}/;

/** Any ID in any annotation counts, so that a record which is damaged, or a newer berth's, still protects. */
const namedBy = ({ annotations: notes, ingress, requestedAddress }: LoadBalancedService) => [
  ...Object.values(notes).flatMap((value) => value.match(UUID) ?? []),
  ...ingress.flatMap(({ ip, hostname = "" }) => [ip, LEADING_ADDRESS.exec(hostname)?.[0]]),
  notes[annotations.loadBalancerAddress.name],
  requestedAddress,
];

const spelling = (text: string): string => canonicalAddress(text.trim()) ?? text.toLowerCase();

/** Everything that leads from the cluster to a resource. It errs towards a claim: one sign is enough. */
export class Claims {
  /** The Services for which a resource may exist that they do not name yet. */
  readonly awaiting: readonly LoadBalancedService[];
  /** The Services that may still need what Octavia has under their names. */
  readonly onOctavia: readonly LoadBalancedService[];
  readonly #cluster: Cluster;
  readonly #named: ReadonlySet<string>;

  constructor({ cluster, services, named }: Census) {
    this.awaiting = services.filter((one) => !one.leaving && (one.ingress.length === 0 || one.movingFrom));
    this.onOctavia = services.filter(mayUseOctavia);
    this.#cluster = cluster;
    this.#named = new Set([...named, ...services.flatMap(namedBy)].flatMap((one) => (one ? spelling(one) : [])));
  }

  /** Whether any of these IDs and addresses is named. */
  names(...texts: readonly string[]): boolean {
    return texts.some((text) => this.#named.has(spelling(text)));
  }

  namesPort({ id, fixed_ips }: Port): boolean {
    return this.names(id, ...fixed_ips.map(({ ip_address }) => ip_address));
  }

  hasTenant(tags: readonly string[]): boolean {
    return tags.some((tag) => this.onOctavia.some((service) => standsFor(tag, service, this.#cluster)));
  }

  needs(balancer: Balancer, listeners: readonly Listener[]): boolean {
    const { id, vip_port_id, vip_address, additional_vips } = balancer;
    return (
      this.names(id, vip_port_id, vip_address, ...additional_vips.map(({ ip_address }) => ip_address)) ||
      this.hasTenant([balancer, ...listeners].flatMap(tenantsOf)) ||
      this.onOctavia.some((service) => isNamedFor(balancer, service, this.#cluster))
    );
  }
}
