import { startLasting } from "../support/cleanup.ts";
import { type Cloud, type CloudOptions, startCloud } from "../support/cloud.ts";
import type { StageClock } from "./clock.ts";
import { DECOY_ROUTE, plantOrphanDecoys, plantDecoys } from "./decoys.ts";

/** Gives each replay a project that holds nothing but its network and the decoys. */
export type Projects = (options: CloudOptions, clock: StageClock) => Promise<Cloud>;

export const simulatedProjects: Projects = async (options, clock) => {
  const cloud = await startCloud("simulator", { ...options, direct: true, pause: (ms) => (clock.elapsed += ms) });
  await plantDecoys(cloud);
  await plantOrphanDecoys(cloud);
  return cloud;
};

const KINDS = ["networks", "routers", "ports", "floatingips"];

/** A network costs the lab more than a replay does, so a project serves many and is cleared between them. */
export function labProjects(): Projects {
  const made = new Map<string, { cloud: Cloud; fixtures: Set<string> }>();

  async function create(options: CloudOptions) {
    const cloud = await startCloud("lab", { ...options, direct: true });
    await plantDecoys(cloud);
    const lists = await Promise.all(
      KINDS.map((kind) => cloud.list("neutron", kind, `project_id=${cloud.ids.project}`)),
    );
    return { cloud, fixtures: new Set([DECOY_ROUTE, ...lists.flat().map(({ id }) => id)]) };
  }

  return async ({ cidr, bare }) => {
    const key = `${cidr} ${bare}`;
    const used = made.get(key);
    if (used) await used.cloud.empty(used.fixtures);
    else made.set(key, await startLasting(() => create({ cidr, bare })));
    return made.get(key).cloud;
  };
}
