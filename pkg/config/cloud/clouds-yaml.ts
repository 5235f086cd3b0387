import { access } from "node:fs/promises";
import { join } from "node:path";
import { type Document, isMapping, type Path } from "../document/document.ts";
import { readYAML } from "../document/yaml.ts";
import type { Findings } from "../findings.ts";
import { boolean, complaint, httpURL } from "../kinds.ts";
import type { CloudConf } from "./cloud-conf.ts";
import type { LoginKey, LoginSource } from "./login-settings.ts";

export interface Clouds {
  /** Strongest first. */
  readonly sources: readonly LoginSource[];
  /** URLs that replace the catalog's, by service type. */
  readonly endpoints: Readonly<Record<string, string>>;
}

/** Keys that stand beside `auth`, under their names in order of precedence. The rest stand inside it. */
const outsideAuth = new Map([
  ["region", ["region_name"]],
  ["os-endpoint-type", ["endpoint_type", "interface"]],
  ["ca-file", ["cacert"]],
  ["cert-file", ["cert"]],
  ["key-file", ["key"]],
  ["tls-insecure", ["verify"]],
]);

const serviceTypes = ["compute", "network"];

/** One entry of clouds.yaml, secure.yaml or clouds-public.yaml. */
class Entry implements LoginSource {
  readonly #document: Document;
  readonly #root: Path;
  readonly #findings: Findings;

  constructor(document: Document, root: Path, findings: Findings) {
    this.#document = document;
    this.#root = root;
    this.#findings = findings;
  }

