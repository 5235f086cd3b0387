import type { IPFamily } from "../../../../cloudprovider/l3ports.ts";
import type { Notice } from "../../../../cloudprovider/loadbalancer.ts";
import { canonicalCIDR, familyOf } from "../../../../net/address.ts";
import { annotations as a } from "./annotations.ts";
import type { Situation } from "./types.ts";

export const OVN_METHOD = "SOURCE_IP_PORT";

const EVERYONE = { IPv4: "0.0.0.0/0", IPv6: "::/0" };

function servedFamilies({ service, secondSubnetID }: Situation): readonly IPFamily[] {
  return service.families.slice(0, secondSubnetID === undefined ? 1 : 2);
}

/** Octavia refuses a range of a family in which the load balancer has no address. */
export function allowedCIDRs(situation: Situation): string[] {
  const families = servedFamilies(situation);
  const ranges = situation.service.sourceRanges ?? families.map((family) => EVERYONE[family]);
  const usable = ranges.flatMap((range) => canonicalCIDR(range) ?? []).filter((r) => families.includes(familyOf(r)));
  return [...new Set(usable)].sort();
}

/** A notice for each case that holds. */
const notices = (cases: readonly (readonly [holds: unknown, reason: string, message: string])[]): Notice[] =>
  cases.filter(([holds]) => holds).map(([, reason, message]) => ({ reason, message }));

/** What cannot be left out without breaking the Service, or opening it to everyone. */
export function problemsOf(situation: Situation): Notice[] {
  const { service, settings, features } = situation;
  const lacks = (holds: unknown, what: string, fix: string) =>
    [holds, "UnsupportedByOctavia", `${features.described} has no ${what}; ${fix}`] as const;
  const http = features.ovn && settings.httpPorts.length > 0;
  const families = servedFamilies(situation).join(" or ");
  return notices([
    lacks(http && settings.forwardedFor, "HTTP listeners", `remove ${a.forwardedFor.name}`),
    lacks(http && settings.tls, "TLS termination", `set ${a.tlsContainerRef.name} to ""`),
    features.ovn
      ? lacks(settings.proxyProtocol, "PROXY protocol", `remove ${a.proxyProtocol.name}: members see the client anyway`)
      : lacks(
          settings.proxyProtocol === "PROXYV2" && !features.proxyV2,
          "PROXY v2",
          `set ${a.proxyProtocol.name} to "v1"`,
        ),
    lacks(!features.sctp && service.ports.some((p) => p.protocol === "SCTP"), "SCTP", "take it out of spec.ports"),
    [
      allowedCIDRs(situation).length === 0,
      "InvalidSourceRanges",
      `spec.loadBalancerSourceRanges holds no ${families} range, so nobody could connect; add one`,
    ],
  ]);
}

/** What is asked for and left out. */
export function omissionsOf(situation: Situation): Notice[] {
  const { service, settings, features } = situation;
  const { tags, timeouts } = settings;
  const lacks = (what: string, ignored: string) => `${features.described} has no ${what}, so ${ignored} is ignored`;
  const restricted = servedFamilies(situation).some((family) => !allowedCIDRs(situation).includes(EVERYONE[family]));
  const enforced = features.allowedCIDRs || (features.ovn && settings.manageSecurityGroups);
  const remedy = features.ovn ? "set manage-security-groups = true in cloud.conf" : "they need Octavia 2.12";
  const tuned =
    timeouts.timeout_client_data !== a.timeoutClientData.fallback ||
    timeouts.timeout_member_data !== a.timeoutMemberData.fallback ||
    timeouts.timeout_member_connect !== a.timeoutMemberConnect.fallback ||
    timeouts.timeout_tcp_inspect !== a.timeoutTCPInspect.fallback;
  const [first, second] = service.families;
  const single = features.additionalVIPs
    ? `an ${second} one can be added only when it is made, from an ${second} subnet on the same network`
    : `${features.described} gives it no second one`;
  return notices([
    [
      restricted && !enforced,
      "LoadBalancerSourceRangesIgnored",
      `everyone can connect, as ${features.described} does not enforce source ranges; ${remedy}`,
    ],
    [
      settings.availabilityZone && !features.availabilityZones,
      "LoadBalancerAvailabilityZonesIgnored",
      lacks("availability zones", "availability-zone"),
    ],
    [settings.flavorID && !features.flavors, "LoadBalancerFlavorIgnored", lacks("flavors", "flavor-id")],
    [tuned && !features.timeouts, "LoadBalancerTimeoutsIgnored", lacks("timeouts", "each timeout annotation")],
    [
      Object.values(tags).flat().length > 0 && !features.tags,
      "LoadBalancerTagsIgnored",
      lacks("tags", "each tags annotation"),
    ],
    [
      // ROUND_ROBIN is also what an unset key reads as.
      features.ovn && settings.method !== OVN_METHOD && settings.method !== "ROUND_ROBIN",
      "LoadBalancerLbMethodUnknown",
      lacks(`method but ${OVN_METHOD}`, `lb-method ${settings.method}`),
    ],
    [
      service.clientIPAffinity && service.affinityTimeoutSeconds,
      "LoadBalancerAffinityTimeoutIgnored",
      "Octavia decides how long a client stays with a Node; sessionAffinityConfig applies only from there to the pod",
    ],
    [
      second && situation.secondSubnetID === undefined,
      "LoadBalancerSingleStack",
      `the load balancer has only an ${first} address: ${single}`,
    ],
  ]);
}
