import type { Frontend } from "../../wire/table.ts";
import { admission, type Scope } from "./admission.ts";
import { disjointRanges, overlap } from "../../net/ranges.ts";
import { DIALECTS, type Dialect, dialectOf, literal, MARK } from "./syntax.ts";

/** Without a seed the kernel draws one, and gateways would disagree on where a sticky client goes. */
const HASH_SEED = 7;

/**
 * The elements and one-rule chains that some frontends and nodes need. Backends take their slots in the order given.
 */
export class Contents {
  /** By the name of the set or map, then by key. A set's values are undefined. */
  readonly elements = new Map<string, Map<string, string | undefined>>();
  /** The rule of each chain, by its name. */
  readonly chains = new Map<string, string>();

  constructor(frontends: Iterable<Frontend>, nodes: readonly string[] | undefined, addresses: Iterable<string>) {
    for (const address of addresses) this.#put(`address${dialectOf(address).n}`, literal.address(address));
    for (const frontend of frontends) this.#addFrontend(frontend);
    if (nodes) for (const dialect of Object.values(DIALECTS)) this.#addNodes(dialect, nodes);
  }

  #addNodes(dialect: Dialect, nodes: readonly string[]): void {
    const { n } = dialect;
    const own = nodes.filter((address) => dialectOf(address) === dialect);
    for (const [slot, address] of own.entries()) this.#put(`node${n}`, `${MARK + slot}`, literal.address(address));
    for (const choice of ["random", "sticky"] as const) {
      this.chains.set(`${choice}${n}_nodes`, pickRule(dialect, choice, own.length));
    }
  }

  #addFrontend({ address, protocol, port, backends, sourceRanges, sticky }: Frontend): void {
    const dialect = dialectOf(address);
    const { n } = dialect;
    const key = `${literal.address(address)} . ${literal.protocol(protocol)} . ${literal.port(port)}`;
    const choice = sticky ? "sticky" : "random";
    const chain = `${choice}${n}_${backends.kind === "nodes" ? "nodes" : backends.endpoints.length}`;
    this.#put(`service${n}`, key, `jump ${chain}`);
    this.#put(`counted${n}`, key);

    let clients = sourceRanges?.map(literal.range);
    if (backends.kind === "nodes") {
      this.#put(`nodeport${n}`, key, literal.port(backends.port));
    } else {
      const { endpoints } = backends;
      // Nearly always one policy covers all of a port's backends, and is then stored once instead of for each.
      const common = endpoints[0]?.allowed;
      const alike = endpoints.every(({ allowed }) => allowed?.join() === common?.join());
      if (alike && common) clients = overlap(common.map(literal.range), clients);
      for (const [slot, one] of endpoints.entries()) {
        const backend = `${key} . ${MARK + slot}`;
        this.#put(`backend${n}`, backend, `${literal.address(one.address)} . ${literal.port(one.port)}`);
        if (!alike) this.#restrict("backend", dialect, backend, one.allowed?.map(literal.range));
      }
      this.chains.set(chain, pickRule(dialect, choice, endpoints.length));
    }
    this.#restrict("port", dialect, key, clients);
  }

  #restrict(scope: Scope, { n, family }: Dialect, key: string, clients: readonly string[] | undefined): void {
    if (clients === undefined) return;
    const ranges = disjointRanges(clients, family);
    if (ranges[0]?.endsWith("/0")) return;
    this.#put(`restricted_${scope}${n}`, key);
    for (const { set, address } of ranges.map(admission)) this.#put(`${scope}_${set}${n}`, `${key} . ${address}`);
  }

  #put(set: string, key: string, value?: string): void {
    this.elements.set(set, (this.elements.get(set) ?? new Map<string, string | undefined>()).set(key, value));
  }
}

function pickRule({ ip }: Dialect, choice: "random" | "sticky", count: number): string {
  if (count === 0) return "goto empty";
  const slot = choice === "random" ? `numgen random mod ${count}` : `jhash ${ip} saddr mod ${count} seed ${HASH_SEED}`;
  return `ct mark set ${slot} offset ${MARK}`;
}
