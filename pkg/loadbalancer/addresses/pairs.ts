import { RefusedError, RetryLaterError } from "../../cloudprovider/errors.ts";
import type { L3Ports } from "../../cloudprovider/l3ports.ts";
import { patiently } from "../../cloudprovider/waiting.ts";
import type { GatewayConfig } from "../../config/config.ts";
import { describeError } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { PlanExecutor } from "../../runtime/executor.ts";
import { ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";

export interface PairsOptions {
  readonly config: Pick<GatewayConfig, "agents" | "additionalAddressPairs">;
  readonly cloud: L3Ports;
  readonly executor: PlanExecutor;
}

/** That an address is, or is not, to be on the gateways' ports. A change of mind makes a new one. */
interface Wish {
  readonly allowed: boolean;
  readonly onNews: () => void;
  /** By gateway port, once it has been tried there: what went wrong, if anything. */
  readonly outcomes: Map<string, string | undefined>;
}

const WORKERS = 4;

/** Lets the gateways' own ports use the Services' addresses. All that changes meanwhile goes into one edit of each. */
export class AddressPairs {
  readonly #options: PairsOptions;
  readonly #gatewayPorts: readonly string[];
  readonly #wishes = new Map<string, Wish>();
  readonly #loop: ReconcileLoop;

  constructor(options: PairsOptions, env: Environment) {
    this.#options = options;
    const portIDs = options.config.agents.flatMap(({ portID }) => portID ?? []);
    this.#gatewayPorts = options.cloud.allowAddresses ? [...new Set(portIDs)] : [];
    const reconcile = patiently((portID, signal) => this.#reconcile(portID, signal));
    this.#loop = new ReconcileLoop({ name: "gateway-address-pairs", workers: WORKERS, reconcile }, env);
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#loop.run(signal);
  }

  /** In place of `run`: edits each gateway's port once. What went wrong shows in `problems`. */
  async settle(signal: AbortSignal): Promise<void> {
    await Promise.allSettled(this.#gatewayPorts.map((portID) => this.#reconcile(portID, signal)));
  }

  /** Has every gateway's port read, and repaired if it differs. */
  check(): void {
    for (const portID of this.#gatewayPorts) this.#loop.add(portID);
  }

  set(address: string, allowed: boolean, onNews: () => void): void {
    if (this.#gatewayPorts.length === 0 || this.#wishes.get(address)?.allowed === allowed) return;
    this.#wishes.set(address, { allowed, onNews, outcomes: new Map() });
    this.check();
  }

  /** What kept the address off some gateways' ports. Undefined until it has been tried on all. */
  problems(address: string): string[] | undefined {
    const wish = this.#wishes.get(address);
    const outcomes = wish?.allowed ? [...wish.outcomes.values()] : [];
    return outcomes.length < this.#gatewayPorts.length ? undefined : outcomes.flatMap((problem) => problem ?? []);
  }

  /** Whether its removal has yet to succeed somewhere. One that was refused is retried, but holds nothing up. */
  isWithdrawing(address: string): boolean {
    const wish = this.#wishes.get(address);
    return wish?.allowed === false && wish.outcomes.size < this.#gatewayPorts.length;
  }

  async #reconcile(portID: string, signal: AbortSignal): Promise<Outcome> {
    const wishes = [...this.#wishes];
    try {
      const refused = await this.#edit(portID, wishes, signal);
      for (const [address, wish] of wishes) {
        const problem =
          `the gateway port ${portID} has no room for ${address} among its allowed address pairs, so traffic may not ` +
          "arrive; share addresses, or have Neutron's max_allowed_address_pair raised";
        this.#note(address, wish, portID, refused.has(address) ? problem : undefined);
      }
      return done;
    } catch (error) {
      if (error instanceof RetryLaterError) throw error;
      const problem = `cannot edit the allowed address pairs of the gateway port ${portID}: ${describeError(error)}`;
      for (const [address, wish] of wishes) {
        const counts = wish.allowed || error instanceof RefusedError;
        if (counts && !wish.outcomes.has(portID)) this.#note(address, wish, portID, problem);
      }
      throw error;
    }
  }

  async #edit(portID: string, wishes: readonly [string, Wish][], signal: AbortSignal): Promise<ReadonlySet<string>> {
    const { cloud, config, executor } = this.#options;
    const those = (allowed: boolean) => wishes.flatMap(([address, wish]) => (wish.allowed === allowed ? address : []));
    const add = [...config.additionalAddressPairs, ...those(true)];
    const remove = those(false).filter((address) => !config.additionalAddressPairs.includes(address));
    let refused: readonly string[] | undefined;
    const run = async (limited: AbortSignal): Promise<void> => {
      refused = await cloud.allowAddresses?.(portID, { add, remove }, limited);
    };
    const steps = [{ name: "edit address pairs", locks: [`port/${portID}`], run }];
    await executor.execute({ name: `admit addresses to ${portID}`, steps }, signal);
    return new Set(refused);
  }

  #note(address: string, wish: Wish, portID: string, problem: string | undefined): void {
    if (wish.outcomes.has(portID) && wish.outcomes.get(portID) === problem) return;
    wish.outcomes.set(portID, problem);
    const everywhere = wish.outcomes.size === this.#gatewayPorts.length;
    const withdrawn = !wish.allowed && everywhere && ![...wish.outcomes.values()].some(Boolean);
    if (withdrawn && this.#wishes.get(address) === wish) this.#wishes.delete(address);
    if (everywhere) wish.onNews();
  }
}
