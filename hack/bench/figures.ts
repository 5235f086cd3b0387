/** What a figure's median, divided by its reference's, has to be. */
export type RatioGoal = { readonly atMost: number } | { readonly below: number } | { readonly atLeast: number };

export interface Figure {
  readonly what: string;
  readonly unit: string;
  readonly samples: readonly number[];
  /** The most that it may be: the median of a time or a size, and every sample of a count. */
  readonly target?: number;
  /** Sampled on the same machine, in turn with the figure. The ratio travels better than the time. */
  readonly reference?: readonly number[];
  /** Names the reference. */
  readonly against?: string;
  readonly ratio?: RatioGoal;
}

export interface Run {
  /** How often to repeat the timed part. */
  readonly rounds: number;
  readonly progress: (text: string) => void;
}

export interface Benchmark {
  readonly name: string;
  readonly about: string;
  /** A run of all benchmarks skips one whose need is not met. */
  readonly needsLab?: true;
  readonly needsRoot?: true;
  /** What it leaves with `defer` is undone before the next one runs. */
  run(run: Run): Promise<Figure[]>;
}

export function median(samples: readonly number[]) {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** The least sample that this share of them does not exceed. */
export const percentile = (samples: readonly number[], percent: number) =>
  samples.toSorted((a, b) => a - b)[Math.ceil((samples.length * percent) / 100) - 1];
