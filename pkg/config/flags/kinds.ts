import { isIP } from "node:net";
import { parseDuration } from "../duration.ts";

/** One row of a program's flag table. */
export interface Flag<T> {
  readonly description: string;
  /** What `--help` calls the value. A boolean has none, and never takes the next argument. */
  readonly placeholder?: string;
  /** The value when the flag is absent. */
  readonly fallback: T;
  /** The fallback as `--help` shows it. */
  readonly shownFallback?: string | undefined;
  /** One letter, as in kubectl: `-n value`, `-n=value` or `-nvalue`. */
  readonly short?: string;
  /** Left out of `--help`. */
  readonly hidden?: true;
  /** Completes "expected ...". */
  readonly expected: string;
  /** The value after one more use of the flag, or undefined if the text is not acceptable. */
  read(text: string, previous: T): { readonly value: T } | undefined;
}

const accepted = <T>(value: T | undefined) => (value === undefined ? undefined : { value });

/** An empty value means unset, as templates write `--flag=` for what was left blank. */
export function text<Fallback extends string | undefined = undefined>(
  placeholder: string,
  description: string,
  fallback?: Fallback,
): Flag<string | NoInfer<Fallback>>;
export function text(placeholder: string, description: string, fallback?: string): Flag<string | undefined> {
  const read = (value: string) => ({ value: value === "" ? fallback : value });
  return { description, placeholder, fallback, shownFallback: fallback, expected: "text", read };
}

/** Comma-separated, and each use adds to the last. */
export function list(placeholder: string, description: string): Flag<readonly string[]> {
  const items = (value: string) => value.split(",").map((item) => item.trim());
  return {
    description,
    placeholder,
    fallback: [],
    expected: "a comma-separated list",
    read: (value, previous) => ({ value: [...previous, ...items(value).filter(Boolean)] }),
  };
}

/** Each use adds one value, commas and all. */
export function repeated(placeholder: string, description: string): Flag<readonly string[]> {
  const read = (value: string, previous: readonly string[]) => ({ value: [...previous, value].filter(Boolean) });
  return { description, placeholder, fallback: [], expected: "text", read };
}

export function boolean(description: string, fallback: boolean): Flag<boolean> {
  return {
    description,
    fallback,
    shownFallback: String(fallback),
    expected: "true or false",
    read(value) {
      if (/^(1|t|true)$/i.test(value)) return { value: true };
      return /^(0|f|false)$/i.test(value) ? { value: false } : undefined;
    },
  };
}

export function integer<Fallback extends number | undefined>(
  description: string,
  fallback: Fallback,
  { min, max }: { readonly min: number; readonly max: number },
): Flag<number | Fallback> {
  return {
    description,
    placeholder: "number",
    fallback,
    shownFallback: fallback?.toString(),
    expected: `a whole number from ${min} to ${max}`,
    read: (value) => (/^\d+$/.test(value) && +value >= min && +value <= max ? { value: +value } : undefined),
  };
}

export function decimal(description: string): Flag<number | undefined> {
  const read = (value: string) => (/^-?\d+(\.\d+)?$/.test(value) ? { value: +value } : undefined);
  return { description, placeholder: "number", fallback: undefined, expected: "a number such as 20 or 0.5", read };
}

export function choice<const T extends string>(description: string, choices: readonly [T, ...T[]]): Flag<T> {
  return {
    description,
    placeholder: choices.join("|"),
    fallback: choices[0],
    shownFallback: choices[0],
    expected: choices.join(" or "),
    read: (value) => accepted(choices.find((candidate) => candidate === value || value === "")),
  };
}

export function ipAddress(description: string, fallback: string): Flag<string> {
  return {
    description,
    placeholder: "address",
    fallback,
    shownFallback: fallback,
    expected: "an IPv4 or IPv6 address",
    read: (value) => (isIP(value) === 0 ? undefined : { value }),
  };
}

/** Written as Go does, and read into milliseconds. */
export function duration(description: string, fallbackSeconds: number, { zero = false } = {}): Flag<number> {
  return {
    description,
    placeholder: "duration",
    fallback: fallbackSeconds * 1000,
    shownFallback: `${fallbackSeconds}s`,
    expected: `a duration${zero ? "" : " above zero"} with a unit, such as 90s or 1m30s`,
    read(value) {
      const ms = parseDuration(value) ?? -1;
      return ms >= (zero ? 0 : 1) ? { value: ms } : undefined;
    },
  };
}

/** For flags that are accepted only so that another program's command line starts this one. */
export const ignoredSwitch: Flag<boolean> = { ...boolean("", false), hidden: true };
export const ignoredValue: Flag<string | undefined> = { ...text("value", ""), hidden: true };
