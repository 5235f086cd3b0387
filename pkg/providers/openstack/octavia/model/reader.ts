import type { Notice } from "../../../../cloudprovider/loadbalancer.ts";
import { nearest } from "../../../../config/wording.ts";
import { type Annotation, annotations, PREFIX } from "./annotations.ts";

/** An event has room for about a thousand characters, and an annotation for 256 KiB. */
export const quoted = (value: string): string => JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value);

/** Reads one Service's annotations against the table, and collects what is wrong. A bad value reads as absent. */
export class Reader {
  readonly #written: Readonly<Record<string, string>>;
  readonly #problems = new Map<string, Notice>();

  constructor(written: Readonly<Record<string, string>>) {
    this.#written = written;
  }

  get problems(): Notice[] {
    return [...this.#problems.values()];
  }

  isBad({ name }: Annotation<unknown>): boolean {
    return this.#problems.has(name);
  }

  refuse({ name }: Annotation<unknown>, fix: string): void {
    const message = `annotation ${name} is ${quoted(this.#written[name] ?? "")}; ${fix}`;
    this.#problems.set(name, { reason: "InvalidAnnotation", message });
  }

  /** The annotation's own value. */
  given<T>(row: Annotation<T>): T | undefined {
    const text = this.#written[row.name];
    if (!text?.trim()) return undefined;
    const value = row.kind.read(text);
    if (value === undefined) this.refuse(row, `expected ${row.kind.expected}`);
    return value;
  }

  /** Its value, else the table's default. */
  value<T>(row: Annotation<T> & { readonly fallback: NoInfer<T> }): T {
    return this.given(row) ?? row.fallback;
  }

  /** Whether it is present and empty, and thereby cancels its key. */
  cancels(row: Annotation<unknown>): boolean {
    return row.emptyCancels === true && this.#written[row.name]?.trim() === "";
  }

  /** Its value, else that of its key. */
  over<T>(row: Annotation<T>, configured: string | undefined): T | undefined {
    return this.given(row) ?? (this.cancels(row) ? undefined : this.configured(row, configured));
  }

  /** The text of its key in a section of cloud.conf, held to the same rule as the annotation. */
  configured<T>(row: Annotation<T>, text: string | undefined, section = "LoadBalancer"): T | undefined {
    if (!text?.trim()) return undefined;
    const value = row.kind.read(text);
    if (value === undefined) this.refuseKey(row, text, `expected ${row.kind.expected}`, section);
    return value;
  }

  refuseKey({ key }: Annotation<unknown>, text: string, fix: string, section = "LoadBalancer"): void {
    const place = `[${section}] ${key} in cloud.conf`;
    this.#problems.set(place, { reason: "InvalidCloudConfig", message: `${place} is ${quoted(text)}; ${fix}` });
  }
}

const OWN = "berth-ccm.dev/";
const INHERITED = [PREFIX, "service.beta.kubernetes.io/openstack-"];

const afterSlash = (name: string) => name.slice(name.indexOf("/") + 1);

function meantBy(name: string, known: readonly string[]): string | undefined {
  const near = nearest(afterSlash(name), known.map(afterSlash));
  return known.find((candidate) => afterSlash(candidate) === near);
}

/** A warning for each annotation that looks meant for this back end, but is not in the table. */
export function unknownAnnotations(written: Readonly<Record<string, string>>): Notice[] {
  const known = Object.values(annotations).map(({ name }) => name);
  const own = known.filter((name) => name.startsWith(OWN));
  const unknown = Object.keys(written).filter((name) => !known.includes(name));
  return unknown.sort().flatMap((name) => {
    const inherited = INHERITED.some((prefix) => name.startsWith(prefix));
    if (!inherited && !name.startsWith(OWN)) return [];
    const meant = meantBy(name, inherited ? known : own);
    // Other parts of berth have annotations of their own under its prefix.
    if (!inherited && meant === undefined) return [];
    const fix = meant === undefined ? "remove it" : `did you mean ${meant}?`;
    return { reason: "UnknownAnnotation", message: `unknown annotation ${name} is ignored; ${fix}` };
  });
}
