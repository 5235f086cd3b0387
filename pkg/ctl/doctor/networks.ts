import { RefusedError } from "../../cloudprovider/errors.ts";
import type { GatewayConfig, Placement } from "../../config/config.ts";
import { familyOf } from "../../net/address.ts";
import { placesFor } from "../../providers/openstack/octavia/floating/allocator.ts";
import type { FloatingSource } from "../../providers/openstack/octavia/floating/request.ts";
import { nameSelector, tagSelector } from "../../providers/openstack/octavia/model/subnets.ts";
import { fail, type Outcome, pass, warn, worded } from "./check.ts";
import { octaviaFloats, type Site, weightOf } from "./site.ts";

type Judge = (signal: AbortSignal) => Promise<Outcome>;
/** A setting, and its check if it is set. */
type Row = readonly [subject: string, judge: Judge | undefined];

const when = (
  id: string | undefined,
  judge: (id: string, signal: AbortSignal) => Promise<Outcome>,
): Judge | undefined => (id ? (signal) => judge(id, signal) : undefined);

const absent = (kind: string, id: string): Outcome =>
  fail(
    `the project sees no ${kind} ${id}`,
    `give an ID from openstack ${kind} list, or use the credentials of its project`,
  );

const named = ({ id, name }: { readonly id: string; readonly name: string }): string => name || id;

/** Every network, subnet, router and port that the settings name. */
export async function checkNetworks(site: Site): Promise<void> {
  const { checks, uses, openstack } = site;
  const sections = [
    ["[LoadBalancer]", openstack.loadBalancer] as const,
    ...Array.from(openstack.classes, ([name, one]) => [`[LoadBalancerClass "${name}"]`, one] as const),
  ];
  const run = (rows: readonly Row[], service: "neutron" | "octavia") =>
    rows.flatMap(([subject, judge]) => (judge ? checks.run("networks", subject, judge, weightOf(site, service)) : []));
  await Promise.all([
    ...run(uses.gateway ? gatewayRows(site, uses.gateway) : [], "neutron"),
    ...run(uses.octavia ? sections.flatMap(([section, one]) => placementRows(site, section, one)) : [], "octavia"),
    ...run(uses.nodes ? nameRows(site) : [], "neutron"),
    ...run(
      [["[Route] router-id", when(uses.routerID, (id, signal) => editable(site, "router", id, signal))]],
      "neutron",
    ),
  ]);
}

function gatewayRows(
  site: Site,
  { subnetID, ipv6SubnetID, floatingIPs, floatingNetworkID, agents }: GatewayConfig,
): Row[] {
  return [
    ["gateway subnet", when(subnetID, (id, signal) => subnet(site, id, { family: "IPv4" }, signal))],
    ["gateway IPv6 subnet", when(ipv6SubnetID, (id, signal) => subnet(site, id, { family: "IPv6" }, signal))],
    [
      "gateway floating network",
      when(floatingIPs ? floatingNetworkID : "", (id, signal) => external(site, id, signal)),
    ],
    ...agents.map(
      ({ url, portID }): Row => [`port of ${url}`, when(portID, (id, signal) => editable(site, "port", id, signal))],
    ),
  ];
}

function placementRows(site: Site, section: string, placement: Placement): Row[] {
  const { subnetID, networkID, memberSubnetID } = placement;
  const base = site.openstack.loadBalancer;
  const source = { networkID: placement.floatingNetworkID ?? base.floatingNetworkID, subnet: choiceOf(placement) };
  const floats =
    octaviaFloats(site) && (placement === base || placement.floatingNetworkID !== undefined || source.subnet);
  const network = async (id: string, signal: AbortSignal) => {
    const found = await site.cloud.neutron.networks.get(id, signal);
    return found ? pass(named(found)) : absent("network", id);
  };
  return [
    [`${section} subnet-id`, when(subnetID, (id, signal) => subnet(site, id, { networkID }, signal))],
    [`${section} network-id`, when(networkID, network)],
    [`${section} member-subnet-id`, when(memberSubnetID, (id, signal) => subnet(site, id, {}, signal))],
    [`${section} floating IPs`, floats ? (signal) => floating(site, source, signal) : undefined],
  ];
}

