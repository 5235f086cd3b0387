import type { LoadBalancedService, Notice } from "../../../../cloudprovider/loadbalancer.ts";
import type { LoadBalancerConfig, OpenStackConfig } from "../../../../config/config.ts";
import { canonicalAddress, familyOf } from "../../../../net/address.ts";
import { type Annotation, annotations as a } from "./annotations.ts";
import type { LabelTerm } from "./kinds.ts";
import { type PlacementSettings, readPlacement } from "./placement.ts";
import { quoted, Reader, unknownAnnotations } from "./reader.ts";

export interface TLSSettings {
  readonly ref: string;
  /** What must exist in the key manager. Unset with `container-store = external`. */
  readonly barbican?: { readonly kind: "containers" | "secrets"; readonly id: string } | undefined;
}

export interface Timeouts {
  readonly timeout_client_data: number;
  readonly timeout_member_data: number;
  readonly timeout_member_connect: number;
  readonly timeout_tcp_inspect: number;
}

/** `delay` and `timeout` are in seconds. */
export interface MonitorSettings {
  readonly delay: number;
  readonly timeout: number;
  readonly max_retries: number;
  readonly max_retries_down: number;
}

/** All that a Service's annotations and cloud.conf together say about its load balancer. */
export interface Settings extends PlacementSettings {
  /** True also when the annotation is misspelt. */
  readonly internal: boolean;
  /** `spec.loadBalancerIP`, in its one spelling. */
  readonly requestedAddress?: string | undefined;
  readonly loadBalancerID?: string | undefined;
  readonly provider?: string | undefined;
  readonly flavorID?: string | undefined;
  readonly availabilityZone?: string | undefined;
  readonly method: string;
  readonly connectionLimit: number;
  readonly timeouts: Timeouts;
  readonly proxyProtocol?: "PROXY" | "PROXYV2" | undefined;
  readonly forwardedFor: boolean;
  readonly tls?: TLSSettings | undefined;
  /** The TCP ports that `forwardedFor` and `tls` apply to. */
  readonly httpPorts: readonly number[];
  /** Unset: no monitors. */
  readonly monitor?: MonitorSettings | undefined;
  readonly nodeSelector: readonly LabelTerm[];
  readonly hostname?: string | undefined;
  /** Set when the status is to show `<address>.<suffix>`. */
  readonly hostnameSuffix?: string | undefined;
  /** The user's own. */
  readonly tags: Readonly<Record<"loadBalancer" | "listener" | "pool", readonly string[]>>;
  readonly manageSecurityGroups: boolean;
  readonly cascadeDelete: boolean;
  readonly maxShared: number;
  readonly serialAPICalls: boolean;
}

export interface Reading {
  /** With problems, good only for releasing: it then errs on the side of keeping and hiding addresses. */
  readonly settings: Settings;
  /** Refuse the Service, and change nothing. */
  readonly problems: readonly Notice[];
  readonly warnings: readonly Notice[];
}

function readTLS(reader: Reader, config: LoadBalancerConfig): TLSSettings | undefined {
  const ref = reader.over(a.tlsContainerRef, config.defaultTLSContainerRef);
  if (ref === undefined) return undefined;
  if (config.containerStore === "external") return { ref };
  const [, kind, id] = /(?:^|\/)(containers|secrets)\/([\w-]+)$/.exec(ref) ?? [];
  if (id !== undefined) return { ref, barbican: { kind: kind === "secrets" ? kind : "containers", id } };
  const fix = "expected a Barbican URL that ends in containers/<id> or secrets/<id>";
  if (reader.given(a.tlsContainerRef) === undefined) reader.refuseKey(a.tlsContainerRef, ref, fix);
  else reader.refuse(a.tlsContainerRef, fix);
  return undefined;
}

function readHTTPPorts(reader: Reader, service: LoadBalancedService): number[] {
  const tcp = service.ports.filter(({ protocol }) => protocol === "TCP");
  const numbers = tcp.map(({ port }) => port);
  const chosen = reader.given(a.httpPorts)?.map((item) => tcp.find((p) => p.name === item || `${p.port}` === item));
  if (chosen?.includes(undefined))
    reader.refuse(a.httpPorts, `expected ${a.httpPorts.kind.expected}, which are ${numbers.join(", ") || "none"}`);
  return chosen?.flatMap((port) => port?.port ?? []) ?? numbers;
}

