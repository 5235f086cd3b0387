import type { FloatingIP, Port, SecurityGroup } from "../../../openstack/neutron.ts";
import type { Listener } from "../../../openstack/octavia-shapes.ts";
import { groupBy } from "../../../runtime/group-by.ts";
import { claimOn } from "../interfaces/marks.ts";
import { HOST_IP_TAG } from "../interfaces/pool-addresses.ts";
import { holderOf } from "../interfaces/views.ts";
import { type Balancer, isPending } from "../octavia/balancers.ts";
import { groupName, leftovers } from "../octavia/security-groups/ownership.ts";
import { tenantsOf } from "../octavia/tenancy.ts";
import { type Census, Claims } from "./claims.ts";
import type { Inventory } from "./inventory.ts";
import {
  balancerOrigin,
  floatingOrigin,
  gatewayOrigin,
  groupOrigin,
  isKept,
  isShared,
  listenerOrigin,
  type Origin,
} from "./makers.ts";

/** A resource as it was listed, with what its deletion depends on. */
export type Remains =
  | { readonly kind: "LoadBalancer"; readonly resource: Balancer; readonly floatingIPs: readonly FloatingIP[] }
  | { readonly kind: "Listener"; readonly resource: Listener }
  | {
      readonly kind: "GatewayPort" | "InterfacePort" | "PoolPort";
      readonly resource: Port;
      readonly floatingIPs: readonly FloatingIP[];
    }
  /** `holder` is the ID of the unclaimed load balancer or port that it is on. */
  | { readonly kind: "FloatingIP"; readonly resource: FloatingIP; readonly holder: string | undefined }
  | { readonly kind: "SecurityGroup"; readonly resource: SecurityGroup; readonly bearers: readonly Port[] };

export type Unclaimed = Remains &
  Origin & {
    readonly address: string | undefined;
    readonly purpose: string;
    /** A sign that it is in use after all, or soon will be. */
    readonly obstacle: string | undefined;
  };

interface Scene {
  readonly inventory: Inventory;
  readonly census: Census;
  readonly claims: Claims;
  floatingOn(portID: string): readonly FloatingIP[];
}

const purposeOf = ({ services }: Origin): string => services.join(", ") || "a Service";

/** The marked resources that nothing in the cluster leads to. A floating IP comes after what it is on. */
export function findUnclaimed(inventory: Inventory, census: Census): Unclaimed[] {
  const byPort = groupBy(inventory.floatingIPs, ({ port_id }) => port_id);
  const floatingOn = (portID: string) => byPort.get(portID) ?? [];
  const scene = { inventory, census, claims: new Claims(census), floatingOn };
  const holders = [...inOctavia(scene), ...gatewayPorts(scene), ...interfacePorts(scene)];
  return [...holders, ...floatingIPs(scene, holders), ...groups(scene)];
}

const isNamed = ({ claims }: Scene, { id, floating_ip_address }: FloatingIP) => claims.names(id, floating_ip_address);

/** Deleting what a floating IP is on would detach it. */
function strangerAmong({ census: { cluster } }: Scene, attached: readonly FloatingIP[], holder: Origin) {
  const stranger = attached.find((one) => {
    const maker = floatingOrigin(cluster, one, holder)?.maker;
    return maker !== "berth" && maker !== holder.maker && !isKept(cluster, one);
  });
  return stranger && `it holds ${stranger.floating_ip_address}, which lacks the same mark; detach that first`;
}

function attachment(port: Port): string | undefined {
  const holder = holderOf(port);
  return holder && `it is attached to ${holder.id}; detach it first`;
}

/** The gateways' marks name no Service, and one that has lost its record and its status names no address. */
function awaitedBy({ claims }: Scene): string | undefined {
  const service = claims.awaiting.find(({ backend, movingFrom }) => backend !== "octavia" || movingFrom);
  return service && `it may be meant for the Service ${service.key}, which is waiting for its address`;
}

function inOctavia(scene: Scene): Unclaimed[] {
  const { inventory, census, claims } = scene;
  const listenersOf = groupBy(inventory.listeners, ({ loadbalancers }) => loadbalancers[0]?.id);
  return inventory.balancers.flatMap((resource): Unclaimed[] => {
    const origin = balancerOrigin(census.cluster, resource);
    const [listeners, floatingIPs] = [listenersOf.get(resource.id) ?? [], scene.floatingOn(resource.vip_port_id)];
    const address = floatingIPs[0]?.floating_ip_address ?? resource.vip_address;
    if (!origin || claims.needs(resource, listeners) || floatingIPs.some((one) => isNamed(scene, one))) {
      return listeners.flatMap((listener) => strayListener(scene, listener, resource, address));
    }
    const obstacle =
      (isShared(census.cluster, resource, listeners) ? "another cluster or a person shares it" : undefined) ??
      (isPending(resource) ? `it is ${resource.provisioning_status}` : undefined) ??
      strangerAmong(scene, floatingIPs, origin);
    return [{ kind: "LoadBalancer", resource, floatingIPs, ...origin, address, purpose: purposeOf(origin), obstacle }];
  });
}

