import type { LoadBalancedService } from "../../../../cloudprovider/loadbalancer.ts";
import type { Cluster } from "../../../../cloudprovider/provider.ts";
import type { FloatingIP } from "../../../../openstack/neutron.ts";
import { markIn, ownerMark, remarked } from "../../marks.ts";
import { markedDescription } from "../marked-description.ts";
import { annotations as known } from "../model/annotations.ts";
import type { Tenancy } from "./request.ts";

/** `inherited`: a predecessor's, and berth's to mark. `kept`: by any cluster. `foreign`: also the gateways'. */
export type Ownership = "owned" | "inherited" | "kept" | "borrowed" | "foreign";

const START = "Floating IP for Kubernetes external service";
export const BY_OCCM = new RegExp(`^${START} ([^/ ]+)/([^/ ]+) from cluster (.*)$`, "s");
const KEPT = /^\[berth-ccm\.dev\/v1 kept /;
const ADDRESS_ANNOTATION = known.loadBalancerAddress.name;

/** For a floating IP that berth allocates. */
export const descriptionFor = (cluster: Cluster, { key }: LoadBalancedService, use: "octavia" | "kept"): string =>
  markedDescription(`${START} ${key}`, ownerMark(cluster, use), `from cluster ${cluster.name}`);

/** The description of an owned or inherited floating IP, with that mark. OCCM's words stay as they are. */
export function redescribed(
  cluster: Cluster,
  service: LoadBalancedService,
  { description }: FloatingIP,
  use: "octavia" | "kept",
): string {
  const mark = ownerMark(cluster, use);
  if (markIn(description)) return remarked(description, mark);
  const [, namespace, name, named] = BY_OCCM.exec(description) ?? [];
  if (named === undefined) return descriptionFor(cluster, service, use);
  return markedDescription(`${START} ${namespace}/${name}`, mark, `from cluster ${named}`);
}

/** Whether OCCM allocated it for a Service of this name, and nobody has marked it since. */
export const isOCCMsFor = ({ description }: FloatingIP, { key }: LoadBalancedService): boolean =>
  markIn(description) === undefined && description.startsWith(`${START} ${key} from cluster `);

/** The addresses that clients were given. A status that shows only a host name leaves that to the annotation. */
export function publishedBy({ ingress, annotations }: LoadBalancedService): readonly string[] {
  const shown = ingress.flatMap(({ ip }) => ip ?? []);
  const annotated = annotations[ADDRESS_ANNOTATION];
  // On a Service with no status, the annotation may have been copied from another.
  return shown.length === 0 && ingress.length > 0 && annotated ? [annotated] : shown;
}

/** What the mark alone says, if there is one. */
export function markedAs(cluster: Cluster, { description }: FloatingIP): Ownership | undefined {
  const mark = markIn(description);
  if (mark === undefined) return undefined;
  if (mark === ownerMark(cluster, "octavia")) return "owned";
  return KEPT.test(mark) ? "kept" : "foreign";
}

/** Of a floating IP that is on the Service's VIP port, or that it publishes. */
export function ownershipOf(cluster: Cluster, tenancy: Tenancy, floatingIP: FloatingIP): Ownership {
  const inherited = fromOCCM(cluster, tenancy, floatingIP) || fromInTree(tenancy, floatingIP);
  return markedAs(cluster, floatingIP) ?? (inherited ? "inherited" : "borrowed");
}

/** OCCM's words count only if they name this Service or its host: it leaves them on kept addresses too. */
function fromOCCM(cluster: Cluster, { service, role, balancerName }: Tenancy, floatingIP: FloatingIP): boolean {
  const [, namespace, name, named] = BY_OCCM.exec(floatingIP.description) ?? [];
  if (named === undefined) return false;
  // Another cluster's name is this one's old name, unless a user brought the address.
  if (named !== cluster.name && service.requestedAddress === floatingIP.floating_ip_address) return false;
  if (`${namespace}/${name}` === service.key) return true;
  return role === "guest" && balancerName === `kube_service_${named}_${namespace}_${name}`;
}

/**
 * The in-tree provider marked nothing, and deleted whatever was on the VIP port. It also wrote no annotation, so with
 * that one a later controller has served the Service, and a user may have brought the address since.
 */
function fromInTree({ service, role }: Tenancy, { description, floating_ip_address: address }: FloatingIP): boolean {
  return (
    role === "in-tree" &&
    description === "" &&
    service.annotations[ADDRESS_ANNOTATION] === undefined &&
    service.requestedAddress !== address &&
    publishedBy(service).includes(address)
  );
}
