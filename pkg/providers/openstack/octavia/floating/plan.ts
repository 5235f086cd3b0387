import type { LoadBalancedService, Notice } from "../../../../cloudprovider/loadbalancer.ts";
import type { Cluster } from "../../../../cloudprovider/provider.ts";
import type { FloatingIP } from "../../../../openstack/neutron.ts";
import { descriptionFor, isOCCMsFor, markedAs, ownershipOf, publishedBy, redescribed } from "./ownership.ts";
import type { AddressRequest, ReleaseRequest, Tenancy } from "./request.ts";

export interface World {
  readonly cluster: Cluster;
  readonly floatingIPs: readonly FloatingIP[];
  /** The other Services that are not leaving. */
  readonly others: readonly LoadBalancedService[];
}

/** A description, where there is one, is written by the same call. */
export type Change =
  | { readonly kind: "mark" | "attach" | "detach"; readonly floatingIP: FloatingIP; readonly description?: string }
  | { readonly kind: "delete"; readonly floatingIP: FloatingIP };

export type Target =
  { readonly kind: "use"; readonly floatingIP: FloatingIP } | { readonly kind: "allocate" } | { readonly kind: "none" };

export interface AddressPlan {
  /** In order. */
  readonly changes: readonly Change[];
  readonly target: Target;
  /** Why `spec.loadBalancerIP` is not honoured. `missing`: the project has no such floating IP. */
  readonly obstacle?: { readonly missing: boolean; readonly message: string } | undefined;
  readonly warnings: readonly Notice[];
}

const addressOf = ({ floating_ip_address }: FloatingIP): string => floating_ip_address;
const isFree = ({ port_id }: FloatingIP): boolean => port_id === null;
const publishes = (service: LoadBalancedService, one: FloatingIP) => publishedBy(service).includes(addressOf(one));
const asksFor = (service: LoadBalancedService, one: FloatingIP) => service.requestedAddress === addressOf(one);
const claims = (service: LoadBalancedService, one: FloatingIP) => publishes(service, one) || asksFor(service, one);

/** What brings the Service's floating IP in line. Nothing, if it is. */
export function planAddress(request: AddressRequest, world: World): AddressPlan {
  const { service, vip, role, internal } = request;
  const attached = world.floatingIPs.filter(
    ({ port_id, fixed_ip_address }) => port_id === vip.portID && fixed_ip_address === vip.address,
  );
  const detached = detachedOf(service, world);
  if (role === "guest") return planForGuest(request, world, attached, detached);
  const retiring = (some: readonly FloatingIP[]) => some.flatMap((one) => retire(request, world, one, asksFor));
  if (internal) return { changes: retiring([...attached, ...detached]), target: { kind: "none" }, warnings: [] };

  const { asked, obstacle } = requested(service, world, attached);
  const published = [...attached, ...detached].find((one) => publishes(service, one));
  const chosen = asked ?? published ?? attached[0] ?? detached[0];
  const warnings = asked ? [] : driftWarnings(request, attached, chosen);
  if (!chosen) return { changes: [], target: { kind: obstacle ? "none" : "allocate" }, obstacle, warnings };

  // A fixed address takes one floating IP of each network. One of another network can go after the new one is there.
  const rest = attached.filter((one) => one !== chosen);
  const inTheWay = rest.filter((one) => one.floating_network_id === chosen.floating_network_id);
  const former = rest.filter(
    (one) => !inTheWay.includes(one) && (publishes(service, one) || markedAs(world.cluster, one) === "owned"),
  );
  const changes: Change[] = [
    ...inTheWay.map((one) => change("detach", one, markDue(request, world, one))),
    ...hold(request, world, chosen),
    ...retiring(inTheWay).filter(({ kind }) => kind === "delete"),
    ...retiring(former),
  ];
  return { changes, target: { kind: "use", floatingIP: chosen }, obstacle, warnings };
}

/** A guest takes what is on the port. It only puts back what came off, since the owner may have left. */
function planForGuest(
  request: AddressRequest,
  world: World,
  attached: readonly FloatingIP[],
  detached: readonly FloatingIP[],
): AddressPlan {
  const { service, vip } = request;
  const ownerIsInternal = world.others.some((other) => publishedBy(other).includes(vip.address));
  const candidates = attached.length > 0 || ownerIsInternal ? attached : detached;
  const chosen = candidates.find((one) => publishes(service, one)) ?? attached[0];
  if (!chosen) return { changes: [], target: { kind: "none" }, warnings: [] };
  const message = "the Service shares a load balancer, whose owner chooses the address; remove the field";
  const differs = service.requestedAddress !== undefined && !asksFor(service, chosen);
  return {
    changes: hold(request, world, chosen),
    target: { kind: "use", floatingIP: chosen },
    obstacle: differs ? { missing: false, message } : undefined,
    warnings: [],
  };
}

/** What goes with the load balancer. */
export function planRelease(request: ReleaseRequest, world: World): readonly Change[] {
  const { service, vipPortID } = request;
  const attached = world.floatingIPs.filter(({ port_id }) => port_id === vipPortID);
  return [...attached, ...detachedOf(service, world)]
    .filter((one) => claims(service, one) || ownershipOf(world.cluster, request, one) !== "borrowed")
    .flatMap((one) => retire(request, world, one, claims));
}

