import { describeError } from "../../pkg/observability/logger.ts";
import type { Player } from "./players.ts";
import { formatPoint, type Point, pointsOf } from "./points.ts";
import type { Outcome } from "./replay.ts";
import type { Scenario } from "./scenario.ts";

export interface Tally {
  /** How many points the clean run has. */
  found: number;
  /** Replays in which the fault struck. */
  struck: number;
  /** Replays in which the point's call never came. They count for nothing. */
  missed: number;
  failed: number;
}

export interface Exploration {
  readonly scenarios: readonly Scenario[];
  readonly players: readonly Player[];
  /** Picks from the points of all the scenarios whose clean run passed. */
  choose(points: Point[]): readonly Point[];
  /** `what` is a point, or a scenario's name for its clean run. */
  onOutcome(what: string, outcome: Pick<Outcome, "failures" | "journal" | "struck">): void;
}

/** Gives each player the next item as it becomes free. */
async function share<T>(items: readonly T[], players: readonly Player[], work: (item: T, play: Player) => unknown) {
  const left = items.values();
  await Promise.all(
    players.map(async (play) => {
      for (const item of left) await work(item, play);
    }),
  );
}

const brokenOff = (error: unknown) => ({
  failures: [`broke-off: ${describeError(error)}`],
  journal: [],
  struck: false,
});

/** Runs each scenario cleanly, and then once for each chosen point. Gives a tally by scenario. */
export async function explore(exploration: Exploration): Promise<Map<string, Tally>> {
  const { scenarios, players } = exploration;
  const tallies = new Map(scenarios.map(({ name }) => [name, { found: 0, struck: 0, missed: 0, failed: 0 }]));
  const cleanRuns = new Map<string, Outcome & { scenario: Scenario }>();

  await share(scenarios, players, async (scenario, play) => {
    const outcome = await play(scenario).catch(brokenOff);
    exploration.onOutcome(scenario.name, outcome);
    if (outcome.failures.length > 0) tallies.get(scenario.name).failed++;
    else cleanRuns.set(scenario.name, { ...outcome, scenario });
  });

  const points = scenarios.flatMap(({ name, focus = /./ }) => {
    const calls = (cleanRuns.get(name)?.calls ?? []).filter(({ shape }) => focus.test(shape));
    return pointsOf(name, calls);
  });
  for (const { scenario } of points) tallies.get(scenario).found++;

  const chosen = exploration.choose(points).filter(({ scenario }) => cleanRuns.has(scenario));
  await share(chosen, players, async (point, play) => {
    const { scenario, state } = cleanRuns.get(point.scenario);
    const outcome = await play(scenario, { point, clean: state }).catch(brokenOff);
    exploration.onOutcome(formatPoint(point), outcome);
    const tally = tallies.get(point.scenario);
    tally[outcome.struck ? "struck" : "missed"]++;
    if (outcome.failures.length > 0) tally.failed++;
  });
  return tallies;
}
