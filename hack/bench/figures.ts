export interface Figure {
  readonly what: string;
  readonly unit: string;
  readonly samples: readonly number[];
  /** The most that the median may be. */
  readonly target?: number;
  /** For a time: the same machine's floor, sampled in turn with it. The ratio travels better than the time. */
  readonly reference?: readonly number[];
}

export interface Benchmark {
  readonly name: string;
  readonly about: string;
  /** It runs on the OpenStack lab, and a run of all benchmarks skips it if there is none. */
  readonly needsLab?: true;
  /** What it leaves with `defer` is undone before the next one runs. */
  run(): Promise<Figure[]>;
}

export function median(samples: readonly number[]) {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** The least sample that this share of them does not exceed. */
export const percentile = (samples: readonly number[], percent: number) =>
  samples.toSorted((a, b) => a - b)[Math.ceil((samples.length * percent) / 100) - 1];

/** A figure without samples has missed. */
export const missed = ({ samples, target = Number.POSITIVE_INFINITY }: Figure) => !(median(samples) <= target);

const rounded = (value: number) => String(Number(value.toFixed(value < 10 ? 1 : 0)));

export const HEADINGS = ["Figure", "Median", "Range", "Samples", "Reference", "Ratio", "Target"];

export function row(figure: Figure) {
  const { what, unit, samples, target, reference } = figure;
  return [
    what,
    `${rounded(median(samples))} ${unit}`,
    samples.length > 1 ? `${rounded(Math.min(...samples))}-${rounded(Math.max(...samples))}` : "",
    String(samples.length),
    reference ? `${rounded(median(reference))} ${unit}` : "",
    reference ? (median(samples) / median(reference)).toFixed(1) : "",
    target === undefined ? "" : `${target} ${unit}: ${missed(figure) ? "MISSED" : "met"}`,
  ];
}
