import { readFileSync } from "node:fs";
import { type Program, until } from "../../test/support/process.ts";
import type { Benchmark, Figure, Run } from "./figures.ts";
import { type LargeCluster, startLargeCluster } from "./large-cluster.ts";

const FULL = { nodes: 5000, ports: 10_000 };
const SCALE = 10;
const WINDOW_MS = 10_000;
/** V8 goes on compiling and collecting after a start, at two or three times the steady cost. */
const SETTLE_MS = 30_000;
/** The default both of the Nodes' refresh and of the gateway's resync. */
const RESYNC_MS = 300_000;
const NODE_OPTIONS = `--import=${new URL("probe.mjs", import.meta.url)}`;

const peakMiB = ({ pid }: Program) =>
  Number(/^VmHWM:\s*(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;

async function probe(program: Program): Promise<{ cpuMs: number; stallMs: number }> {
  const from = program.stdout.length;
  process.kill(program.pid, "SIGUSR2");
  const [, answer] = await until("the probe to answer", () => /^probe (.*)\n/m.exec(program.stdout.slice(from)));
  return JSON.parse(answer);
}

/** What one berth-ccm uses in each of some windows, while kubelets report. */
async function observe(large: LargeCluster, ccm: Program, rounds: number) {
  const windows: { cpuPercent: number; stallMs: number }[] = [];
  let before = await probe(ccm);
  while (windows.length < rounds) {
    const began = performance.now();
    await large.reportStatus(WINDOW_MS);
    const after = await probe(ccm);
    const cpuPercent = (100 * (after.cpuMs - before.cpuMs)) / (performance.now() - began);
    windows.push({ cpuPercent, stallMs: after.stallMs });
    before = after;
  }
  return windows;
}

async function measure(large: LargeCluster, size: typeof FULL, { rounds, progress }: Run) {
  progress(`growing to ${size.nodes} Nodes and ${size.ports} ports`);
  await large.growTo(size);

  progress("with a resync in every window");
  const hurried = await large.startBerth({ resyncMs: WINDOW_MS, env: { NODE_OPTIONS, PROBE_STALLS: "1" } });
  const earlier = await hurried.refreshed();
  const busy = await observe(large, hurried, rounds);
  // On a busy machine a refresh can outlast its window, which then holds only a part of its cost.
  const resyncsPerWindow = Math.min(((await hurried.refreshed()) - earlier) / size.nodes / rounds, 1);
  if (resyncsPerWindow === 0) throw new Error("no Node was refreshed in any window; use an idler machine");
  const peaks = [peakMiB(hurried)];
  await hurried.stop();

  progress("between resyncs");
  const plain = await large.startBerth({ env: { NODE_OPTIONS } });
  await large.reportStatus(SETTLE_MS);
  const quiet = await observe(large, plain, rounds);
  peaks.push(peakMiB(plain));
  await plain.stop();

  const share = WINDOW_MS / RESYNC_MS / resyncsPerWindow;
  return {
    memory: [Math.max(...peaks)],
    cpu: quiet.map(({ cpuPercent }, round) => (1 - share) * cpuPercent + share * busy[round].cpuPercent),
    stall: [Math.max(...busy.map(({ stallMs }) => stallMs))],
  };
}

export const steady: Benchmark = {
  name: "steady",
  about: `memory, CPU and stalls with ${FULL.nodes} Nodes and ${FULL.ports} service ports, and with a tenth of them`,
  async run(run): Promise<Figure[]> {
    const large = await startLargeCluster();
    const tenth = await measure(large, { nodes: FULL.nodes / SCALE, ports: FULL.ports / SCALE }, run);
    const full = await measure(large, FULL, run);
    const of = (key: keyof typeof full) => ({
      samples: full[key],
      reference: tenth[key],
      against: "a tenth of the size",
    });
    const ratio = { atMost: SCALE };
    return [
      { what: "5,000 Nodes and 10,000 ports: peak memory", unit: "MiB", ...of("memory"), target: 256, ratio },
      { what: "5,000 Nodes and 10,000 ports: CPU", unit: "% of a core", ...of("cpu"), target: 5, ratio },
      { what: "5,000 Nodes and 10,000 ports: longest stall", unit: "ms", ...of("stall"), target: 200 },
    ];
  },
};
