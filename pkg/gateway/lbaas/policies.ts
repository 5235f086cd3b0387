import type { LbaasConfig, LbaasRule } from "../../wire/lbaas.ts";
import type { Protocol } from "../../wire/table.ts";
import { complement, EVERYONE, intersection, type Sources, sourcesOf, union } from "./sources.ts";

export interface Target {
  readonly protocol: Protocol;
  readonly port: number;
}

interface Rule {
  readonly sources: Sources;
  readonly ports: LbaasRule["port-filters"];
}

/** The NetworkPolicies of one request. Their names only join them to addresses, and reach no file. */
export class Policies {
  readonly #byName = new Map<string, (readonly Rule[])[]>();
  readonly #assigned = new Map<string, readonly string[]>();

  constructor(config: LbaasConfig) {
    for (const { name, "allowed-ingresses": rules } of config["network-policies"]) {
      this.#byName.set(name, [...(this.#byName.get(name) ?? []), rules.map(readRule)]);
    }
    for (const { address, "network-policies": names } of config["policy-assignments"]) {
      this.#assigned.set(address, [...new Set([...(this.#assigned.get(address) ?? []), ...names])].sort());
    }
  }

  /** The sorted names of an address's policies. Undefined when it has no assignment, and so accepts everything. */
  of(address: string): readonly string[] | undefined {
    return this.#assigned.get(address);
  }

  /** How many policies bear the name. */
  count(name: string): number {
    return this.#byName.get(name)?.length ?? 0;
  }

  /**
   * The clients that none of these policies lets in. A ch-k8s-lbaas controller sends no namespace, so a name that is
   * repeated allows only what all its bearers allow: one namespace's policy must not open another's pods.
   */
  denied(names: readonly string[], target: Target): Sources {
    const allowedBy = (rules: readonly Rule[]) =>
      union(rules.filter((rule) => covers(rule, target)).map(({ sources }) => sources));
    return complement(union(names.map((name) => intersection(this.#byName.get(name)?.map(allowedBy) ?? [[]]))));
  }
}

function readRule({ "ipblock-filters": blocks, "port-filters": ports }: LbaasRule): Rule {
  const each = blocks.map(({ allow, block }) =>
    intersection([sourcesOf(allow), complement(union(block.map(sourcesOf)))]),
  );
  return { sources: blocks.length === 0 ? EVERYONE : union(each), ports };
}

function covers({ ports }: Rule, { protocol, port }: Target): boolean {
  return (
    ports.length === 0 ||
    ports.some(
      (filter) =>
        filter.protocol === protocol &&
        port >= (filter.port ?? 0) &&
        port <= (filter["end-port"] ?? filter.port ?? Infinity),
    )
  );
}
