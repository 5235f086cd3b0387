import type {
  Instance,
  InstanceDetails,
  Instances,
  Inventory,
  Lookup,
  NodeAddress,
  NodeIdentity,
} from "../../../cloudprovider/instances.ts";
import type { OpenStackConfig } from "../../../config/config.ts";
import type { Port } from "../../../openstack/neutron.ts";
import type { Server } from "../../../openstack/nova.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import type { Clock } from "../../../runtime/clock.ts";
import { translating } from "../errors.ts";
import { isInterfacePort } from "../interfaces/marks.ts";
import { withoutInterfaces } from "../interfaces/node-addresses.ts";
import { formatProviderID, targetOf } from "../provider-id.ts";
import { type AddressSources, nodeAddresses } from "./addresses.ts";
import { entriesOf } from "./entries.ts";
import { sanitizedLabel, validLabel } from "./labels.ts";
import { Machines } from "./machines.ts";
import { Names } from "./names.ts";

type Settings = Pick<OpenStackConfig, "networking" | "regionalProviderID"> & {
  readonly auth: Pick<OpenStackConfig["auth"], "region">;
  /** The client must then be one that keeps tags and metadata. */
  readonly offersEntries?: boolean;
  readonly interfaces?: { readonly inUse: boolean };
};

/** Nodes as Nova servers. */
export class OpenStackInstances implements Instances {
  readonly offersEntries: boolean;
  readonly #settings: Settings;
  readonly #machines: Machines;
  readonly #flavors: Names;
  readonly #networks: Names;

  constructor(cloud: OpenStack, settings: Settings, clock: Clock) {
    this.offersEntries = settings.offersEntries ?? false;
    this.#settings = settings;
    this.#machines = new Machines(cloud, clock);
    this.#flavors = new Names(clock, (id, signal) => cloud.nova.getFlavor(id, signal));
    this.#networks = new Names(clock, (id, signal) => cloud.neutron.networks.get(id, signal));
  }

  async describe(
    node: NodeIdentity,
    { maxAgeMs, known }: { readonly maxAgeMs: number; readonly known?: readonly NodeAddress[] },
    signal: AbortSignal,
  ): Promise<Lookup<InstanceDetails>> {
    const { auth, networking, interfaces } = this.#settings;
    const target = targetOf(node, auth.region);
    if ("reason" in target) return target;
    const { servers, ports, subports } = await translating(this.#machines.find(target, maxAgeMs, signal));
    const [server] = servers;
    if (!server) return { kind: "missing" };
    const lookup = this.#identify(servers);
    if (lookup.kind !== "found") return lookup;
    const [instanceType, trunked] = await translating(
      Promise.all([this.#instanceType(server, signal), this.#trunked(subports, signal)]),
    );
    const sources = withoutInterfaces(server, ports, { known, inUse: interfaces?.inUse ?? false });
    const instance = {
      ...lookup.instance,
      addresses: nodeAddresses({ ...sources, trunked }, networking, known),
      instanceType,
      zone: sanitizedLabel(server["OS-EXT-AZ:availability_zone"]),
      region: sanitizedLabel(auth.region),
    };
    return { kind: "found", instance };
  }

  async probe(node: NodeIdentity, signal: AbortSignal): Promise<Lookup<Instance>> {
    const target = targetOf(node, this.#settings.auth.region);
    return "reason" in target ? target : this.#identify(await translating(this.#machines.servers(target, signal)));
  }

  knownStatus(node: NodeIdentity, maxAgeMs: number): string | undefined {
    const target = targetOf(node, this.#settings.auth.region);
    const [server, another] = "reason" in target ? [] : this.#machines.lastSeen(target, maxAgeMs);
    return another ? undefined : server?.status;
  }

  async inventory(maxAgeMs: number, signal: AbortSignal): Promise<Inventory> {
    const index = await translating(this.#machines.index(maxAgeMs, signal));
    return {
      find: (node) => {
        const target = targetOf(node, this.#settings.auth.region);
        return "reason" in target ? target : this.#identify(index(target));
      },
    };
  }

  #identify(servers: readonly Server[]): Lookup<Instance> {
    const [server, another] = servers;
    if (!server) return { kind: "missing" };
    if (another) {
      const ids = servers.map(({ id }) => id).sort();
      const fix = "rename all but one, or start the kubelet with --provider-id=openstack:///<server ID>";
      return { kind: "unclear", reason: `the servers ${ids.join(", ")} are all named ${server.name}; ${fix}` };
    }
    const { regionalProviderID, auth } = this.#settings;
    const providerID = formatProviderID(server.id, regionalProviderID ? auth.region : undefined);
    const entries = this.offersEntries ? entriesOf(server) : undefined;
    return { kind: "found", instance: { providerID, shutDown: server.status === "SHUTOFF", entries } };
  }

  /** The flavor's name, or its ID if the name is hidden or is no valid label. Names are never rewritten. */
  async #instanceType({ flavor }: Server, signal: AbortSignal): Promise<string | undefined> {
    const embedded = validLabel(flavor.original_name);
    if (embedded || !flavor.id) return embedded;
    return validLabel(await this.#flavors.of(flavor.id, signal)) ?? validLabel(flavor.id);
  }

  async #trunked(subports: readonly Port[], signal: AbortSignal): Promise<AddressSources["trunked"]> {
    const found = [];
    for (const { network_id, fixed_ips } of subports.filter((port) => !isInterfacePort(port))) {
      const network = await this.#networks.of(network_id, signal);
      if (network !== undefined) found.push(...fixed_ips.map(({ ip_address }) => ({ network, address: ip_address })));
    }
    return found;
  }
}
