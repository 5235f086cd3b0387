import type { Census } from "./claims.ts";
import type { Inventory } from "./inventory.ts";
import type { Maker } from "./makers.ts";
import { findUnclaimed, type Unclaimed } from "./unclaimed.ts";

/** `ByHand`: only a person can tell whether it may go. `Leave`: there is a sign that it must not. */
export type Ruling = { readonly action: "Delete" } | { readonly action: "ByHand" | "Leave"; readonly reason: string };

export type Orphan = Unclaimed & {
  /** Undefined if the cloud does not tell. */
  readonly ageMs: number | undefined;
  /** It bears this cluster's ID, and the objects that were read are that cluster's. */
  readonly proven: boolean;
  readonly ruling: Ruling;
};

export interface Scope {
  readonly minAgeMs: number;
  readonly namespace: string | undefined;
}

const DOUBTS: Readonly<Record<Exclude<Maker, "berth">, string>> = {
  OCCM: "OCCM's mark holds only a cluster name, which another cluster may have too",
  "in-tree": "the in-tree provider's mark holds no cluster ID, so it may be another cluster's",
  "ch-k8s-lbaas": "the mark of ch-k8s-lbaas names no cluster, so it may be another's",
};
const MAY_BE_KEPT = "; it also stays on an address that somebody kept";
const IN_USE_AROUND = "it is on a load balancer that stays";
const TOO_YOUNG = "it was made or changed within --min-age, or the cloud does not tell when";

/** Octavia's times are in UTC, and do not say so. */
function since(now: number | undefined, time: string): number | undefined {
  const ms = (now ?? Number.NaN) - Date.parse(/(Z|[+-]\d\d:\d\d)$/.test(time) ? time : `${time}Z`);
  return Number.isNaN(ms) ? undefined : Math.max(ms, 0);
}

const holderOf = (one: Unclaimed): string | undefined => (one.kind === "FloatingIP" ? one.holder : undefined);

function doubtAbout({ maker, kind }: Unclaimed, census: Census): string | undefined {
  if (maker === "berth") return census.doubt;
  return DOUBTS[maker] + (maker === "OCCM" && kind === "FloatingIP" ? MAY_BE_KEPT : "");
}

/** Says of each unclaimed resource what may be done with it. A floating IP and what it is on go or stay together. */
export function findOrphans(inventory: Inventory, census: Census, { minAgeMs, namespace }: Scope): Orphan[] {
  const nowFor = ({ kind }: Unclaimed) =>
    inventory.now[kind === "LoadBalancer" || kind === "Listener" ? "octavia" : "neutron"];
  const isInScope = (key: string): boolean => namespace === undefined || key.startsWith(`${namespace}/`);

  function obstacleTo(one: Unclaimed): string | undefined {
    const { updated_at, created_at } = one.resource;
    if (one.obstacle) return one.obstacle;
    if (!one.services.every(isInScope)) return "it also served another namespace";
    return (since(nowFor(one), updated_at || created_at) ?? 0) < minAgeMs ? TOO_YOUNG : undefined;
  }

  const found = findUnclaimed(inventory, census).filter(
    ({ services }) => namespace === undefined || services.some(isInScope),
  );
  const byID = new Map(found.map((one) => [one.resource.id, one]));
  const partnersOf = (one: Unclaimed): Unclaimed[] =>
    [holderOf(one), ...("floatingIPs" in one ? one.floatingIPs.map(({ id }) => id) : [])].flatMap(
      (id) => byID.get(id ?? "") ?? [],
    );

  function rule(one: Unclaimed): Ruling {
    const obstacle = obstacleTo(one);
    if (obstacle) return { action: "Leave", reason: obstacle };
    const staying = partnersOf(one).find((partner) => obstacleTo(partner));
    if (staying) return { action: "Leave", reason: `it goes only with ${staying.resource.id}, which stays` };
    const doubt =
      [one, ...partnersOf(one)].map((each) => doubtAbout(each, census)).find(Boolean) ??
      (one.kind === "Listener" ? IN_USE_AROUND : undefined);
    return doubt ? { action: "ByHand", reason: doubt } : { action: "Delete" };
  }

  return found.map((one) => ({
    ...one,
    ageMs: since(nowFor(one), one.resource.created_at),
    proven: doubtAbout(one, census) === undefined,
    ruling: rule(one),
  }));
}
