import { randomInt } from "node:crypto";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { columns, runScript } from "../../../hack/script.ts";
import { programs } from "../../support/process.ts";
import { startSite } from "./site.ts";
import { Soak } from "./soak.ts";
import { trends, type Usage } from "./usage.ts";

const MINUTE = 60_000;
/** The rest of the run is under one leader. */
const SHARE_WITH_KILLS = 0.3;
/** In a shorter run the leader is still warming up. */
const FEWEST_MINUTES_FOR_A_TREND = 10;
/** The API server's tokens last a day. */
const MOST_MINUTES = 1200;

function readOptions() {
  const { values } = parseArgs({ options: { minutes: { type: "string", default: "20" }, seed: { type: "string" } } });
  const minutes = Number(values.minutes);
  if (!(minutes >= 1 && minutes <= MOST_MINUTES)) {
    throw new Error(`--minutes is "${values.minutes}"; give a number from 1 to ${MOST_MINUTES}`);
  }
  return { minutes, seed: values.seed ?? String(randomInt(1_000_000)) };
}

const say = (line: string) => console.log(`${process.uptime().toFixed(0).padStart(5)} s  ${line}`);

function printTable(rows: string[][]) {
  console.log(["", ...columns(rows).map((line) => line.trimEnd())].join("\n"));
}

/** Prints the trends, and gives a problem for each that is not flat. */
function judge(samples: readonly Usage[]) {
  const found = trends(samples);
  printTable([
    [`the leader's last ${(found[0].spanMs / MINUTE).toFixed(1)} minutes`, "median", "growth", "allowed"],
    ...found.map(({ name, level, growth, allowed }) =>
      [name, level?.toFixed(1), growth.toFixed(1), allowed].map(String),
    ),
  ]);
  return found.filter(({ flat }) => !flat).map(({ name }) => `not flat: ${name}`);
}

function keepLogs() {
  const folder = mkdtempSync(join(tmpdir(), "berth-soak-"));
  for (const [index, { name, output }] of programs.entries())
    writeFileSync(join(folder, `${name}-${index}.log`), output);
  console.log(`berth's logs are in ${folder}`);
}

await runScript(async () => {
  const { minutes, seed } = readOptions();
  say(`hack/soak.sh --minutes ${minutes} --seed ${seed}`);
  const soak = new Soak(await startSite(), seed, say);
  let passed = false;
  try {
    await soak.start();
    say("churn, with leaders that come and go");
    await soak.changeLeaders(minutes * MINUTE * SHARE_WITH_KILLS);
    say("churn, under one leader");
    const samples = await soak.keepLeader(minutes * MINUTE * (1 - SHARE_WITH_KILLS));
    say("no more faults");
    await soak.finish();

    const { calls, struck } = soak.weather;
    printTable([...soak.counts, ["cloud calls", calls], ["of which faulted", struck]].map((row) => row.map(String)));
    const judged = minutes >= FEWEST_MINUTES_FOR_A_TREND;
    const problems = [...soak.problems, ...(judged ? judge(samples) : [])];
    if (!judged) console.log(`\nGrowth was not judged: that takes ${FEWEST_MINUTES_FOR_A_TREND} minutes.`);
    passed = problems.length === 0;
    console.log(passed ? "\nPassed" : `\nFailed:\n${problems.join("\n")}`);
    return passed ? 0 : 1;
  } finally {
    if (!passed) keepLogs();
  }
});
