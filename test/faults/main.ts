import { parseArgs } from "node:util";
import { columns, runScript } from "../../hack/script.ts";
import { allScenarios } from "./catalog.ts";
import { explore, type Tally } from "./explorer.ts";
import { forkedPlayer } from "./players.ts";
import { formatPoint, type Point, parsePoint, sample, strikesCreate } from "./points.ts";
import type { Scenario } from "./scenario.ts";

const OPTIONS = {
  clean: { type: "boolean" },
  list: { type: "boolean" },
  lab: { type: "boolean" },
  match: { type: "string", default: "" },
  sample: { type: "string" },
  seed: { type: "string", default: "1" },
  replay: { type: "string", multiple: true },
  jobs: { type: "string", default: "1" },
} as const;

function count(flag: string, text: string) {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${flag} takes a whole number from 1, not "${text}"`);
  return Number(text);
}

/** A scenario's whole name picks it alone. Anything else picks all that start with it. */
function select(all: readonly Scenario[], names: readonly string[]) {
  const picked = names.flatMap((given) => {
    const exact = all.filter(({ name }) => name === given);
    const found = exact.length > 0 ? exact : all.filter(({ name }) => name.startsWith(given));
    if (found.length > 0) return found;
    throw new Error(`no scenario's name starts with "${given}"; there are ${all.map(({ name }) => name).join(", ")}`);
  });
  return names.length === 0 ? all : all.filter((scenario) => picked.includes(scenario));
}

function printTallies(tallies: ReadonlyMap<string, Tally>) {
  const keys = ["found", "struck", "missed", "failed"] as const;
  const total = Object.fromEntries(
    keys.map((key) => [key, [...tallies.values()].reduce((sum, one) => sum + one[key], 0)]),
  );
  const rows = [...tallies, ["total", total]].map(([name, tally]) => [name, ...keys.map((key) => String(tally[key]))]);
  console.log(["", ...columns([["scenario", "points", "played", "not reached", "failed"], ...rows])].join("\n"));
  console.log(`\n${total.struck} fault points, ${total.failed} failed, in ${Math.round(process.uptime())} s`);
  return total;
}

async function main() {
  const { values, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
  const { lab = false, replay: replays } = values;
  const jobs = count("jobs", values.jobs);
  const size = values.sample === undefined ? undefined : count("sample", values.sample);
  const match = new RegExp(values.match);
  const given = replays?.filter((text) => text.includes(":")).map(parsePoint);
  const offered = (await allScenarios()).filter((scenario) => !lab || scenario.lab);
  const scenarios = select(offered, replays?.map((text) => text.split(":")[0]) ?? positionals);

  function choose(points: Point[]) {
    if (given) return given;
    if (values.clean) return [];
    const fitting = points.filter((point) => (!lab || strikesCreate(point)) && match.test(formatPoint(point)));
    const chosen = size === undefined ? fitting : sample(fitting, size, values.seed);
    if (!values.list) return chosen;
    for (const point of chosen) console.log(formatPoint(point));
    return [];
  }

  let played = 0;
  const tallies = await explore({
    scenarios,
    players: Array.from({ length: jobs }, () => forkedPlayer({ lab })),
    choose,
    onOutcome(what, { failures, journal, struck }) {
      if (++played % 100 === 0) console.error(`${played} runs in ${Math.round(process.uptime())} s`);
      const isAsked = replays?.includes(what);
      if (isAsked || (replays && failures.length > 0)) console.log(journal.join("\n"));
      if (what.includes(":") && !struck) console.log(`not reached: ${what}`);
      else if (lab && failures.length === 0) console.log(`passed: ${what}`);
      if (failures.length === 0) return;
      console.log(`FAILED hack/faults.sh${lab ? " --lab" : ""} --replay '${what}'`);
      for (const failure of isAsked ? failures : failures.slice(0, 5)) console.log(`  ${failure}`);
    },
  });
  const { failed, struck, missed } = printTallies(tallies);
  return failed > 0 || (struck === 0 && missed > 0) ? 1 : 0;
}

await runScript(main);
