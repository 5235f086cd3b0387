import { RefusedError } from "../../../cloudprovider/errors.ts";
import type {
  InterfacePort,
  InterfaceRequest,
  Interfaces,
  PlacementRequest,
  PortFiltering,
  PortListing,
  PortPlacement,
} from "../../../cloudprovider/interfaces.ts";
import type { Cluster, ProviderContext } from "../../../cloudprovider/provider.ts";
import type { OpenStackConfig } from "../../../config/config.ts";
import type { Port } from "../../../openstack/neutron.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";
import { translating } from "../errors.ts";
import { formatProviderID, targetOf } from "../provider-id.ts";
import { claimOn, descriptionFor, markFor } from "./marks.ts";
import { filteringFields, OwnPorts, refusing } from "./own-ports.ts";
import { hasPortSecurity, Placements } from "./placements.ts";
import { holderOf, PortViews } from "./views.ts";

type Settings = Pick<OpenStackConfig, "regionalProviderID"> & {
  readonly auth: Pick<OpenStackConfig["auth"], "region">;
};

/** A port is listed under the server that holds it, and under the one that it was made for. */
function byServer(ports: readonly InterfacePort[]): ReadonlyMap<string | undefined, readonly InterfacePort[]> {
  const groups = new Map<string, InterfacePort[]>();
  for (const port of ports) {
    for (const server of new Set([port.attachedTo, port.mark.kind === "own" ? port.mark.providerID : undefined])) {
      if (server !== undefined) groups.set(server, [...(groups.get(server) ?? []), port]);
    }
  }
  return groups;
}

/** Secondary interfaces as Neutron ports that Nova attaches. */
export class NeutronInterfaces implements Interfaces {
  readonly #cloud: OpenStack;
  readonly #settings: Settings;
  readonly #cluster: Cluster;
  readonly #placements: Placements;
  readonly #views: PortViews;
  readonly #own: OwnPorts;
  readonly #listing: Snapshot<PortListing>;
  /** Neutron cannot match the start of a name, so those who ask about different servers share one list. */
  readonly #marked: Snapshot<readonly Port[]>;
  #inUse = false;

