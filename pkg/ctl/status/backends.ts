import type { LoadBalancedService } from "../../cloudprovider/loadbalancer.ts";
import { isPending } from "../../providers/openstack/octavia/balancers.ts";
import { balancerIDOf, healthIn } from "../../providers/openstack/octavia/health.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { some } from "../../runtime/some.ts";
import { MAX_DOWN_NAMED, type ServiceReport } from "../../wire/report.ts";
import type { Health, Note } from "./answer.ts";
import type { Facts } from "./facts.ts";
import { problem, unknown, waiting } from "./notes.ts";

export interface Checkup {
  readonly health: Health;
  readonly notes: readonly Note[];
}

const UNKNOWN: Checkup = { health: { state: "unknown" }, notes: [] };

/** Judges a Service by the gateways that hold this cluster's table. Where they differ, the worst view counts. */
export function gatewayCheckup({ gateways = [], cluster }: Facts): (key: string) => Checkup {
  const tables = gateways.flatMap((probe) =>
    probe.kind === "berth" && probe.report.cluster === cluster.id && probe.report.rules === "in force"
      ? { url: probe.url, services: new Map(probe.report.services.map((one) => [one.key, one])) }
      : [],
  );
  return (key) => {
    if (tables.length === 0) return UNKNOWN;
    const views = tables.map(({ url, services }) => ({ url, seen: services.get(key) }));
    const notes = [...groupBy(views, ({ seen }) => complaintOf(seen))].flatMap(([complaint, alike]) => {
      if (complaint === undefined) return [];
      const where = alike.length < views.length ? ` at ${alike.map(({ url }) => url).join(", ")}` : "";
      return problem(alike[0]?.seen ? "BackendsDown" : "NotForwarded", complaint + where);
    });
    const [worst] = views.flatMap(({ seen }) => seen ?? []).sort((a, b) => b.down - a.down);
    return { health: worst ? healthOf(worst) : { state: "down" }, notes };
  };
}

function complaintOf(seen: ServiceReport | undefined): string | undefined {
  if (!seen) return "it is not in the forwarding table";
  const { up, down, unchecked, downAddresses } = seen;
  if (up + down + unchecked === 0) return "it has no backend, so connections are refused";
  return down === 0 ? undefined : `health checks fail for ${some(downAddresses, MAX_DOWN_NAMED, down)}`;
}

function healthOf({ up, down, unchecked }: ServiceReport): Health {
  const backends = up + down + unchecked;
  if (backends > 0 && unchecked === backends) return { state: "unchecked", backends };
  return { state: down === backends ? "down" : down > 0 ? "degraded" : "up", backends, up };
}

export function octaviaCheckup(service: LoadBalancedService, { octavia, cluster }: Facts): Checkup {
  const id = balancerIDOf(service);
  if (!octavia || id === undefined) return UNKNOWN;
  const found = healthIn(octavia, service, cluster);
  if (!found) {
    const message = `its load balancer ${id} is not in the project that these credentials are for`;
    return { ...UNKNOWN, notes: [problem("LoadBalancerMissing", message)] };
  }
  const { balancer, state, members } = found;
  const health = { state, backends: members, up: state === "up" ? members : undefined };
  const told = `its load balancer ${id} is in ${balancer.provisioning_status}`;
  if (isPending(balancer)) return { health, notes: [waiting("LoadBalancerBusy", told)] };
  const notes = balancer.provisioning_status === "ERROR" ? [problem("LoadBalancerError", told)] : [];
  const see = `see: openstack loadbalancer status show ${balancer.id}`;
  if (state === "down") notes.push(problem("BackendsDown", `a port has no member that is up; ${see}`));
  // Under that policy the monitor is meant to fail each Node without a Pod.
  if (state === "degraded" && service.externalTrafficPolicy !== "Local")
    notes.push(problem("BackendsDown", `some members fail their health checks; ${see}`));
  if (state === "unknown") notes.push(unknown("NoHealth", "Octavia has no verdict from its health monitor"));
  return { health, notes };
}