function choiceOf({ floatingSubnetID: id, floatingSubnet, floatingSubnetTags }: Placement): FloatingSource["subnet"] {
  if (id !== undefined) return { kind: "id", id };
  const [name, tags] = [nameSelector.read(floatingSubnet ?? ""), tagSelector.read(floatingSubnetTags ?? "")];
  return name || tags ? { kind: "match", name, tags } : undefined;
}

function nameRows({ cloud, openstack: { networking } }: Site): Row[] {
  const exist = (names: readonly string[], isVital: boolean): Judge | undefined =>
    when(names[0], async (_, signal) => {
      const found = await cloud.neutron.networks.list({ name: names }, signal);
      const missing = names.filter((name) => !found.some((one) => one.name === name));
      if (missing.length === 0) return pass(names.join(", "));
      const detail = `the project sees no network named ${missing.join(" or ")}`;
      const fix = "give a name from openstack network list";
      return isVital && found.length === 0 ? fail(`${detail}, so Nodes get no InternalIP`, fix) : warn(detail, fix);
    });
  return [
    ["internal-network-name", exist(networking.internalNetworkNames, true)],
    ["public-network-name", exist(networking.publicNetworkNames, false)],
  ];
}

async function subnet(
  { cloud }: Site,
  id: string,
  { family, networkID }: { readonly family?: string; readonly networkID?: string | undefined },
  signal: AbortSignal,
): Promise<Outcome> {
  const found = await cloud.neutron.subnets.get(id, signal);
  if (!found) return absent("subnet", id);
  const shown = `${named(found)} (${found.cidr})`;
  if (family && familyOf(found.cidr) !== family) return fail(`${shown} is not ${family}`, `name an ${family} subnet`);
  if (networkID && found.network_id !== networkID)
    return fail(`${shown} is not on the network ${networkID}`, "remove network-id, or name one of its subnets");
  return pass(shown);
}

async function external({ cloud }: Site, id: string, signal: AbortSignal): Promise<Outcome> {
  const found = await cloud.neutron.networks.get(id, signal);
  if (found?.["router:external"]) return pass(`${named(found)} is external`);
  const detail = found ? `${named(found)} is not external` : `the project sees no network ${id}`;
  return fail(detail, "give an ID from openstack network list --external");
}

async function floating(site: Site, source: FloatingSource, signal: AbortSignal): Promise<Outcome> {
  const { neutron } = site.cloud;
  const chosen = source.networkID === undefined ? undefined : await external(site, source.networkID, signal);
  if (chosen && (chosen.result !== "pass" || !source.subnet)) return chosen;
  const all = await neutron.networks.list({ "router:external": true }, signal);
  const networks = all.filter(({ id }) => id === (source.networkID ?? id));
  const network_id = networks.map(({ id }) => id);
  const subnets = networks.length > 0 ? await neutron.subnets.list({ network_id }, signal) : [];
  try {
    const places = placesFor(source, { networks, subnets });
    const from = networks.filter(({ id }) => places.some((place) => place.floating_network_id === id));
    if (from.length > 0) return pass(`from ${from.map(named).join(", ")}`);
    return warn("the cloud has no external network, so Services get no public address", "set internal-lb=true");
  } catch (error) {
    if (error instanceof RefusedError) return worded("fail", error.message, "correct the floating subnet");
    throw error;
  }
}

/** berth writes to these, which Neutron lets only their own project do. */
async function editable(site: Site, kind: "port" | "router", id: string, signal: AbortSignal): Promise<Outcome> {
  const found = await site.cloud.neutron[`${kind}s`].get(id, signal);
  if (!found) return absent(kind, id);
  if (found.project_id === site.projectID) return pass(named(found));
  const detail = `${named(found)} is of the project ${found.project_id}, so berth may be unable to edit it`;
  return warn(detail, "use that project's credentials, unless the cloud user is an administrator");
}