  constructor(cloud: OpenStack, settings: Settings, context: Pick<ProviderContext, "cluster" | "clock">) {
    const { cluster, clock } = context;
    this.#cloud = cloud;
    this.#settings = settings;
    this.#cluster = cluster;
    this.#placements = new Placements(cloud, clock);
    this.#views = new PortViews(cloud.neutron, context, (serverID) => this.#providerID(serverID));
    this.#own = new OwnPorts(cloud, context);
    this.#listing = new Snapshot(clock, (signal) => this.#listAll(signal));
    this.#marked = new Snapshot(clock, async (signal) => {
      const project_id = await cloud.projectID(signal);
      return cloud.neutron.ports.list({ project_id, description: descriptionFor(cluster) }, signal);
    });
  }

  /** The controller lists before it does anything else, and only in a cluster that has its CRDs. */
  get inUse(): boolean {
    return this.#inUse;
  }

  canonical(providerID: string): string | undefined {
    const target = targetOf({ name: "", providerID }, this.#settings.auth.region);
    return target.kind === "id" ? this.#providerID(target.id) : undefined;
  }

  resolve(request: PlacementRequest, signal: AbortSignal): Promise<PortPlacement> {
    return translating(this.#placements.resolve(request, signal));
  }

  list(signal: AbortSignal): Promise<PortListing> {
    this.#inUse = true;
    return translating(this.#listing.get(0, signal));
  }

  async portsOf(providerID: string, signal: AbortSignal): Promise<readonly InterfacePort[]> {
    const serverID = this.#serverID(providerID);
    const [marked, attached] = await translating(
      Promise.all([this.#marked.get(0, signal), this.#cloud.neutron.ports.list({ device_id: serverID }, signal)]),
    );
    const made = marked.filter((port) => {
      const claim = claimOn(this.#cluster, port);
      return claim.kind === "own" && claim.serverID === serverID;
    });
    const ports = new Map([...made, ...attached].map((port) => [port.id, port]));
    return translating(this.#views.many([...ports.values()], "new", signal));
  }

  async get(portID: string, signal: AbortSignal): Promise<InterfacePort | undefined> {
    const port = await translating(this.#cloud.neutron.ports.get(portID, signal));
    return port && this.#view(port, signal);
  }

  async isGone(providerID: string, signal: AbortSignal): Promise<boolean> {
    return translating(this.#own.isGone(this.#serverID(providerID), signal));
  }

  async create(request: InterfaceRequest, signal: AbortSignal): Promise<InterfacePort> {
    const { providerID, slot, networkID, subnetID, addressCount = 1, vnicType } = request;
    const mark = markFor(this.#cluster, this.#serverID(providerID), slot);
    const network = await translating(this.#placements.network(networkID, signal));
    const body = {
      ...mark,
      network_id: networkID,
      ...(subnetID !== undefined && {
        fixed_ips: Array.from({ length: addressCount }, () => ({ subnet_id: subnetID })),
      }),
      // Some clouds forbid members the field, whatever its value.
      ...(vnicType !== "normal" && { "binding:vnic_type": vnicType }),
      ...filteringFields(hasPortSecurity(network), request),
    };
    return this.#view(await refusing("PortRefused", this.#cloud.neutron.ports.create(body, signal)), signal);
  }

  async update(portID: string, filtering: PortFiltering, signal: AbortSignal): Promise<InterfacePort> {
    return this.#view(await refusing("PortRefused", this.#own.update(portID, filtering, signal)), signal);
  }

  async attach(portID: string, signal: AbortSignal): Promise<InterfacePort> {
    return this.#view(await refusing("AttachRefused", this.#own.attach(portID, signal)), signal);
  }

  detach(portID: string, signal: AbortSignal): Promise<void> {
    return translating(this.#own.detach(portID, signal));
  }

  delete(portID: string, signal: AbortSignal): Promise<void> {
    return translating(this.#own.delete(portID, signal));
  }

  disown(portID: string, signal: AbortSignal): Promise<void> {
    return translating(this.#own.disown(portID, signal));
  }

  async #listAll(signal: AbortSignal): Promise<PortListing> {
    const { neutron, nova } = this.#cloud;
    const project_id = await this.#cloud.projectID(signal);
    const [all, servers] = await Promise.all([neutron.ports.list({ project_id }, signal), nova.listServers(signal)]);
    const relevant = all.filter((it) => holderOf(it)?.kind === "server" || claimOn(this.#cluster, it).kind === "own");
    const ports = await this.#views.many(relevant, "all", signal);
    const byID = new Map(ports.map((port) => [port.id, port]));
    const groups = byServer(ports);
    const alive = new Set<string | undefined>(
      servers.filter(({ status }) => status !== "DELETED").map(({ id }) => this.#providerID(id)),
    );
    return {
      own: ports.filter(({ mark }) => mark.kind === "own"),
      portsOf: (providerID) => groups.get(this.canonical(providerID)) ?? [],
      get: (portID) => byID.get(portID),
      hasServer: (providerID) => alive.has(this.canonical(providerID)),
    };
  }

  #view(port: Port, signal: AbortSignal): Promise<InterfacePort> {
    return translating(this.#views.one(port, signal));
  }

  #providerID(serverID: string): string {
    const { regionalProviderID, auth } = this.#settings;
    return formatProviderID(serverID, regionalProviderID ? auth.region : undefined);
  }

  #serverID(providerID: string): string {
    const target = targetOf({ name: "", providerID }, this.#settings.auth.region);
    if (target.kind === "id") return target.id;
    throw new RefusedError("InvalidProviderID", "reason" in target ? target.reason : "the providerID is empty");
  }
}
