import { type Figure, median, type RatioGoal } from "./figures.ts";

interface Spread {
  readonly median: number;
  readonly least: number;
  readonly most: number;
  readonly count: number;
}

/** A figure as it is shown and recorded. */
export interface Summary extends Omit<Figure, "samples" | "reference"> {
  readonly value: Spread;
  readonly reference?: Spread;
}

const kept = (value: number) => Number(value.toPrecision(6));

const spreadOf = (samples: readonly number[]): Spread => ({
  median: kept(median(samples)),
  least: kept(Math.min(...samples)),
  most: kept(Math.max(...samples)),
  count: samples.length,
});

export function summarize({ samples, reference, ...rest }: Figure): Summary {
  return { ...rest, value: spreadOf(samples), ...(reference && { reference: spreadOf(reference) }) };
}

interface Goal {
  readonly text: string;
  readonly met: boolean;
  /** How much of the allowance is used: past 1 is a miss. */
  readonly used: number;
}

/** A target in one of these is for the median. Anything else is counted, and every sample must be within it. */
const NOISY_UNITS = ["ms", "s", "MiB", "% of a core"];

const ratioOf = ({ value, reference }: Summary) => value.median / (reference?.median ?? Number.NaN);

export function rounded(value: number) {
  const digits = Math.abs(value) < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en", digits);
}

function ratioGoal(goal: RatioGoal, ratio: number): Goal {
  if ("atLeast" in goal) {
    return { text: `ratio at least ${rounded(goal.atLeast)}`, met: ratio >= goal.atLeast, used: goal.atLeast / ratio };
  }
  return "below" in goal
    ? { text: `ratio below ${rounded(goal.below)}`, met: ratio < goal.below, used: ratio / goal.below }
    : { text: `ratio at most ${rounded(goal.atMost)}`, met: ratio <= goal.atMost, used: ratio / goal.atMost };
}

export function goalsOf(summary: Summary): Goal[] {
  const { value, unit, target, ratio } = summary;
  const judged = NOISY_UNITS.includes(unit) ? value.median : value.most;
  const limit = (most: number) => ({
    text: `at most ${rounded(most)} ${unit}`,
    met: judged <= most,
    used: judged === 0 ? 0 : judged / most,
  });
  return [...(target === undefined ? [] : [limit(target)]), ...(ratio ? [ratioGoal(ratio, ratioOf(summary))] : [])];
}

/** A figure without samples has missed. */
export const missed = (summary: Summary) => summary.value.count === 0 || goalsOf(summary).some(({ met }) => !met);

export const HEADINGS = ["Figure", "Median", "Range", "Samples", "Reference", "Ratio", "Goal"];

const range = ({ least, most }: Spread) => (least < most ? `${rounded(least)}-${rounded(most)}` : "");

const shownRatio = (ratio: number) => (ratio < 0.1 && ratio > 0 ? ratio.toPrecision(2) : ratio.toFixed(2));

export function row(summary: Summary) {
  const { what, unit, value, reference, against } = summary;
  const spread = reference && range(reference) && ` (${range(reference)})`;
  return [
    what,
    `${rounded(value.median)} ${unit}`,
    range(value),
    String(value.count),
    reference ? `${against ? `${against}: ` : ""}${rounded(reference.median)} ${unit}${spread}` : "",
    reference ? shownRatio(ratioOf(summary)) : "",
    goalsOf(summary)
      .map(({ text, met }) => `${text}: ${met ? "met" : "MISSED"}`)
      .join("; "),
  ];
}