/** What a vanished Service left on a load balancer that stays. */
function strayListener({ census, claims }: Scene, resource: Listener, balancer: Balancer, vip: string): Unclaimed[] {
  const origin = listenerOrigin(census.cluster, resource, balancer);
  if (!origin || claims.hasTenant(tenantsOf(resource)) || claims.names(resource.id)) return [];
  const address = `${vip.includes(":") ? `[${vip}]` : vip}:${resource.protocol_port}`;
  return [{ kind: "Listener", resource, ...origin, address, purpose: purposeOf(origin), obstacle: undefined }];
}

const isPortNamed = (scene: Scene, port: Port): boolean =>
  scene.claims.namesPort(port) || scene.floatingOn(port.id).some((one) => isNamed(scene, one));

function gatewayPorts(scene: Scene): Unclaimed[] {
  return scene.inventory.ports.flatMap((resource): Unclaimed[] => {
    const origin = gatewayOrigin(scene.census.cluster, resource);
    if (!origin || isPortNamed(scene, resource)) return [];
    const floatingIPs = scene.floatingOn(resource.id);
    const obstacle = attachment(resource) ?? strangerAmong(scene, floatingIPs, origin) ?? awaitedBy(scene);
    const address = resource.fixed_ips[0]?.ip_address;
    return [{ kind: "GatewayPort", resource, floatingIPs, ...origin, address, purpose: "the gateways", obstacle }];
  });
}

/** A port whose server has a Node or a set is the interface controller's, even while no slot names it. */
function interfacePorts(scene: Scene): Unclaimed[] {
  const { cluster, serverIDs, retainedSlots } = scene.census;
  const origin: Origin = { maker: "berth", services: [] };
  const unknown = retainedSlots ? undefined : "berth's CRDs are not installed, so what wants it cannot be seen";
  return scene.inventory.ports.flatMap((resource): Unclaimed[] => {
    const claim = claimOn(cluster, resource);
    if (claim.kind !== "own" || serverIDs.has(claim.serverID) || retainedSlots?.has(claim.slot)) return [];
    if (isPortNamed(scene, resource)) return [];
    const floatingIPs = scene.floatingOn(resource.id);
    const kind = resource.tags.some((tag) => tag.startsWith(HOST_IP_TAG)) ? "PoolPort" : "InterfacePort";
    const obstacle = attachment(resource) ?? strangerAmong(scene, floatingIPs, origin) ?? unknown;
    const [address, purpose] = [resource.fixed_ips[0]?.ip_address, `${claim.slot} on server ${claim.serverID}`];
    return [{ kind, resource, floatingIPs, ...origin, address, purpose, obstacle }];
  });
}

/** One that is attached to anything but an unclaimed resource is in use, whoever put it there. */
function floatingIPs(scene: Scene, holders: readonly Unclaimed[]): Unclaimed[] {
  const { inventory, census, claims } = scene;
  const homes = new Map(holders.flatMap((one) => ("floatingIPs" in one ? one.floatingIPs : []).map((ip) => [ip, one])));
  return inventory.floatingIPs.flatMap((resource): Unclaimed[] => {
    const home = homes.get(resource);
    const origin = floatingOrigin(census.cluster, resource, home);
    if (!origin || (resource.port_id !== null && !home) || isNamed(scene, resource)) return [];
    // It is allocated while the load balancer is being built.
    if (!home && claims.awaiting.some(({ key }) => origin.services.includes(key))) return [];
    const { services } = home ?? origin;
    const purpose = home?.purpose ?? (gatewayOrigin(census.cluster, resource) ? "the gateways" : purposeOf(origin));
    const obstacle = home || services.length > 0 ? undefined : awaitedBy(scene);
    const [address, holder] = [resource.floating_ip_address, home?.resource.id];
    return [{ kind: "FloatingIP", resource, holder, maker: origin.maker, services, address, purpose, obstacle }];
  });
}

function groups({ inventory, census, claims }: Scene): Unclaimed[] {
  const left = new Set(leftovers(census.cluster, claims.onOctavia, inventory.groups));
  const wanted = new Set(claims.onOctavia.map(groupName));
  return inventory.groups.flatMap((resource): Unclaimed[] => {
    const origin = groupOrigin(census.cluster, resource);
    if (!origin || (origin.maker === "berth" ? !left.has(resource) : wanted.has(resource.name))) return [];
    if (claims.names(resource.id)) return [];
    const bearers = inventory.ports.filter(({ security_groups }) => security_groups.includes(resource.id));
    const stranger = bearers.find(({ device_id }) => !census.serverIDs.has(device_id));
    const obstacle = stranger && `it is on the port ${stranger.id}, which is no Node's; take it off first`;
    const purpose = purposeOf(origin);
    return [{ kind: "SecurityGroup", resource, bearers, ...origin, address: undefined, purpose, obstacle }];
  });
}
