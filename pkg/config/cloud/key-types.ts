import { canonicalCIDR } from "../../net/address.ts";
import * as kinds from "../kinds.ts";
import { insteadOf } from "../wording.ts";

export type Assigned<T> = { readonly value: T; readonly warning?: string } | { readonly problem: string };

/** One key of cloud.conf: what the reference says of it, and how a line changes its value. */
export interface Key<T> {
  readonly type: "text" | "secret" | "boolean" | "integer" | "duration" | "list";
  /** As a file would write it. Empty when there is none. */
  readonly default: string;
  readonly meaning: string;
  /** The values that a text takes, where they are few. */
  readonly choices?: readonly string[];
  readonly initial: T;
  /** `written` is undefined when the line has no `=`. */
  assign(written: string | undefined, previous: T): Assigned<T>;
}

const needsValue = { problem: "has no value; write key = value, or remove the line" };

/** An empty value unsets the key, default and all. */
function textual<T extends string>(
  meaning: string,
  fallback: T | undefined,
  read: (written: string) => Assigned<T | undefined>,
): Key<T | undefined> {
  return {
    type: "text",
    default: fallback ?? "",
    meaning,
    initial: fallback,
    assign(written) {
      if (written === undefined) return needsValue;
      return written === "" ? { value: undefined } : read(written);
    },
  };
}

function parsed<T>(kind: kinds.Kind<T>, written: string | undefined): Assigned<T> {
  if (written === undefined) return needsValue;
  const value = kind.read(written);
  return value === undefined ? { problem: kinds.complaint(kind, written) } : { value };
}

export function text(meaning: string, fallback?: string): Key<string | undefined> {
  return textual(meaning, fallback, (value) => ({ value }));
}

export function secret(meaning: string): Key<string | undefined> {
  return { ...text(meaning), type: "secret" };
}

export function checked<T extends string>(meaning: string, kind: kinds.Kind<T>, fallback?: T): Key<T | undefined> {
  return textual(meaning, fallback, (written) => parsed(kind, written));
}

/** The first choice is the default. Clouds may know others, so another value is kept, with a warning. */
export function usually(meaning: string, ...choices: readonly string[]): Key<string | undefined> {
  const kind = kinds.choice(...choices);
  const key = textual(meaning, choices[0], (written) => {
    const value = kind.read(written);
    return value === undefined ? { value: written, warning: kinds.complaint(kind, written) } : { value };
  });
  return { ...key, choices };
}

export function boolean(meaning: string, initial = false): Key<boolean> {
  const assign = (written = "true") => parsed(kinds.boolean, written);
  return { type: "boolean", default: String(initial), meaning, initial, assign };
}

export function integer(meaning: string, initial: number): Key<number> {
  const kind = kinds.integer(0);
  return { type: "integer", default: String(initial), meaning, initial, assign: (written) => parsed(kind, written) };
}

/** In milliseconds. */
export function duration(meaning: string, seconds: number): Key<number> {
  const kind = kinds.duration("0s");
  const assign = (written: string | undefined) => parsed(kind, written);
  return { type: "duration", default: `${seconds}s`, meaning, initial: seconds * 1000, assign };
}

/** Each line adds one name, and a line without `=` starts the list again. */
export function names(meaning: string): Key<readonly string[]> {
  return {
    type: "list",
    default: "",
    meaning,
    initial: [],
    assign(written, previous) {
      if (written === undefined) return { value: [] };
      const value = [...previous, written];
      if (written === "") return { value, warning: "adds an empty name, which matches no network; remove the line" };
      if (!written.includes(",")) return { value };
      return { value, warning: "is read as one name, commas included; repeat the key for each network" };
    },
  };
}

export function cidrs(meaning: string): Key<readonly string[]> {
  return {
    type: "text",
    default: "",
    meaning,
    initial: [],
    assign(written) {
      if (written === undefined) return needsValue;
      const items = written.split(/[\s,]+/).filter((item) => item !== "");
      const value = items.flatMap((item) => canonicalCIDR(item) ?? []);
      const bad = items.find((item) => canonicalCIDR(item) === undefined);
      if (bad === undefined) return { value };
      return { value, warning: `expected CIDRs such as 192.0.2.0/24${insteadOf(bad)}; other items are skipped` };
    },
  };
}
