export type Path = readonly PropertyKey[];

export function isMapping(value: unknown): value is Readonly<Record<string, unknown>> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

/** The key of `mapping` that is `name`, in that letter case or else in another. */
export function keyLike(mapping: object, name: string): string | undefined {
  if (Object.hasOwn(mapping, name)) return name;
  return Object.keys(mapping).find((key) => key.toLowerCase() === name.toLowerCase());
}

/** Text copied from a web page has no-break spaces. Those before a value become plain; those inside one stay. */
export function withPlainSpaces(text: string): string {
  return text.replaceAll(/^[ \u00a0-]*(?:[\w.-]+[ \u00a0]*[:=][ \u00a0]*)?/gm, (lead) =>
    lead.replaceAll("\u00a0", " "),
  );
}

/** A parsed YAML or TOML file. Keys are found in any letter case. */
export class Document {
  readonly file: string;
  readonly #data: unknown;
  readonly #lineOf: (path: Path) => number | undefined;

  constructor(file: string, data: unknown, lineOf: (path: Path) => number | undefined = () => undefined) {
    this.file = file;
    this.#data = data;
    this.#lineOf = lineOf;
  }

  /** Undefined for a key that is absent or null. */
  at(path: Path): unknown {
    let value = this.#data;
    for (const step of path) {
      if (typeof step === "number") value = Array.isArray(value) ? value[step] : undefined;
      else value = isMapping(value) ? value[keyLike(value, String(step)) ?? ""] : undefined;
    }
    return value ?? undefined;
  }

  /** A scalar that is not empty, as it was written. */
  text(path: Path): string | undefined {
    const value = this.at(path);
    const scalar =
      typeof value === "string" || typeof value === "number" || typeof value === "bigint" || typeof value === "boolean";
    return scalar && value !== "" ? String(value) : undefined;
  }

  /** The file, and the line of the key or else of the nearest key above it. */
  line(path: Path): string {
    const line = this.#lineOf(path);
    return line === undefined ? this.file : `${this.file}:${line}`;
  }

  place(path: Path): string {
    const key = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`)).join("");
    return key === "" ? this.file : `${this.line(path)}: ${key.replace(/^\./, "")}`;
  }
}
