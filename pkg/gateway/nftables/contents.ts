import type { Frontend } from "../../wire/table.ts";
import { disjointRanges } from "./ranges.ts";
import { DIALECTS, type Dialect, dialectOf, literal, MARK } from "./syntax.ts";

/** Without a seed the kernel draws one, and gateways would disagree on where a sticky client goes. */
const HASH_SEED = 7;

/**
 * The elements and one-rule chains that some frontends and nodes need. Backends take their slots in sorted order, so
 * that the same table gives the same rules on every gateway, whatever changes led to it.
 */
export class Contents {
  /** By the name of the set or map, then by key. A set's values are undefined. */
  readonly elements = new Map<string, Map<string, string | undefined>>();
  /** The rule of each chain, by its name. */
  readonly chains = new Map<string, string>();

  constructor(frontends: Iterable<Frontend>, nodes: readonly string[] | undefined) {
    for (const frontend of frontends) this.#addFrontend(frontend);
    if (nodes) for (const dialect of Object.values(DIALECTS)) this.#addNodes(dialect, nodes);
  }

  #addNodes(dialect: Dialect, nodes: readonly string[]): void {
    const { n } = dialect;
    const own = nodes.filter((address) => dialectOf(address) === dialect).sort();
    for (const [slot, address] of own.entries()) this.#put(`node${n}`, `${MARK + slot}`, literal.address(address));
    for (const choice of ["random", "sticky"] as const) {
      this.chains.set(`${choice}${n}_nodes`, pickRule(dialect, choice, own.length, `to_node${n}`));
    }
  }

  #addFrontend({ address, protocol, port, backends, sourceRanges, sticky }: Frontend): void {
    const dialect = dialectOf(address);
    const { n } = dialect;
    const key = `${literal.address(address)} . ${literal.protocol(protocol)} . ${literal.port(port)}`;
    const choice = sticky ? "sticky" : "random";
    const chain = `${choice}${n}_${backends.kind === "nodes" ? "nodes" : backends.endpoints.length}`;
    this.#put(`service${n}`, key, `goto ${chain}`);

    if (backends.kind === "nodes") {
      this.#put(`nodeport${n}`, key, literal.port(backends.port));
    } else {
      const targets = backends.endpoints.map((one) => `${literal.address(one.address)} . ${literal.port(one.port)}`);
      for (const [slot, target] of targets.sort().entries())
        this.#put(`backend${n}`, `${key} . ${MARK + slot}`, target);
      this.chains.set(chain, pickRule(dialect, choice, targets.length, `to_backend${n}`));
    }

    if (sourceRanges === undefined) return;
    const ranges = disjointRanges(sourceRanges.map(literal.range), dialect.family);
    if (ranges[0]?.endsWith("/0")) return;
    this.#put(`restricted${n}`, key);
    for (const range of ranges) this.#put(`allowed${n}`, `${key} . ${range}`);
  }

  #put(set: string, key: string, value?: string): void {
    this.elements.set(set, (this.elements.get(set) ?? new Map<string, string | undefined>()).set(key, value));
  }
}

function pickRule({ ip }: Dialect, choice: "random" | "sticky", count: number, next: string): string {
  if (count === 0) return "goto empty";
  const slot = choice === "random" ? `numgen random mod ${count}` : `jhash ${ip} saddr mod ${count} seed ${HASH_SEED}`;
  return `ct mark set ${slot} offset ${MARK} goto ${next}`;
}
