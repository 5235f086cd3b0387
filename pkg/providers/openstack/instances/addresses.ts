import ipaddr from "ipaddr.js";
import type { NodeAddress } from "../../../cloudprovider/instances.ts";
import type { NetworkingConfig } from "../../../config/config.ts";
import { canonicalAddress, familyOf } from "../../../net/address.ts";
import type { Port } from "../../../openstack/neutron.ts";
import type { Server } from "../../../openstack/nova.ts";

export interface AddressSources {
  readonly server: Pick<Server, "accessIPv4" | "accessIPv6" | "addresses" | "metadata">;
  readonly ports: readonly Pick<Port, "id" | "status" | "created_at" | "fixed_ips">[];
  /** The fixed IPs of trunk subports, which Nova does not know of. */
  readonly trunked: readonly { readonly network: string; readonly address: string }[];
}

const compareText = (a: string, b: string): number => Buffer.compare(Buffer.from(a), Buffer.from(b));

/**
 * A Node's addresses. The first InternalIP is the one the cluster uses, and nothing in the cloud says which that is, so
 * those that the Node already shows (`known`) keep their order and new ones follow. `address-sort-order` overrides that.
 */
export function nodeAddresses(
  sources: AddressSources,
  config: NetworkingConfig,
  known: readonly NodeAddress[] = [],
): NodeAddress[] {
  const rank = ({ type, address }: NodeAddress): number => {
    const index = known.findIndex((other) => other.type === type && other.address === address);
    return index < 0 ? known.length : index;
  };
  const steady = collect(sources, config).sort((a, b) => rank(a) - rank(b));
  return inSortOrder(steady, config.addressSortOrder);
}

function collect(sources: AddressSources, config: NetworkingConfig): NodeAddress[] {
  const { server, ports } = sources;
  let found: NodeAddress[] = [];
  const add = (type: NodeAddress["type"], text: string): void => {
    const address = canonicalAddress(text);
    if (address === undefined || (config.ipv6SupportDisabled && familyOf(address) === "IPv6")) return;
    if (!found.some((other) => other.type === type && other.address === address)) found.push({ type, address });
  };
  const remove = (text: string): void => {
    found = found.filter(({ address }) => address !== canonicalAddress(text));
  };

  // Neutron lists ports in no fixed order. The oldest is most likely the one that the server booted with.
  const active = ports
    .filter(({ status }) => status === "ACTIVE")
    .sort((a, b) => compareText(a.created_at, b.created_at) || compareText(a.id, b.id));
  for (const { ip_address } of active.flatMap((port) => port.fixed_ips)) add("InternalIP", ip_address);
  add("ExternalIP", server.accessIPv4);
  add("ExternalIP", server.accessIPv6);
  if (server.metadata.hostname) found.push({ type: "Hostname", address: server.metadata.hostname });

  const { publicNetworkNames, internalNetworkNames } = config;
  for (const { network, address, floating } of byNetwork(sources)) {
    if (floating) {
      add("ExternalIP", address);
    } else if (publicNetworkNames.includes(network)) {
      remove(address);
      add("ExternalIP", address);
    } else if (internalNetworkNames.length === 0 || internalNetworkNames.includes(network)) {
      add("InternalIP", address);
    } else {
      remove(address);
    }
  }
  return found;
}

function byNetwork({ server, trunked }: AddressSources) {
  const fromNova = Object.entries(server.addresses).flatMap(([network, entries]) =>
    entries.map((entry) => ({ network, address: entry.addr, floating: entry["OS-EXT-IPS:type"] === "floating" })),
  );
  const fromTrunks = trunked
    .map((entry) => ({ ...entry, floating: false }))
    .sort((a, b) => compareText(a.address, b.address));
  return [...fromNova, ...fromTrunks].sort((a, b) => compareText(a.network, b.network));
}

/** Addresses within the CIDRs come first, by the first CIDR that holds them and then ascending. */
function inSortOrder(addresses: readonly NodeAddress[], cidrs: readonly string[]): NodeAddress[] {
  const ranges = cidrs.map((cidr) => ipaddr.parseCIDR(cidr));
  const keyed = addresses.map((entry) => {
    const ip = entry.type === "Hostname" ? undefined : ipaddr.parse(entry.address);
    const group = ranges.findIndex((range) => ip?.kind() === range[0].kind() && ip.match(range));
    return ip && group >= 0 ? { entry, group, bytes: ip.toByteArray() } : { entry, group: ranges.length, bytes: [] };
  });
  return keyed
    .sort((a, b) => a.group - b.group || Buffer.compare(Buffer.from(a.bytes), Buffer.from(b.bytes)))
    .map(({ entry }) => entry);
}
