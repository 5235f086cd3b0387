import { isInitialized } from "../../support/objects.ts";
import type { State } from "../checker/checker.ts";
import type { Churn, WantedService } from "./churn.ts";
import { CLUSTER_ID, type Site } from "./site.ts";

/** What the churn has asked for and berth has not yet brought about, in words. The checker judges only harm and leaks. */
export function unmet({ cloud, clusters }: State, churn: Churn, { storageNetwork }: Site): string[] {
  const { objects, tables } = clusters[CLUSTER_ID];
  const all = (kind: string) => objects.filter((object) => object.kind === kind);
  const balanced = all("Service").filter(({ spec }) => spec.type === "LoadBalancer");
  const [nodes, services] = [[...churn.nodes], [...churn.services]];
  const problems: string[] = [];

  function same(what: string, found: readonly unknown[], wanted: readonly unknown[]) {
    const [is, should] = [found, wanted].map((items) => items.map(String).sort().join(", "));
    if (is !== should) problems.push(`${what}: [${is}] instead of [${should}]`);
  }
  const namesOf = (items) => items.map((item) => item.name ?? item.metadata.name);
  const portsOn = (backend: WantedService["backend"]) =>
    services.filter((service) => service.backend === backend).flatMap(({ ports }) => ports);

  same("Services", namesOf(balanced), namesOf(services));
  const published = balanced.filter(({ status }) => status.loadBalancer.ingress?.length > 0);
  same("Services with an address", namesOf(published), namesOf(services));
  for (const [name, forwards = []] of Object.entries(tables)) {
    same(
      `ports of ${name}`,
      forwards.map(({ port }) => port),
      portsOn("gateway"),
    );
  }
  same(
    "Octavia's listeners",
    cloud.listeners.map(({ protocol_port }) => protocol_port),
    portsOn("octavia"),
  );
  same("number of Octavia's members", [cloud.members.length], [portsOn("octavia").length * nodes.length]);

  same("initialised Nodes", namesOf(all("Node").filter(isInitialized)), namesOf(nodes));
  const routes = cloud.routers.flatMap((router) => router.routes.map(({ destination }) => destination));
  same(
    "routes",
    routes,
    nodes.map(({ podCIDR }) => podCIDR),
  );
  const nics = cloud.ports.filter(
    (port) => port.network_id === storageNetwork && !port.device_owner.startsWith("network:"),
  );
  const equipped = nodes.filter(({ storage }) => storage);
  same(
    "servers of the storage ports",
    nics.map((port) => port.device_id || `none for ${port.name}`),
    equipped.map(({ serverID }) => serverID),
  );
  return problems;
}
