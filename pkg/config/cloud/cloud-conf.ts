import type { Findings } from "../findings.ts";
import { boolean } from "../kinds.ts";
import { nearest, readsAsName } from "../wording.ts";
import { type Assignment, type Header, type Mistake, parseGcfg } from "./gcfg.ts";
import type { Key } from "./key-types.ts";
import { cloudKeys, foreignSections, inTreeKeys } from "./keys.ts";

type Table = Readonly<Record<string, Key<unknown>>>;
type SectionName = keyof typeof cloudKeys;

export type Values<T extends Table> = { readonly [Name in keyof T]: T[Name]["initial"] };

export interface CloudConf {
  readonly global: Values<typeof cloudKeys.Global>;
  readonly loadBalancer: Values<typeof cloudKeys.LoadBalancer>;
  readonly classes: ReadonlyMap<string, Values<typeof cloudKeys.LoadBalancerClass>>;
  readonly networking: Values<typeof cloudKeys.Networking>;
  readonly route: Values<typeof cloudKeys.Route>;
  readonly metadata: Values<typeof cloudKeys.Metadata>;
  /** Where each key of [Global] was last written. */
  readonly places: ReadonlyMap<string, string>;
  /** False when a line that may belong to the login was unreadable, so that what it lacks means nothing. */
  readonly loginReadable: boolean;
}

class Section<T extends Table> {
  readonly name: SectionName;
  readonly table: T;
  readonly written = new Map<string, unknown>();
  readonly places = new Map<string, string>();
  readable = true;

  constructor(name: SectionName, table: T) {
    this.name = name;
    this.table = table;
  }

  current(name: string): unknown {
    return this.written.has(name) ? this.written.get(name) : this.table[name]?.initial;
  }

  values(): Values<T> {
    return Object.fromEntries(Object.keys(this.table).map((name) => [name, this.current(name)])) as Values<T>;
  }
}

/** Reads cloud.conf's text against the table of keys. A key with a bad value keeps its default. */
export function readCloudConf(file: string, text: string, findings: Findings): CloudConf {
  const plain = {
    global: new Section("Global", cloudKeys.Global),
    loadbalancer: new Section("LoadBalancer", cloudKeys.LoadBalancer),
    networking: new Section("Networking", cloudKeys.Networking),
    route: new Section("Route", cloudKeys.Route),
    metadata: new Section("Metadata", cloudKeys.Metadata),
  };
  const classes = new Map<string, Section<typeof cloudKeys.LoadBalancerClass>>();

  function open(header: Header, place: string): Section<Table> | undefined {
    const name = header.name.toLowerCase();
    if (name === "loadbalancerclass" && header.subsection !== undefined) {
      const section = classes.get(header.subsection) ?? new Section("LoadBalancerClass", cloudKeys.LoadBalancerClass);
      classes.set(header.subsection, section);
      return section;
    }
    const section = Object.values(plain).find((candidate) => candidate.name.toLowerCase() === name);
    if (section !== undefined && header.subsection === undefined) return section;
    // The Cinder driver keeps further clouds in [Global "name"].
    const foreign = name === "global" || foreignSections.some((other) => other.toLowerCase() === name);
    if (!foreign) findings.warn(place, ignoredSection(header));
    return undefined;
  }

  let section: Section<Table> | undefined;
  let beforeHeader = true;
  for (const statement of parseGcfg(text)) {
    const place = `${file}:${statement.line}`;
    if (statement.kind === "header") {
      section = open(statement, place);
      beforeHeader = false;
    } else if (statement.kind === "mistake") {
      findings.problem(place, explain(statement, section?.table ?? {}));
      if (statement.inHeader || beforeHeader || section === plain.global) plain.global.readable = false;
      if (statement.inHeader) [section, beforeHeader] = [undefined, false];
    } else if (beforeHeader) {
      findings.problem(place, "a key comes before any section; put a header such as [Global] above it");
      [plain.global.readable, beforeHeader] = [false, false];
    } else if (section !== undefined) assign(section, statement, place, findings);
  }

  return {
    global: plain.global.values(),
    loadBalancer: plain.loadbalancer.values(),
    classes: new Map([...classes].map(([name, preset]) => [name, preset.values()])),
    networking: plain.networking.values(),
    route: plain.route.values(),
    metadata: plain.metadata.values(),
    places: plain.global.places,
    loginReadable: plain.global.readable,
  };
}

function assign(section: Section<Table>, line: Assignment, at: string, findings: Findings): void {
  const name = line.name.toLowerCase();
  const place = `${at}: ${name}`;
  const key = Object.hasOwn(section.table, name) ? section.table[name] : undefined;
  section.places.set(name, place);
  if (key === undefined) {
    if (!Object.hasOwn(inTreeKeys[section.name] ?? {}, name)) findings.warn(at, ignoredKey(section, line));
    else if (name === "use-octavia" && boolean.read(line.value ?? "") === false)
      findings.warn(place, "is ignored; berth speaks only to Octavia, and cannot take over from Neutron LBaaS");
    return;
  }
  const assigned = key.assign(line.value, section.current(name));
  if ("problem" in assigned) {
    findings.problem(place, assigned.problem);
    section.readable = false;
    return;
  }
  section.written.set(name, assigned.value);
  if (assigned.warning !== undefined) findings.warn(place, assigned.warning);
  if (key.type !== "text" && key.type !== "secret" && key.type !== "list") return;
  if (line.comment === "touching" || (line.comment === "apart" && key.type === "secret"))
    findings.warn(
      place,
      "the value ends at # or ;, which starts a comment; to keep the rest, put the value in double quotes",
    );
  if (/^['`‘“„].*['`’”“]$/s.test(line.value ?? ""))
    findings.warn(place, 'the quotes are part of the value; only plain double quotes (") are removed');
}

function explain({ name = "", message }: Mistake, table: Table): string {
  // Only a known key is named: the line may be a stray piece of a secret.
  const written = name.split(/[:\s]/, 1)[0]?.toLowerCase() ?? "";
  const meant = written.replaceAll(/[_.]/g, "-");
  if (!Object.hasOwn(table, meant)) return message;
  return `${meant}: ${message}${meant === written ? "" : `; write ${meant}, not ${written}`}`;
}

function ignoredSection({ name, subsection }: Header): string {
  const meant = nearest(name, Object.keys(cloudKeys));
  if (meant === undefined) return `an unknown section is ignored; berth reads ${Object.keys(cloudKeys).join(", ")}`;
  const named = meant === "LoadBalancerClass" || (meant === "LoadBalancer" && subsection !== undefined);
  const written = subsection === undefined ? name : `${name} ${JSON.stringify(subsection)}`;
  return `section [${written}] is ignored; did you mean [${named ? 'LoadBalancerClass "name"' : meant}]?`;
}

function ignoredKey(section: Section<Table>, { name, value }: Assignment): string {
  const lower = name.toLowerCase();
  const home = Object.entries(cloudKeys).find(([, table]) => Object.hasOwn(table, lower))?.[0];
  if (home !== undefined) return `${lower} is ignored in [${section.name}]; move it to [${home}]`;
  // Every other OpenStack tool says project where this file says tenant.
  const meant = nearest(lower.replace("project", "tenant"), Object.keys(section.table));
  const shown = readsAsName(name) && /^[^=]/.test(value ?? "") ? `unknown key ${name}` : "an unknown key";
  return `${shown} in [${section.name}] is ignored; ${meant === undefined ? "remove it" : `did you mean ${meant}?`}`;
}
