import type { Probe } from "./probe.ts";

const PORTS_TRIED = 4;
const PORTS_REMEMBERED = 2;

/**
 * Checks the nodes of one address family. All Services share the verdict, and any one node port may fail for its
 * Service's sake, so a node is well if it accepts on any port that is tried.
 */
export class NodeCheck {
  readonly #probe: Probe;
  /** How many frontends use each TCP node port, the one tried longest ago first. */
  readonly #ports = new Map<number, number>();
  /** The ports that were accepted last, oldest first, each with the node that did. */
  readonly #witnesses = new Map<number, string>();

  constructor(probe: Probe) {
    this.#probe = probe;
  }

  /** Notes that one frontend more, or one fewer, uses the port. */
  count(port: number, by: 1 | -1): void {
    const users = (this.#ports.get(port) ?? 0) + by;
    if (users > 0) this.#ports.set(port, users);
    else for (const all of [this.#ports, this.#witnesses]) all.delete(port);
  }

  /** One connection is enough to raise a doubt. Only a `thorough` check may decide. */
  async check(address: string, thorough: boolean): Promise<boolean | undefined> {
    const ports = this.#choose(thorough ? PORTS_TRIED : 1);
    const replies = await Promise.all(ports.map((port) => this.#ask(address, port)));
    if (ports.length === 0 || replies.includes("accepted")) return true;
    if (replies.includes("unasked")) return undefined;
    const refused = ports.filter((_, index) => replies[index] === "refused");
    if (!thorough || refused.length === 0) return false;

    // Every node refuses for a Service with no endpoints. It is this node's fault only if another accepts.
    for (const port of refused) {
      const witness = this.#witnesses.get(port);
      if (witness !== undefined && (await this.#ask(witness, port)) === "accepted") return false;
    }
    return true;
  }

  #choose(count: number): number[] {
    const chosen = new Set([...this.#witnesses.keys()].reverse().slice(0, count));
    for (const [port, users] of this.#ports) {
      if (chosen.size >= Math.min(count, this.#ports.size)) break;
      chosen.add(port);
      this.#ports.delete(port);
      this.#ports.set(port, users);
    }
    return [...chosen];
  }

  async #ask(address: string, port: number) {
    const reply = await this.#probe({ address, port, http: false });
    if (reply !== "accepted" || !this.#ports.has(port)) return reply;
    this.#witnesses.delete(port);
    this.#witnesses.set(port, address);
    for (const old of [...this.#witnesses.keys()].slice(0, -PORTS_REMEMBERED)) this.#witnesses.delete(old);
    return reply;
  }
}
