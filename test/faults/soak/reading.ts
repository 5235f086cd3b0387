import { POLICIES, SETS } from "../../support/interface-api.ts";
import type { ApiObject, Reading } from "../checker/checker.ts";
import { readCloud } from "../witness.ts";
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
    const cloud = await readCloud(site.cloud);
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
