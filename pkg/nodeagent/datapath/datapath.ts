import { isIPv4 } from "node:net";
import pLimit from "p-limit";
import { Counter } from "prom-client";
import { canonicalCIDR } from "../../net/address.ts";
import { describeError } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import { primaryLinks } from "../links/match.ts";
import { addressOf, type Link } from "../links/network.ts";
import { apply, lineOf, observe } from "./ip.ts";
import { leaseSteps, planDatapath, type PodNetwork, type PodStep } from "./plan.ts";
import { ReplyMark } from "./reply-mark.ts";

/** How many of a batch's changes the log names. After a reboot there are two for each pod. */
const LOGGED = 20;

type State =
  | { readonly kind: "unknown" | "clear" }
  /** `link` is undefined while the host is not known to have what the network needs. */
  | { readonly kind: "serving"; readonly network: PodNetwork; readonly link: Link | undefined };

/**
 * Routes pods' traffic by the pool's NIC. Calls take effect in the order in which they are made. Nothing is kept on
 * disk: all that it makes bears a mark in the kernel, where it stays when the agent stops.
 */
export class Datapath {
  readonly #env: Environment;
  readonly #mark: ReplyMark;
  readonly #repairs: Counter;
  readonly #inTurn = pLimit(1);
  #state: State = { kind: "unknown" };

  constructor(env: Environment) {
    this.#env = env;
    this.#mark = new ReplyMark(env.clock);
    this.#repairs = new Counter({
      name: "berth_node_datapath_changes_total",
      help: "Changes to the pods' data path, other than by ADD and DEL. A steady rise means that something undoes them.",
      registers: [env.metrics],
    });
  }

  /** Reads the host, and changes what differs. The link must be up. */
  converge(network: PodNetwork): Promise<void> {
    return this.#inTurn(() => this.#converge(network));
  }

  /** Serves one more address, normally with one command and without reading the host. */
  add(address: string): Promise<void> {
    return this.#inTurn(() => this.#change(address, "add"));
  }

  remove(address: string): Promise<void> {
    return this.#inTurn(() => this.#change(address, "delete"));
  }

  /** Removes all, be it an earlier run's. On a host that never had a pool it changes nothing, and needs no nft. */
  clear(): Promise<void> {
    return this.#inTurn(async () => {
      if (this.#state.kind === "clear") return;
      const steps = planDatapath(undefined, await observe(this.#env.clock));
      // The table is made after the rules and goes before them, so they tell of one that an earlier run has left.
      if (steps.length > 0 || this.#state.kind === "serving") await this.#mark.remove();
      this.#state = { kind: "unknown" };
      await this.#apply(steps);
      this.#state = { kind: "clear" };
    });
  }

  async #converge(wanted: PodNetwork): Promise<void> {
    const network = checked(wanted);
    this.#state = { kind: "serving", network, link: undefined };
    const host = await observe(this.#env.clock);
    const link = host.links.find(({ name }) => name === network.link);
    if (!link?.up) throw new Error(`the pool's link ${network.link} is ${link ? "down" : "gone"}`);
    if (primaryLinks(host).includes(link)) throw new Error(`the pool's link ${link.name} carries the default route`);

    await this.#apply(planDatapath({ network, link }, host));
    const uplinks = host.links.filter(({ name }) => host.uplinks.includes(name)).map(({ index }) => index);
    if (await this.#mark.ensure(uplinks)) this.#note(["write the nftables table"]);
    this.#state = { kind: "serving", network, link };
  }

  async #change(address: string, action: "add" | "delete"): Promise<void> {
    if (this.#state.kind !== "serving") {
      if (action === "add") throw new Error("the pods' data path is not set up yet");
      return;
    }
    const { network: before, link } = this.#state;
    const others = before.leased.filter((other) => other !== address);
    const network = checked({ ...before, leased: action === "add" ? [...others, address] : others });
    if (!link) return this.#converge(network);
    if (network.leased.length === before.leased.length) return;
    try {
      await apply(leaseSteps(link, address, action), this.#env.clock);
      this.#state = { kind: "serving", network, link };
    } catch (error) {
      this.#env.log.warn("The pods' data path is not as it was left", { address, error: describeError(error) });
      await this.#converge(network);
    }
  }

  async #apply(steps: readonly PodStep[]): Promise<void> {
    if (steps.length === 0) return;
    await apply(steps, this.#env.clock);
    this.#note(steps.map(lineOf));
  }

  #note(changes: readonly string[]): void {
    this.#repairs.inc(changes.length);
    this.#env.log.info("Changed the pods' data path", {
      count: changes.length,
      changes: changes.slice(0, LOGGED).join("; "),
    });
  }
}

/** These values become words of commands, and are compared with the kernel's spelling. */
function checked(network: PodNetwork): PodNetwork {
  const { hostIP, gateway = hostIP, leased } = network;
  const subnet = canonicalCIDR(network.subnet);
  if (subnet === undefined) throw new Error(`the pool's subnet ${JSON.stringify(network.subnet)} is not a CIDR`);
  const bad = [addressOf(subnet), hostIP, gateway, ...leased].find((address) => !isIPv4(address));
  if (bad !== undefined) throw new Error(`the pool's address ${JSON.stringify(bad)} is not an IPv4 address`);
  return { ...network, subnet, leased: [...new Set(leased)] };
}
