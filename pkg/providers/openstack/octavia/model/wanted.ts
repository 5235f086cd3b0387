import type { ServicePort } from "../../../../cloudprovider/loadbalancer.ts";
import { allowedCIDRs, OVN_METHOD, omissionsOf, problemsOf } from "./limits.ts";
import { healthPort, membershipOf } from "./members.ts";
import { childName, loadBalancerDescription, loadBalancerName } from "./names.ts";
import type { Settings } from "./settings.ts";
import type { Situation, Wanted, WantedListener, WantedMonitor, WantedPool } from "./types.ts";

function listenerProtocol(settings: Settings, { protocol, port }: ServicePort): WantedListener["protocol"] {
  if (protocol !== "TCP" || !settings.httpPorts.includes(port)) return protocol;
  if (settings.tls) return "TERMINATED_HTTPS";
  return settings.forwardedFor ? "HTTP" : "TCP";
}

function poolProtocol({ proxyProtocol }: Settings, listener: WantedListener["protocol"]): WantedPool["protocol"] {
  if (listener === "UDP" || listener === "SCTP") return listener;
  return proxyProtocol ?? (listener === "TCP" ? "TCP" : "HTTP");
}

function monitorOf(situation: Situation, port: ServicePort, name: string): WantedMonitor | undefined {
  const { monitor } = situation.settings;
  if (monitor === undefined) return undefined;
  if (healthPort(situation, port) !== undefined)
    return { name, ...monitor, type: "HTTP", http_method: "GET", url_path: "/healthz", expected_codes: "200" };
  return { name, ...monitor, type: port.protocol === "UDP" ? "UDP-CONNECT" : port.protocol };
}

/** What Octavia should hold for the Service. */
export function wantedOf(situation: Situation): Wanted {
  const { service, settings, cluster, features } = situation;
  const name = loadBalancerName(service, cluster);
  const membership = membershipOf(situation);
  const tags = (...list: readonly string[]) => (features.tags ? list : undefined);
  const allowed_cidrs = features.allowedCIDRs ? allowedCIDRs(situation) : undefined;
  const headers: Record<string, string> = settings.forwardedFor ? { "X-Forwarded-For": "true" } : {};

  const listeners = service.ports.map((port, index): WantedListener => {
    const protocol = listenerProtocol(settings, port);
    return {
      name: childName("listener", index, name),
      protocol,
      protocol_port: port.port,
      connection_limit: settings.connectionLimit,
      ...(features.timeouts ? settings.timeouts : {}),
      insert_headers: protocol === port.protocol ? undefined : headers,
      default_tls_container_ref: protocol === "TERMINATED_HTTPS" ? settings.tls?.ref : undefined,
      allowed_cidrs,
      tags: tags(name, ...settings.tags.listener),
      default_pool: {
        name: childName("pool", index, name),
        protocol: poolProtocol(settings, protocol),
        lb_algorithm: features.ovn ? OVN_METHOD : settings.method,
        session_persistence: service.clientIPAffinity ? { type: "SOURCE_IP" } : null,
        tags: tags(...settings.tags.pool),
        members: membership.of(port),
        healthmonitor: monitorOf(situation, port, childName("monitor", index, name)),
      },
    };
  });

  return {
    loadBalancer: {
      name,
      description: loadBalancerDescription(service, cluster),
      provider: settings.provider,
      flavor_id: features.flavors ? settings.flavorID : undefined,
      availability_zone: features.availabilityZones ? settings.availabilityZone : undefined,
      tags: tags(name, ...settings.tags.loadBalancer),
    },
    listeners,
    keepMembers: membership.keep,
    problems: problemsOf(situation),
    warnings: [...omissionsOf(situation), ...membership.warnings],
  };
}
