import { FLOATING_NETWORK, INTERNAL, KEEP_FLOATING_IP } from "../../../../cloudprovider/annotations.ts";
import type { cloudKeys } from "../../../../config/cloud/keys.ts";
import { choice, type Kind } from "../../../../config/kinds.ts";
import * as kinds from "./kinds.ts";
import { nameSelector, tagSelector } from "./subnets.ts";

export const PREFIX = "loadbalancer.openstack.org/";

export interface Annotation<T> {
  readonly name: string;
  readonly kind: Kind<T>;
  readonly meaning: string;
  /** The key of `[LoadBalancer]` that applies without it. */
  readonly key?: keyof typeof cloudKeys.LoadBalancer;
  /** What applies without it, where there is no key. */
  readonly fallback?: T;
  /** Whether the same key in the Service's `[LoadBalancerClass]` wins over it or yields to it. */
  readonly class?: "wins" | "yields";
  /** An empty value cancels the key. For the others it counts as absent. */
  readonly emptyCancels?: true;
  /** Read only when the load balancer is made. */
  readonly once?: true;
}

type More<T> = Omit<Annotation<T>, "name" | "kind" | "meaning">;

function row<T, const M extends More<T>>(name: string, kind: Kind<T>, meaning: string, more: M): Annotation<T> & M {
  return { name: name.includes("/") ? name : PREFIX + name, kind, meaning, ...more };
}

const timeout = (name: string, meaning: string, fallback: number) =>
  row(name, kinds.decimal(0), `${meaning}, in milliseconds`, { fallback });

/** Every Service annotation of the Octavia back end. */
export const annotations = {
  internal: row(
    INTERNAL,
    kinds.flag,
    "Give the load balancer no floating IP. With `internal-lb = true`, every Service is internal",
    { fallback: false },
  ),
  class: row("class", kinds.name, "The `[LoadBalancerClass]` of cloud.conf to take keys from", {}),
  subnetID: row("subnet-id", kinds.id, "Subnet of the load balancer's address", {
    key: "subnet-id",
    class: "yields",
    once: true,
  }),
  networkID: row("network-id", kinds.id, "Network of the load balancer's address", {
    key: "network-id",
    class: "yields",
    once: true,
  }),
  portID: row("port-id", kinds.id, "An existing port to use as that address, instead of subnet and network", {
    once: true,
  }),
  memberSubnetID: row(
    "member-subnet-id",
    kinds.id,
    "Subnet on which members are reached. Failing all else, the `subnet-id` key, then the address's subnet",
    { key: "member-subnet-id", class: "yields" },
  ),
  floatingNetworkID: row(FLOATING_NETWORK, kinds.id, "External network that a new floating IP comes from", {
    key: "floating-network-id",
    class: "wins",
    emptyCancels: true,
  }),
  floatingSubnetID: row("floating-subnet-id", kinds.id, "Subnet that a new floating IP comes from", {
    key: "floating-subnet-id",
    class: "wins",
  }),
  floatingSubnet: row("floating-subnet", nameSelector, "The whole name of such a subnet", {
    key: "floating-subnet",
    class: "wins",
  }),
  floatingSubnetTags: row("floating-subnet-tags", tagSelector, "The tags of such a subnet", {
    key: "floating-subnet-tags",
    class: "wins",
  }),
  keepFloatingIP: row(KEEP_FLOATING_IP, kinds.flag, "Never delete the floating IP", { fallback: false }),
  flavorID: row("flavor-id", kinds.id, "Octavia's flavor", { key: "flavor-id", emptyCancels: true, once: true }),
  availabilityZone: row("availability-zone", kinds.name, "Octavia's availability zone", {
    key: "availability-zone",
    emptyCancels: true,
    once: true,
  }),
  method: row(
    "lb-method",
    choice("ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"),
    "How a pool picks a member",
    { key: "lb-method" },
  ),
  connectionLimit: row("connection-limit", kinds.decimal(-1), "Connections per listener; -1 sets no limit", {
    fallback: -1,
  }),
  timeoutClientData: timeout("timeout-client-data", "How long a client may be silent", 50_000),
  timeoutMemberData: timeout("timeout-member-data", "How long a member may be silent", 50_000),
  timeoutMemberConnect: timeout("timeout-member-connect", "How long connecting to a member may take", 5000),
  timeoutTCPInspect: timeout("timeout-tcp-inspect", "How long to wait for more packets to inspect", 0),
  proxyProtocol: row(
    "proxy-protocol",
    kinds.proxyVersion,
    "Pass the client's address to TCP members with the PROXY protocol; `true` is `v1`",
    { fallback: false },
  ),
  forwardedFor: row(
    "x-forwarded-for",
    kinds.flag,
    "Speak HTTP on TCP ports, and add `X-Forwarded-For`. Not together with `proxy-protocol`",
    { fallback: false },
  ),
  tlsContainerRef: row(
    "default-tls-container-ref",
    kinds.reference,
    "Terminate TLS on TCP ports with this certificate. With Barbican, it ends in `containers/<id>` or `secrets/<id>`",
    { key: "default-tls-container-ref", emptyCancels: true },
  ),
  httpPorts: row(
    "berth-ccm.dev/http-ports",
    kinds.portList,
    "Limit `x-forwarded-for` and TLS termination to these ports. The others stay plain TCP",
    {},
  ),
  monitor: row("enable-health-monitor", kinds.flag, "Give each pool a health monitor", { key: "create-monitor" }),
  monitorDelay: row("health-monitor-delay", kinds.decimal(1), "Seconds between probes", { key: "monitor-delay" }),
  monitorTimeout: row("health-monitor-timeout", kinds.decimal(1), "Seconds that a probe may take", {
    key: "monitor-timeout",
  }),
  monitorRetries: row("health-monitor-max-retries", kinds.decimal(1, 10), "Good probes before a member is up", {
    key: "monitor-max-retries",
  }),
  monitorRetriesDown: row(
    "health-monitor-max-retries-down",
    kinds.decimal(1, 10),
    "Failed probes before a member is down",
    { key: "monitor-max-retries-down" },
  ),
  nodeSelector: row("node-selector", kinds.labelTerms, "Only Nodes with all these labels are members", {
    key: "node-selector",
    emptyCancels: true,
  }),
  hostname: row("hostname", kinds.hostname, "Show this name in the status, and no address", {}),
  loadBalancerID: row(
    "load-balancer-id",
    kinds.id,
    "Written by berth. Set it on a new Service to share a load balancer, or to bring your own",
    {},
  ),
  loadBalancerAddress: row(
    "load-balancer-address",
    { expected: "anything", read: (value: string) => value },
    "Written by berth and never read: the floating IP, else the load balancer's own address",
    {},
  ),
  loadBalancerTags: row("load-balancer-tags", kinds.tags, "More tags for the load balancer", {}),
  listenerTags: row("listener-tags", kinds.tags, "More tags for the listeners", {}),
  poolTags: row("pool-tags", kinds.tags, "Tags for the pools", {}),
};
