import { readdirSync } from "node:fs";
import { type Program, until } from "../../support/process.ts";

const MIB = 2 ** 20;

/** The Node.js option that a process needs for `measure`. */
export const PROBE = `--import=${new URL("probe.mjs", import.meta.url).href}`;

export interface Usage {
  readonly atMs: number;
  /** The heap and its buffers, after a full collection. */
  readonly liveMiB: number;
  readonly residentMiB: number;
  readonly descriptors: number;
}

/** The allowances cover what comes and goes with the work in hand, such as compiled code and pooled connections. */
const GAUGES = [
  { key: "liveMiB", name: "live memory, MiB", allowed: 2 },
  { key: "residentMiB", name: "resident memory, MiB", allowed: 15 },
  { key: "descriptors", name: "file descriptors", allowed: 5 },
] as const;

export async function measure(program: Program): Promise<Usage> {
  const printed = program.stdout.length;
  process.kill(program.pid, "SIGUSR2");
  const [line] = await until(`${program.name} to report its memory`, () => /^.+\n/.exec(program.stdout.slice(printed)));
  const { heapUsed, external, rss } = JSON.parse(line);
  return {
    atMs: performance.now(),
    liveMiB: (heapUsed + external) / MIB,
    residentMiB: rss / MIB,
    descriptors: readdirSync(`/proc/${program.pid}/fd`).length,
  };
}

const median = (values: readonly number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/**
 * How much each gauge grew, once the first third of the samples has warmed the process up. The slope is the median of
 * those between all pairs of samples (Theil-Sen), which a busy moment does not move. Too few samples are never flat.
 */
export function trends(samples: readonly Usage[]) {
  const warm = samples.slice(Math.floor(samples.length / 3));
  const spanMs = warm.length > 0 ? warm[warm.length - 1].atMs - warm[0].atMs : 0;
  const pairs = warm.flatMap((early, index) => warm.slice(index + 1).map((late) => ({ early, late })));
  return GAUGES.map(({ key, name, allowed }) => {
    const growth = spanMs * median(pairs.map(({ early, late }) => (late[key] - early[key]) / (late.atMs - early.atMs)));
    return { name, level: median(warm.map((sample) => sample[key])), growth, allowed, spanMs, flat: growth <= allowed };
  });
}
