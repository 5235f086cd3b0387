import { type Family, familyOf } from "../../net/address.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { MAX_DOWN_NAMED, type ServiceReport } from "../../wire/report.ts";
import type { Frontend, Table } from "../../wire/table.ts";
import { questionOf, targetsOf } from "./rotation.ts";

/** Undefined where there are no checks. */
export type IsDown = ((target: string) => boolean) | undefined;

type Count = Omit<ServiceReport, "key">;

/** How the backends of each Service stand. The nodes are counted once, however many Services lead to them. */
export function censusOf({ nodes, services }: Table, isDown: IsDown): ServiceReport[] {
  const probed = nodeFamilies([...services.values()].flat().filter(({ protocol }) => protocol === "TCP"));
  const ofNodes = new Map<Family, Count>();
  for (const [family, all] of groupBy(nodes, familyOf)) {
    const checked = isDown && probed.has(family) ? all : [];
    ofNodes.set(family, counted(all, checked, isDown ? checked.filter(isDown) : []));
  }
  return Array.from(services, ([key, frontends]) => {
    const counts = [...nodeFamilies(frontends)].flatMap((family) => ofNodes.get(family) ?? []);
    return { key, ...counts.reduce(sum, ofEndpoints(frontends, isDown)) };
  });
}

const nodeFamilies = (frontends: readonly Frontend[]): Set<Family> =>
  new Set(frontends.flatMap(({ address, backends }) => (backends.kind === "nodes" ? familyOf(address) : [])));

function ofEndpoints(frontends: readonly Frontend[], isDown: IsDown): Count {
  const all = frontends.flatMap(({ backends }) => (backends.kind === "nodes" ? [] : backends.endpoints));
  const addresses = all.map(({ address }) => address);
  if (!isDown) return counted(addresses, [], []);
  const targets = [...targetsOf(frontends)];
  const addressOf = (target: string) => questionOf(target)?.address ?? target;
  return counted(addresses, targets.map(addressOf), targets.filter(isDown).map(addressOf));
}

function counted(all: readonly string[], checked: readonly string[], down: readonly string[]): Count {
  const [checkedCount, dead] = [new Set(checked).size, [...new Set(down)].sort()];
  return {
    up: checkedCount - dead.length,
    down: dead.length,
    unchecked: new Set(all).size - checkedCount,
    downAddresses: dead.slice(0, MAX_DOWN_NAMED),
  };
}

const sum = (a: Count, b: Count): Count => ({
  up: a.up + b.up,
  down: a.down + b.down,
  unchecked: a.unchecked + b.unchecked,
  downAddresses: [...a.downAddresses, ...b.downAddresses].slice(0, MAX_DOWN_NAMED),
});
