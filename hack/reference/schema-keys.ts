import { z } from "zod";
import { code } from "./markdown.ts";

/** A key's meaning. With two parts, the second says what holds without the key, where the schema has no default. */
export type Meaning = string | readonly [meaning: string, otherwise: string];

interface Key {
  readonly path: string;
  readonly values: string;
  readonly optional: boolean;
  readonly fallback?: unknown;
}

/** The schema of what is written, and what its wrappers say about its absence. */
function peel(schema: unknown): { readonly inner: unknown } & Pick<Key, "optional" | "fallback"> {
  if (schema instanceof z.ZodPipe) return peel(schema.in);
  if (schema instanceof z.ZodOptional) return { ...peel(schema.unwrap()), optional: true };
  if (schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault)
    return { ...peel(schema.unwrap()), optional: true, fallback: schema.def.defaultValue };
  return { inner: schema, optional: false };
}

function keysOf(schema: unknown, path: string): Key[] {
  const { inner, ...absence } = peel(schema);
  const item = inner instanceof z.ZodArray ? peel(inner.element).inner : undefined;
  const below = ({ shape }: z.ZodObject, prefix: string) =>
    Object.entries(shape).flatMap(([name, child]) => keysOf(child, prefix + name));
  if (inner instanceof z.ZodObject) {
    const keys = below(inner, path && `${path}.`);
    // The absence of a section matters only if it does not stand for its defaults.
    return absence.optional && absence.fallback === undefined
      ? [{ path, values: "section", ...absence }, ...keys]
      : keys;
  }
  if (item instanceof z.ZodObject)
    return [{ path, values: "list of sections", ...absence }, ...below(item, `${path}[].`)];
  const scalar = item ?? inner;
  if (!(scalar instanceof z.ZodString)) throw new Error(`${path}: the reference cannot describe this kind of schema`);
  const values = scalar.description.replace(/^a duration .* from/, "a duration from");
  return [{ path, values: item ? `list (${values})` : values, ...absence }];
}

const UNITS = Object.entries({ h: 3_600_000, m: 60_000, s: 1000, ms: 1 });

function written({ fallback, values }: Key): string {
  if (Array.isArray(fallback)) return `[${fallback.join(", ")}]`;
  if (!values.startsWith("a duration")) return typeof fallback === "string" ? fallback : JSON.stringify(fallback);
  const [unit, size] = UNITS.find(([, ms]) => Number(fallback) % ms === 0);
  return `${Number(fallback) / size}${unit}`;
}

/** Key, values, default and meaning of everything that a schema reads. Throws unless `meanings` has exactly its keys. */
export function keyRows(schema: z.ZodType, meanings: Readonly<Record<string, Meaning>>): string[][] {
  const keys = keysOf(schema, "");
  const problems = [
    ...keys.filter(({ path }) => !meanings[path]).map(({ path }) => `${path} has no meaning`),
    ...Object.keys(meanings)
      .filter((name) => !keys.some(({ path }) => path === name))
      .map((name) => `${name} is no key`),
  ];
  if (problems.length > 0) throw new Error(`${problems.join("; ")}: edit hack/reference/configuration.ts`);
  return keys.map((key) => {
    const [meaning, otherwise = ""] = [meanings[key.path]].flat();
    const absent = key.fallback === undefined ? otherwise : code(written(key));
    return [code(key.path), key.values, key.optional ? absent : "required", meaning];
  });
}
