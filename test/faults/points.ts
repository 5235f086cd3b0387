import { type Call, isCloud, nameOf } from "./calls.ts";
import { FAULTS, type Fault } from "./faults.ts";
import { seededRandom, shuffled } from "./random.ts";

/** One fault on one call of one scenario. */
export interface Point {
  readonly scenario: string;
  /** As `nameOf` gives it. */
  readonly call: string;
  readonly fault: Fault;
}

export const formatPoint = ({ scenario, call, fault }: Point) => `${scenario}:${call}:${fault}`;

export function parsePoint(text: string): Point {
  const [, scenario, call, name] = /^([^:]+):(\d+:.+:\d+):([^:]+)$/.exec(text) ?? [];
  const fault = FAULTS.find((each) => each === name);
  if (fault) return { scenario, call, fault };
  throw new Error(`"${text}" is no point: write SCENARIO:STEP:PARTY:METHOD:PATH:NTH:FAULT, as --list prints them`);
}

const ON_WRITES: Fault[] = ["crash-before", "crash-after", "lost-reply", "500", "503", "late-write", "deposed"];
/** The clients deal with these alike for all calls. */
const ONCE_PER_PARTY: Record<"read" | "write", Fault[]> = {
  read: ["lost-reply", "503", "429", "expired-token", "late-write"],
  write: ["429", "expired-token"],
};

/** `isFirst` says whether the scenario is asked about that key for the first time. */
function faultsFor({ party, shape, nth, effect }: Call, isFirst: (key: string) => boolean): Fault[] {
  if (effect === "heartbeat") return [];
  if (effect === "event") return nth === 1 ? ["stale-watch", "broken-watch"] : [];
  if (effect === "routine") return isFirst(shape) ? ["lost-reply", "503"] : [];
  if (!isCloud(party) && party !== "kube") return ON_WRITES;
  const shared = isFirst(`${party} ${effect}`) ? ONCE_PER_PARTY[effect] : [];
  if (effect === "write") return [...ON_WRITES, "false-404", ...shared];
  // A list that fills a cache is read in one way, whatever its kind.
  const isNew = party === "kube" && !/:\/.+\//.test(shape) ? isFirst("kube list") : nth <= 2;
  return isNew ? ["500", "false-404", ...shared] : shared;
}

/**
 * The points of a clean run. Every write gets every fault that can change its outcome. The rest is thinned: a crash at
 * a read leaves what a crash at the write before it does, and a third poll is like the second.
 */
export function pointsOf(scenario: string, calls: readonly Call[]): Point[] {
  const seen = new Set<string>();
  const isFirst = (key: string) => !seen.has(key) && Boolean(seen.add(key));
  return calls.flatMap((call) => faultsFor(call, isFirst).map((fault) => ({ scenario, call: nameOf(call), fault })));
}

/** A crash after, or the loss of the reply to, a call that makes something in the cloud. */
export const strikesCreate = ({ call, fault }: Point) =>
  ["crash-after", "lost-reply"].includes(fault) &&
  /(neutron|nova|octavia):(POST:|PUT:.*add_extraroutes|PUT:\/ports\/{id}:)/.test(call);

/** Takes from the scenarios in turn, and prefers a fault that it has not drawn yet, so that a few cover much. */
export function sample(points: readonly Point[], count: number, seed: string): Point[] {
  const left = new Map<string, Point[]>();
  for (const point of shuffled(points, seededRandom(seed))) {
    if (!left.has(point.scenario)) left.set(point.scenario, []);
    left.get(point.scenario).push(point);
  }
  const drawn: Point[] = [];
  const uncovered = new Set(FAULTS);
  while (drawn.length < Math.min(count, points.length)) {
    for (const own of left.values()) {
      if (own.length === 0 || drawn.length === count) continue;
      const fresh = own.findIndex(({ fault }) => uncovered.has(fault));
      const [point] = own.splice(Math.max(fresh, 0), 1);
      uncovered.delete(point.fault);
      drawn.push(point);
    }
  }
  return drawn;
}
