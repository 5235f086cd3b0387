// How a ch-k8s-lbaas v0.9.0 agent judges and obeys a configuration. It shares no code with pkg/, so that it can disagree.
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

const all = (owner, field: string) => owner?.[field] ?? [];
const isPort = (port) => Number.isInteger(port) && port >= 0 && port <= 65_535;
const isProtocol = (protocol) => protocol === "TCP" || protocol === "UDP";
const isCIDR = (text) => typeof text === "string" && ipaddr.isValidCIDR(text);
const isGiven = (value) => value !== undefined && value !== null;

export const forwardsOf = (config) =>
  all(config, "ingress").flatMap((ingress) => all(ingress, "ports").map((port) => ({ ...port, on: ingress.address })));
const rulesOf = (config) => all(config, "network-policies").flatMap((policy) => all(policy, "allowed-ingresses"));
const cidrsOf = (config) =>
  rulesOf(config).flatMap((rule) => all(rule, "ipblock-filters").flatMap((one) => [one.allow, ...all(one, "block")]));
const failed = (checks: Record<string, boolean>) => Object.keys(checks).filter((name) => !checks[name]);

/** The fields for which the agent answers 400. */
export function invalidFields(config) {
  const forwards = forwardsOf(config);
  const filters = rulesOf(config).flatMap((rule) => all(rule, "port-filters"));
  return failed({
    address: [...all(config, "ingress"), ...all(config, "policy-assignments")].every(({ address }) => isIP(address)),
    protocol: [...forwards, ...filters].every(({ protocol }) => isProtocol(protocol)),
    "inbound-port": forwards.every((one) => isPort(one["inbound-port"] ?? 0)),
    "destination-port": forwards.every((one) => isPort(one["destination-port"] ?? 0)),
    "destination-addresses": forwards.every((one) => one["destination-addresses"]?.every((address) => isIP(address))),
    name: all(config, "network-policies").every(({ name }) => name),
    "ipblock-filters": cidrsOf(config).every(isCIDR),
    port: filters.every(({ port }) => isPort(port ?? 0)),
    "end-port": filters.every(
      ({ port, "end-port": end }) => !isGiven(end) || (isGiven(port) && isPort(end) && end > port),
    ),
    "network-policies": all(config, "policy-assignments").every((one) => all(one, "network-policies").every(Boolean)),
  });
}

/** What passes the field checks and then fails in nftables (500), or silently corrupts the rules. */
export function unloadable(config) {
  const names = all(config, "network-policies").map(({ name }) => name);
  const assignments = all(config, "policy-assignments");
  const addresses = forwardsOf(config).flatMap((one) => [one.on, ...one["destination-addresses"]]);
  return failed({
    "IPv6 in an IPv4 rule": [...addresses, ...cidrsOf(config)].every((text) => !text.includes(":")),
    "an absent policy": assignments.every((one) => all(one, "network-policies").every((name) => names.includes(name))),
    // A dash stands for all of nftables' keywords and the host's chains, none of the usual ones having one.
    "a policy name that is no chain name": names.every((name) => /^[a-z]+-[a-z0-9.-]{1,100}$/i.test(name)),
    "a policy name used twice": new Set(names).size === names.length,
    "an address assigned twice": new Set(assignments.map(({ address }) => address)).size === assignments.length,
  });
}

/** The `address:port` of each backend that a client's connections get through to. */
export function reachable(config, client: string, address: string, port: number, protocol = "TCP"): string[] {
  const forward = forwardsOf(config).find(
    (one) => one.on === address && one["inbound-port"] === port && one.protocol === protocol,
  );
  const target = forward?.["destination-port"];
  const covers = (cidr: string) => ipaddr.parse(client).match(ipaddr.parseCIDR(cidr));
  const anyOrNone = (filters, matches) => filters.length === 0 || filters.some(matches);
  const allows = (rule) =>
    anyOrNone(all(rule, "ipblock-filters"), (one) => covers(one.allow) && !all(one, "block").some(covers)) &&
    anyOrNone(
      all(rule, "port-filters"),
      (one) =>
        one.protocol === protocol && target >= (one.port ?? 0) && target <= (one["end-port"] ?? one.port ?? 65_535),
    );
  const admits = (backend: string) => {
    const assignment = all(config, "policy-assignments").find((one) => one.address === backend);
    const assigned = ({ name }) => all(assignment, "network-policies").includes(name);
    return (
      !assignment || rulesOf({ "network-policies": all(config, "network-policies").filter(assigned) }).some(allows)
    );
  };
  return all(forward, "destination-addresses")
    .filter(admits)
    .map((backend) => `${backend}:${target}`);
}

/** Each forward as `TCP 192.0.2.1:80`, sorted. */
export const forwardNames = (config): string[] =>
  forwardsOf(config)
    .map((one) => `${one.protocol} ${one.on}:${one["inbound-port"]}`)
    .sort();
