import { availableParallelism, cpus, loadavg } from "node:os";
import { parseArgs } from "node:util";
import { cleanUp } from "../../test/support/cleanup.ts";
import { columns, report, runScript } from "../script.ts";
import { BENCHMARKS } from "./catalog.ts";
import type { Benchmark } from "./figures.ts";
import { record, type Result } from "./results.ts";
import { HEADINGS, missed, row, summarize } from "./summary.ts";

const OPTIONS = {
  list: { type: "boolean" },
  record: { type: "boolean" },
  rounds: { type: "string", default: "3" },
} as const;

const NAMES = BENCHMARKS.map(({ name }) => name);
const MACHINE = `Node.js ${process.versions.node} on ${availableParallelism()} cores of ${cpus()[0]?.model}`;

function named(name: string) {
  const found = BENCHMARKS.find((benchmark) => benchmark.name === name);
  if (!found) throw new Error(`there is no benchmark "${name}"; hack/bench.sh --list names them`);
  return found;
}

function unmetNeed({ needsLab, needsRoot }: Benchmark) {
  if (needsLab && !process.env.BERTH_OPENSTACK_LAB) return "it needs an OpenStack lab in $BERTH_OPENSTACK_LAB";
  return needsRoot && process.getuid?.() !== 0 ? "it needs root" : undefined;
}

/** Leaves out what cannot run here, unless that was asked for by name. */
function choose(names: readonly string[]) {
  return (names.length > 0 ? names.map(named) : BENCHMARKS).filter((benchmark) => {
    const need = unmetNeed(benchmark);
    if (need && names.length > 0) throw new Error(`${benchmark.name} cannot run: ${need}`);
    if (need) console.error(`${benchmark.name}: skipped, since ${need}`);
    return !need;
  });
}

async function measure(benchmark: Benchmark, rounds: number): Promise<Result> {
  const began = performance.now();
  const load = Number(loadavg()[0].toFixed(1));
  const progress = (text: string) =>
    console.error(`${((performance.now() - began) / 1000).toFixed(0).padStart(6)} s  ${text}`);
  const figures = (await benchmark.run({ rounds, progress })).map(summarize);
  progress("done");
  return { machine: MACHINE, load, figures };
}

await runScript(async () => {
  const { values, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
  if (values.list) {
    for (const line of columns(BENCHMARKS.map(({ name, about }) => [name, about]))) console.log(line.trimEnd());
    return 0;
  }
  if (!/^[1-9]\d*$/.test(values.rounds)) throw new Error(`--rounds: expected 1 or more, not "${values.rounds}"`);

  const chosen = choose(positionals);
  const results: Result[] = [];
  for (const [index, benchmark] of chosen.entries()) {
    console.error(`[${index + 1}/${chosen.length}] ${benchmark.name}: ${benchmark.about}`);
    // One that breaks must not cost the figures of the others.
    const result = await measure(benchmark, Number(values.rounds)).catch((error) => void report(error));
    await cleanUp();
    if (result) results.push(result);
    if (result && values.record) record(benchmark.name, result, NAMES);
  }

  const figures = results.flatMap((result) => result.figures);
  console.log(`\n${MACHINE}\n`);
  for (const line of columns([HEADINGS, HEADINGS.map(() => "---"), ...figures.map(row)], " | ")) {
    console.log(`| ${line} |`);
  }
  return results.length < chosen.length || figures.some(missed) ? 1 : 0;
});