function readMonitor(reader: Reader, { monitor }: LoadBalancerConfig): MonitorSettings | undefined {
  if (!(reader.given(a.monitor) ?? monitor.create)) return undefined;
  const seconds = (ms: number) => Math.max(1, Math.floor(ms / 1000));
  const number = (row: Annotation<number>, configured: number) => reader.over(row, `${configured}`) ?? configured;
  return {
    delay: number(a.monitorDelay, seconds(monitor.delayMs)),
    timeout: number(a.monitorTimeout, seconds(monitor.timeoutMs)),
    max_retries: number(a.monitorRetries, monitor.maxRetries),
    max_retries_down: number(a.monitorRetriesDown, monitor.maxRetriesDown),
  };
}

function readRequestedAddress(service: LoadBalancedService): { address?: string; problems: Notice[] } {
  const text = service.requestedAddress?.trim();
  if (!text) return { problems: [] };
  const address = canonicalAddress(text);
  const [family = "IPv4"] = service.families;
  if (address !== undefined && familyOf(address) === family) return { address, problems: [] };
  const message = `spec.loadBalancerIP is ${quoted(text)}; give an ${family} address`;
  return { problems: [{ reason: "InvalidLoadBalancerIP", message }] };
}

export function readSettings(
  service: LoadBalancedService,
  config: Pick<OpenStackConfig, "loadBalancer" | "classes">,
): Reading {
  const lb = config.loadBalancer;
  const reader = new Reader(service.annotations);
  // A bad value is reported even where another setting makes it idle.
  for (const row of Object.values<Annotation<unknown>>(a)) reader.given(row);

  const proxyProtocol = reader.value(a.proxyProtocol) || undefined;
  const forwardedFor = reader.value(a.forwardedFor);
  if (proxyProtocol && forwardedFor)
    reader.refuse(a.forwardedFor, `it cannot be combined with ${a.proxyProtocol.name}, so remove one of them`);
  const requested = readRequestedAddress(service);

  const settings: Settings = {
    ...readPlacement(reader, config),
    internal: lb.internal || reader.value(a.internal) || reader.isBad(a.internal),
    requestedAddress: requested.address,
    loadBalancerID: reader.given(a.loadBalancerID),
    provider: lb.provider,
    flavorID: reader.over(a.flavorID, lb.flavorID),
    availabilityZone: reader.over(a.availabilityZone, lb.availabilityZone),
    method: reader.given(a.method) ?? lb.method ?? "ROUND_ROBIN",
    connectionLimit: reader.value(a.connectionLimit),
    timeouts: {
      timeout_client_data: reader.value(a.timeoutClientData),
      timeout_member_data: reader.value(a.timeoutMemberData),
      timeout_member_connect: reader.value(a.timeoutMemberConnect),
      timeout_tcp_inspect: reader.value(a.timeoutTCPInspect),
    },
    proxyProtocol,
    forwardedFor,
    tls: readTLS(reader, lb),
    httpPorts: readHTTPPorts(reader, service),
    monitor: readMonitor(reader, lb),
    nodeSelector: reader.over(a.nodeSelector, lb.nodeSelector) ?? [],
    hostname: reader.given(a.hostname),
    hostnameSuffix: proxyProtocol && lb.enableIngressHostname ? lb.ingressHostnameSuffix : undefined,
    tags: {
      loadBalancer: reader.given(a.loadBalancerTags) ?? [],
      listener: reader.given(a.listenerTags) ?? [],
      pool: reader.given(a.poolTags) ?? [],
    },
    manageSecurityGroups: lb.manageSecurityGroups,
    cascadeDelete: lb.cascadeDelete,
    maxShared: lb.maxShared,
    serialAPICalls: lb.serialAPICalls,
  };
  const problems = [...reader.problems, ...requested.problems];
  return {
    settings,
    problems,
    // Looking for misspellings costs more than all the rest, and few callers ask.
    get warnings() {
      return unknownAnnotations(service.annotations);
    },
  };
}