  get(key: LoginKey): string | undefined {
    const value = this.text(...this.#path(key));
    if (key !== "tls-insecure" || value === undefined) return value;
    const verify = boolean.read(value);
    return verify === undefined ? this.#findings.problem(this.place(key), complaint(boolean, value)) : String(!verify);
  }

  place(key: LoginKey): string {
    return this.placeOf(...this.#path(key));
  }

  spell(key: string): string {
    return outsideAuth.get(key)?.[0] ?? key.replace("tenant", "project").replaceAll("-", "_");
  }

  at(...path: Path): unknown {
    return this.#document.at([...this.#root, ...path]);
  }

  text(...path: Path): string | undefined {
    const value = this.at(...path) ?? "";
    if (typeof value === "string") return value || undefined;
    return this.#findings.problem(this.placeOf(...path), "expected text; put the value in quotes");
  }

  placeOf(...path: Path): string {
    return this.#document.place([...this.#root, ...path]);
  }

  #path(key: LoginKey): Path {
    const names = outsideAuth.get(key);
    if (names !== undefined) return [names.find((name) => this.at(name)) ?? this.spell(key)];
    return ["auth", this.spell(key)];
  }
}

/** Finds the entry that cloud.conf asks for, with the layers above and below it. */
export async function readClouds(
  conf: CloudConf,
  env: NodeJS.ProcessEnv,
  findings: Findings,
): Promise<Clouds | undefined> {
  const directories = [".", ...(env.HOME ? [join(env.HOME, ".config/openstack")] : []), "/etc/openstack"];
  const named = conf.global["clouds-file"] ?? (env.OS_CLIENT_CONFIG_FILE || undefined);
  const file = await locate(named, directories, conf, findings);
  if (file === undefined) return undefined;

  const document = await readYAML(file, findings);
  const name = document && chooseEntry(document, conf.global.cloud ?? (env.OS_CLOUD || undefined), findings);
  if (document === undefined || name === undefined) return undefined;

  const layer = async (fileName: string, root: Path) => {
    const path = await search(fileName, directories);
    const found = path === undefined ? undefined : await readYAML(path, findings);
    return found?.at(root) === undefined ? [] : [new Entry(found, root, findings)];
  };
  const entry = new Entry(document, ["clouds", name], findings);
  const profile = entry.text("profile") ?? entry.text("cloud");
  const base = profile === undefined ? [] : await layer("clouds-public", ["public-clouds", profile]);
  if (profile !== undefined && base.length === 0)
    findings.warn(
      entry.placeOf("profile"),
      `is ignored; define it in a clouds-public.yaml in ${directories.join(", ")}`,
    );

  const entries = [...(await layer("secure", ["clouds", name])), entry, ...base];
  const hasRegion = conf.global.region !== undefined || entries.some((each) => each.get("region") !== undefined);
  return {
    sources: hasRegion ? entries : [...entries, ...onlyRegion(entries, findings)],
    endpoints: overrides(entries, findings),
  };
}

async function locate(
  named: string | undefined,
  directories: readonly string[],
  { places }: CloudConf,
  findings: Findings,
): Promise<string | undefined> {
  if (named !== undefined && (await firstExisting([named]))) return named;
  const place = places.get("clouds-file") ?? places.get("use-clouds") ?? places.get("cloud") ?? "clouds-file";
  const found = await search("clouds", directories);
  if (found === undefined) {
    const missing = named === undefined ? "" : `${named} does not exist, and `;
    return findings.problem(
      place,
      `${missing}there is no clouds.yaml in ${directories.join(", ")}; set clouds-file to its path`,
    );
  }
  if (named !== undefined) findings.warn(place, `${named} does not exist, so ${found} is used; correct the path`);
  return found;
}

function search(name: string, directories: readonly string[]): Promise<string | undefined> {
  return firstExisting(
    [".yaml", ".yml"].flatMap((ending) => directories.map((directory) => join(directory, name + ending))),
  );
}

/** A file that is there but unreadable counts, so that reading it says why. */
async function firstExisting(paths: readonly string[]): Promise<string | undefined> {
  for (const path of paths)
    if (
      await access(path).then(
        () => true,
        () => false,
      )
    )
      return path;
  return undefined;
}

function chooseEntry(document: Document, wanted: string | undefined, findings: Findings): string | undefined {
  const clouds = document.at(["clouds"]);
  const names = isMapping(clouds) ? Object.keys(clouds) : [];
  const place = document.place(["clouds"]);
  if (names.length === 0) return findings.problem(place, "has no entry; add one, as the dashboard's clouds.yaml has");
  if (wanted === undefined ? names.length === 1 : names.includes(wanted)) return wanted ?? names[0];
  const cause = wanted === undefined ? "has several entries" : `has no entry ${JSON.stringify(wanted)}`;
  const listed = names.filter((name) => /^[\w.-]+$/.test(name) && isMapping(document.at(["clouds", name]))).join(", ");
  return findings.problem(place, `${cause}; set cloud in cloud.conf's [Global] to one of them (${listed})`);
}

/** `regions` lists what the cloud has, which settles the region only when that is one. */
function onlyRegion(entries: readonly Entry[], findings: Findings): LoginSource[] {
  const entry = entries.find((each) => Array.isArray(each.at("regions")));
  if (entry === undefined) return [];
  const place = entry.placeOf("regions");
  if (entry.at("regions", 1) !== undefined) {
    findings.warn(place, "lists several regions, so the catalog's first endpoints are used; set region in cloud.conf");
    return [];
  }
  const region = isMapping(entry.at("regions", 0)) ? entry.text("regions", 0, "name") : entry.text("regions", 0);
  return [{ get: (key) => (key === "region" ? region : undefined), place: () => place, spell: (key) => key }];
}

function overrides(entries: readonly Entry[], findings: Findings): Record<string, string> {
  const endpoints: Record<string, string> = {};
  for (const type of serviceTypes) {
    const key = `${type}_endpoint_override`;
    const entry = entries.find((each) => each.text(key) !== undefined);
    if (entry === undefined) continue;
    const written = entry.text(key) ?? "";
    const url = httpURL.read(written);
    if (url === undefined) findings.problem(entry.placeOf(key), complaint(httpURL, written));
    else endpoints[type] = url;
  }
  return endpoints;
}
