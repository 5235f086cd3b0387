import { z } from "zod";
import type { Findings } from "../findings.ts";
import { complaint, type Kind } from "../kinds.ts";
import { nearest, readsAsName } from "../wording.ts";
import { type Document, isMapping, keyLike, type Path } from "./document.ts";

export function field<T>(kind: Kind<T>) {
  const error = ({ input }: { readonly input?: unknown }) =>
    input === undefined ? `is missing; set it to ${kind.expected}` : `expected ${kind.expected}`;
  // The reference takes a key's values from this description.
  const scalar = z.string({ error }).describe(kind.expected);
  return scalar.transform((written, context) => {
    const value = kind.read(written);
    if (value === undefined) context.addIssue(complaint(kind, written));
    return value ?? z.NEVER;
  });
}

export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  const keys = Object.keys(shape).join(", ");
  return z.object(shape, {
    error: ({ input }) => `${input === undefined ? "is missing; add it with" : "expected"} keys among ${keys}`,
  });
}

export function list<Item extends z.ZodType>(item: Item, example: string) {
  return z.array(item, {
    error: ({ input }) => `${input === undefined ? "is missing; set it to" : "expected"} a list such as ${example}`,
  });
}

/** What an unknown key is: a mistake in berth's own files, and only suspect in those that it inherits. */
export type Strictness = "strict" | "lenient";

/** The document as `schema` reads it, or undefined with every problem noted. */
export function check<Schema extends z.ZodType>(
  document: Document,
  schema: Schema,
  strictness: Strictness,
  findings: Findings,
): z.output<Schema> | undefined {
  const blanks: Path[] = [];

  /** Spells keys as the schema does, turns scalars into text, and drops what is empty or unknown. */
  function tidy(wrapped: unknown, path: Path): unknown {
    const expected = unwrap(wrapped);
    const value = document.at(path);
    if (Array.isArray(value))
      return expected instanceof z.ZodArray ? value.map((_, index) => tidy(expected.element, [...path, index])) : value;
    if (!isMapping(value)) return value instanceof Date ? value : scalar(expected, path);
    if (!(expected instanceof z.ZodObject)) return value;
    const tidied = new Map<string, unknown>();
    for (const written of Object.keys(value)) {
      const key = keyLike(expected.shape, written);
      if (key === undefined) unknown(path, written, Object.keys(expected.shape));
      else if (tidied.has(key))
        findings.problem(document.place([...path, key]), "is given twice, in different letter case; keep one");
      else tidied.set(key, tidy(expected.shape[key], [...path, key]));
    }
    return Object.fromEntries(tidied);
  }

  function scalar(expected: unknown, path: Path): string | undefined {
    const written = document.text(path);
    if (written === undefined && expected instanceof z.ZodString) blanks.push(path);
    return written;
  }

  function unknown(parent: Path, name: string, known: readonly string[]): void {
    const path = [...parent, name];
    const shown = readsAsName(name) && document.at(path) !== undefined;
    const place = shown ? document.place(path) : document.line(path);
    const meant = nearest(name, known);
    const fix = meant === undefined ? `the keys here are ${known.join(", ")}` : `did you mean ${meant}?`;
    if (strictness === "strict") findings.problem(place, `unknown key; ${fix}`);
    else findings.warn(place, `unknown key is ignored; ${fix}`);
  }

  const result = schema.safeParse(tidy(schema, []) ?? {});
  for (const { path, message } of result.error?.issues ?? []) findings.problem(document.place(path), message);
  // A template that left `deleteNodes:` blank did not ask for the default.
  const reported = new Set(result.error?.issues.map(({ path }) => document.place(path)));
  for (const place of strictness === "strict" ? blanks.map((path) => document.place(path)) : [])
    if (!reported.has(place)) findings.problem(place, "has no value; give it one, or remove the key");
  return result.data;
}

function unwrap(schema: unknown): unknown {
  if (schema instanceof z.ZodPipe) return unwrap(schema.in);
  const wraps = schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return wraps ? unwrap(schema.unwrap()) : schema;
}
