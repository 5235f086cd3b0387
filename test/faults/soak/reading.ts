import { POLICIES, SETS } from "../../support/interface-api.ts";
import type { ApiObject, Cloud, Reading } from "../checker/checker.ts";
import { CLUSTER_ID, type Site } from "./site.ts";

const KINDS = {
  Service: "/api/v1/services",
  Node: "/api/v1/nodes",
  InterfacePolicy: POLICIES,
  NodeInterfaceSet: SETS,
};

async function readObjects({ cluster }: Site): Promise<ApiObject[]> {
  const list = async ([kind, path]: string[]) =>
    (await cluster.api("GET", path)).items.map((item) => ({ ...item, kind }));
  return (await Promise.all(Object.entries(KINDS).map(list))).flat();
}

async function readCloud({ cloud }: Site): Promise<Cloud> {
  const lists = {
    nova: ["servers"],
    neutron: ["ports", "floatingips", "routers", "security_groups", "security_group_rules"],
    octavia: ["loadbalancers", "listeners", "pools", "healthmonitors"],
  };
  const read = async (service, name: string) =>
    name === "servers"
      ? (await cloud.must(service, "GET", "/servers/detail")).servers
      : cloud.list(service, name.replaceAll("_", "-"), service === "neutron" ? `project_id=${cloud.ids.project}` : "");
  const entries = Object.entries(lists).flatMap(([service, names]) =>
    names.map(async (name) => [name, await read(service, name)]),
  );
  const found = Object.fromEntries(await Promise.all(entries));
  // A pool that has gone meanwhile has no members.
  const membersOf = async ({ id }) =>
    ((await cloud.api("octavia", "GET", `/pools/${id}/members`)).body.members ?? []).map((member) => ({
      ...member,
      pool_id: id,
    }));
  return { ...found, members: (await Promise.all(found.pools.map(membersOf))).flat() };
}

/** Changes with every write to any of the objects. */
export const versionsOf = (objects: readonly ApiObject[]) =>
  objects.map(({ kind, metadata }) => `${kind} ${metadata.name} at version ${metadata.resourceVersion}`);

/**
 * All that the checker looks at, as of one moment. berth works on meanwhile, so a reading during which it wrote to the
 * cloud or to an object is taken again.
 */
export async function readSite(site: Site): Promise<Reading> {
  const answeredWrites = () => site.cloud.writes().filter(({ status }) => status !== 0).length;
  for (let objects = await readObjects(site); ; ) {
    const writes = answeredWrites();
    const cloud = await readCloud(site);
    const tables = site.gateways.map((gateway, index) => {
      const table = gateway.table();
      return [`gateway-${index + 1}`, table && Object.values(table.services).flat()];
    });
    const later = await readObjects(site);
    if (answeredWrites() === writes && versionsOf(later).join() === versionsOf(objects).join()) {
      return { cloud, clusters: { [CLUSTER_ID]: { objects, tables: Object.fromEntries(tables) } } };
    }
    objects = later;
  }
}
