import { beforeAll, expect, test } from "vitest";
import { allScenarios } from "./catalog.ts";
import { explore, type Tally } from "./explorer.ts";
import { FAULTS } from "./faults.ts";
import { forkedPlayer } from "./players.ts";
import { parsePoint, sample } from "./points.ts";

const POINTS_PER_SCENARIO = 4;
const SEED = process.env.BERTH_SEED ?? "1";

const scenarios = await allScenarios();
const outcomes = new Map<string, { failures: readonly string[]; struck: boolean }>();
let tallies: Map<string, Tally>;

beforeAll(async () => {
  tallies = await explore({
    scenarios,
    players: [forkedPlayer(), forkedPlayer()],
    choose: (points) => sample(points, POINTS_PER_SCENARIO * scenarios.length, SEED),
    onOutcome: (what, { failures, struck }) => outcomes.set(what, { failures, struck }),
  });
}, 20 * 60_000);

test.each(scenarios.map(({ name }) => name))("%s loses and leaks nothing, with a fault or without", (name) => {
  const failures = [...outcomes]
    .filter(([what]) => what.split(":")[0] === name)
    .flatMap(([what, outcome]) => outcome.failures.map((failure) => `hack/faults.sh --replay '${what}': ${failure}`));
  expect(failures).toEqual([]);
  expect(tallies.get(name).struck).toBeGreaterThan(0);
});

test("every fault strikes somewhere in the sample", () => {
  const struck = [...outcomes].filter(([, outcome]) => outcome.struck).map(([what]) => parsePoint(what).fault);
  expect(new Set(struck)).toEqual(new Set(FAULTS));
});