/** The floating IP that a moving Service takes along, and the mark that makes it the next back end's to own. */
export function planHandover(request: ReleaseRequest, world: World) {
  const { service, vipPortID } = request;
  const attached = world.floatingIPs.filter(({ port_id }) => port_id === vipPortID);
  const floatingIP = [...attached, ...detachedOf(service, world)].find((one) => publishes(service, one)) ?? attached[0];
  return { floatingIP, changes: floatingIP ? marking(request, world, floatingIP) : [] };
}

/** This cluster's detached floating IPs that no Service publishes or asks for. */
export function planCollection({ cluster, floatingIPs, others }: World): readonly Change[] {
  return floatingIPs
    .filter((one) => isFree(one) && markedAs(cluster, one) === "owned" && !others.some((other) => claims(other, one)))
    .map((floatingIP) => ({ kind: "delete", floatingIP }));
}

/** The Service's floating IPs that are on no port: those it publishes, and those allocated for it. */
function detachedOf(service: LoadBalancedService, world: World): FloatingIP[] {
  const { cluster, floatingIPs } = world;
  const own = descriptionFor(cluster, service, "octavia");
  return floatingIPs.filter((one) => {
    if (!isFree(one) || markedAs(cluster, one) === "foreign") return false;
    return publishes(service, one) || (one.description === own && !world.others.some((other) => claims(other, one)));
  });
}

function requested(
  service: LoadBalancedService,
  world: World,
  attached: readonly FloatingIP[],
): { readonly asked?: FloatingIP; readonly obstacle?: AddressPlan["obstacle"] } {
  if (service.requestedAddress === undefined) return {};
  const { cluster, floatingIPs, others } = world;
  const blocked = (message: string, missing = false) => ({ obstacle: { missing, message } });
  const asked = [...attached, ...floatingIPs].find((one) => asksFor(service, one));
  if (!asked) return blocked("the project has no such floating IP; allocate it, or name another", true);
  if (attached.includes(asked)) return { asked };
  if (!isFree(asked)) return blocked(`it is attached to the port ${asked.port_id}; detach it, or name another`);
  if (markedAs(cluster, asked) === "foreign") {
    return blocked("it belongs to another cluster or back end; name another, or clear its description");
  }
  const holder = publishes(service, asked) ? undefined : others.find((other) => publishes(other, asked));
  return holder ? blocked(`it is the address of the Service ${holder.key}; name another`) : { asked };
}

function driftWarnings(
  { service, vip }: AddressRequest,
  attached: readonly FloatingIP[],
  chosen: FloatingIP | undefined,
): Notice[] {
  if (chosen && publishes(service, chosen)) {
    const stranger = attached.find((one) => one !== chosen && one.floating_network_id === chosen.floating_network_id);
    if (!stranger) return [];
    const message = `${addressOf(stranger)} had taken the place of ${addressOf(chosen)}, which is back; to change the address, set spec.loadBalancerIP`;
    return [{ reason: "FloatingIPRestored", message }];
  }
  const lost = publishedBy(service).find((address) => address !== vip.address && !address.includes(":"));
  if (lost === undefined) return [];
  return [
    { reason: "FloatingIPReplaced", message: `${lost} was deleted or given to something else, so the address changes` },
  ];
}

/** Puts it on the port, with the mark that it is due. */
function hold(tenancy: Tenancy, world: World, floatingIP: FloatingIP): Change[] {
  if (!isFree(floatingIP)) return marking(tenancy, world, floatingIP);
  const { service, keep } = tenancy;
  const { cluster } = world;
  if (publishes(service, floatingIP)) return [change("attach", floatingIP, markDue(tenancy, world, floatingIP))];
  if (markedAs(cluster, floatingIP) === "owned") {
    return [change("attach", floatingIP, descriptionFor(cluster, service, keep ? "kept" : "octavia"))];
  }
  // It outlived an earlier Service of this name, so it was kept. Once attached, it would pass for this one's.
  const kept = isOCCMsFor(floatingIP, service) ? redescribed(cluster, service, floatingIP, "kept") : undefined;
  return [change("attach", floatingIP, kept)];
}

/** Deletes it if it is berth's to delete and no other Service `wants` it, and otherwise lets go of it. */
function retire(tenancy: Tenancy, world: World, floatingIP: FloatingIP, wants: typeof claims): Change[] {
  const isOurs = ["owned", "inherited"].includes(ownershipOf(world.cluster, tenancy, floatingIP));
  const isWanted = tenancy.keep || world.others.some((other) => wants(other, floatingIP));
  if (isOurs && !isWanted) return [{ kind: "delete", floatingIP }];
  if (isFree(floatingIP)) return marking(tenancy, world, floatingIP);
  return [change("detach", floatingIP, markDue(tenancy, world, floatingIP))];
}

function marking(tenancy: Tenancy, world: World, floatingIP: FloatingIP): Change[] {
  const description = markDue(tenancy, world, floatingIP);
  return description === undefined ? [] : [change("mark", floatingIP, description)];
}

function markDue(tenancy: Tenancy, { cluster }: World, floatingIP: FloatingIP): string | undefined {
  const { service, keep } = tenancy;
  const ownership = ownershipOf(cluster, tenancy, floatingIP);
  const isDue = ownership === "inherited" || (ownership === "owned" && keep);
  return isDue ? redescribed(cluster, service, floatingIP, keep ? "kept" : "octavia") : undefined;
}

function change(kind: "mark" | "attach" | "detach", floatingIP: FloatingIP, description: string | undefined): Change {
  return { kind, floatingIP, ...(description !== undefined && { description }) };
}
