import { pathOf } from "./cloud.ts";
import { annotation, portsOf, publishedBy, type Service, servicesIn, wantsAddress } from "./objects.ts";
import { type Cloud, clusterIn, type Writer } from "./state.ts";
import type { Transition } from "./transition.ts";

const OCCM = "loadbalancer.openstack.org/";

/** An edit of one of these asks for another address. */
const ADDRESS_ANNOTATIONS = [
  "service.beta.kubernetes.io/openstack-internal-load-balancer",
  `${OCCM}floating-network-id`,
  `${OCCM}hostname`,
  "berth-ccm.dev/address-group",
];

/** An edit of one of these changes a listener's protocol, which Octavia can do only by replacing it. */
const PROTOCOL_ANNOTATIONS = [
  `${OCCM}default-tls-container-ref`,
  `${OCCM}x-forwarded-for`,
  "berth-ccm.dev/http-port",
  "berth-ccm.dev/http-ports",
];

/** An address that a Service has published, and that only a user may take away. */
export interface Promised {
  /** As it is now. */
  readonly service: Service;
  readonly address: string;
  readonly publisher: Writer;
  /** The Service's ports, less those that an edit has called into question. */
  readonly ports: readonly string[];
}

interface Publication {
  /** As it was when the address appeared. */
  readonly first: Service;
  readonly address: string;
  readonly publisher: Writer;
  latest: Service;
  waived: boolean;
  /** berth may act on a port's removal after it has been put back. */
  readonly droppedPorts: Set<string>;
}

const edited = ({ first, latest }: Publication, keys: readonly string[]): boolean =>
  keys.some((key) => annotation(first, key) !== annotation(latest, key));

function asksForAnother(publication: Publication, cloud: Cloud, neighbours: readonly Service[]): boolean {
  const { first, latest, address } = publication;
  const { loadBalancerIP, ipFamilies } = latest.spec ?? {};
  const sameFamily = loadBalancerIP?.includes(":") === address.includes(":");
  if (loadBalancerIP && sameFamily && loadBalancerIP !== address) return true;
  if (first.spec?.loadBalancerIP && !loadBalancerIP) return true;
  if (ipFamilies && !ipFamilies.includes(address.includes(":") ? "IPv6" : "IPv4")) return true;
  if (edited(publication, ADDRESS_ANNOTATIONS)) return true;
  // Only a floating IP can follow a Service to the other back end.
  if (edited(publication, ["berth-ccm.dev/backend"]) && !pathOf(cloud, address).floatingIP) return true;
  const added = portsOf(latest).filter((port) => !portsOf(first).includes(port));
  return neighbours.some(
    (other) =>
      other !== latest && publishedBy(other).includes(address) && portsOf(other).some((port) => added.includes(port)),
  );
}

/** Whether the address was deleted, or its floating IP put on another port. Detaching one does not lose it. */
function isTaken({ before, after }: Transition, address: string): boolean {
  const [was, is] = [pathOf(before.cloud, address), pathOf(after.cloud, address)];
  if (!was.floatingIP) return was.port !== undefined && is.port === undefined;
  return !is.floatingIP || (is.port !== undefined && is.port.id !== was.floatingIP.port_id);
}

/** Follows one cluster's published addresses, and which of them users have given up. */
export class Promises {
  readonly #cluster: string;
  /** By the Service's UID and the address. */
  readonly #publications = new Map<string, Publication>();

  constructor(cluster: string) {
    this.#cluster = cluster;
  }

  /** Gives those that held before the transition and that nothing in it has waived. */
  follow(transition: Transition): Promised[] {
    const services = servicesIn(clusterIn(transition.after, this.#cluster));
    const wanting = new Map(services.filter(wantsAddress).map((service) => [service.metadata.uid, service]));
    for (const [key, publication] of this.#publications) {
      const latest = wanting.get(publication.first.metadata.uid);
      if (latest) this.#update(publication, latest, transition, services);
      else this.#publications.delete(key);
    }
    const held = this.standing;

    for (const [key, { latest, address }] of this.#publications) {
      if (!publishedBy(latest).includes(address)) this.#publications.delete(key);
    }
    for (const [uid, first] of wanting) {
      for (const address of publishedBy(first).filter((each) => !this.#publications.has(`${uid} ${each}`))) {
        const fresh = { first, latest: first, address, publisher: transition.writer, waived: false };
        this.#publications.set(`${uid} ${address}`, { ...fresh, droppedPorts: new Set() });
      }
    }
    return held;
  }

  get standing(): Promised[] {
    return [...this.#publications.values()]
      .filter(({ waived }) => !waived)
      .map((publication) => {
        const { latest, address, publisher, droppedPorts } = publication;
        return { service: latest, address, publisher, ports: portsOf(latest).filter((it) => !droppedPorts.has(it)) };
      });
  }

  #update(publication: Publication, latest: Service, transition: Transition, services: readonly Service[]): void {
    const earlier = portsOf(publication.latest);
    publication.latest = latest;
    const staying = edited(publication, PROTOCOL_ANNOTATIONS) ? [] : portsOf(latest);
    for (const port of earlier) if (!staying.includes(port)) publication.droppedPorts.add(port);
    publication.waived ||=
      asksForAnother(publication, transition.before.cloud, services) ||
      (transition.writer === "scenario" && isTaken(transition, publication.address));
  }
}
