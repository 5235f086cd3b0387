import { isDeepStrictEqual } from "node:util";
import type { NodeNetworkConfig, NodeNetworkConfigStatus } from "../../apis/node-network-config.ts";
import type { Addresses, AddressPort } from "../../cloudprovider/addresses.ts";
import { RefusedError } from "../../cloudprovider/errors.ts";
import type { Clock } from "../../runtime/clock.ts";
import { done, type Outcome, wait } from "../../runtime/outcome.ts";
import type { Problem } from "../node/problems.ts";
import { afterReading, lostAddresses, nextChange, type Situation, situationOf, usableAddresses } from "./plan.ts";
import type { Pool } from "./pool.ts";
import type { Shortages } from "./shortages.ts";
import { exhaustion, type Findings, statusFor, statusWithoutAddresses } from "./status.ts";

export interface Configs {
  /** Asks the API server itself. */
  read(name: string, signal: AbortSignal): Promise<NodeNetworkConfig | undefined>;
  /** Replaces the status. False if the object has changed or gone since it was read. */
  writeStatus(config: NodeNetworkConfig, status: NodeNetworkConfigStatus, signal: AbortSignal): Promise<boolean>;
}

export interface ResizeParts {
  readonly addresses: Omit<Addresses, "list" | "countFree">;
  readonly configs: Configs;
  readonly shortages: Shortages;
  readonly clock: Pick<Clock, "now">;
}

export interface Resized {
  readonly outcome: Outcome;
  /** The port as the status now shows it. */
  readonly port?: AddressPort | undefined;
  readonly problem?: Problem | undefined;
  /** Addresses that have left the status although the agent had not released them. */
  readonly lost?: readonly string[];
}

/** Enough for a host address, its tag, a removal and an addition, with some of them overtaken. */
const MAX_CHANGES = 8;
const STATUS_ATTEMPTS = 3;
const OVERTAKEN = wait(1000, "the port or the NodeNetworkConfig has changed");
/** Leaves the agent time to ask for less. */
const PARTLY_GROWN = wait(2000, "the subnet gave only a part");
const STARVED = wait(30_000, "the subnet has no free address");

/** Brings a pool's port to what its agent asks for, and publishes what the cloud then holds. Hold the port's lock. */
export async function resize(pool: Pool, parts: ResizeParts, signal: AbortSignal): Promise<Resized> {
  const config = await parts.configs.read(pool.node, signal);
  if (!config) return { outcome: OVERTAKEN };
  const port = await parts.addresses.get(pool.portID, signal);
  if (port) return new Pass(situationOf(pool, config, port), parts, signal).run();
  const status = statusWithoutAddresses(pool, config, findingsOf(pool, parts, portNotFound(pool)));
  return { outcome: (await publish(parts.configs, config, status, signal)) ? done : OVERTAKEN };
}

export const portNotFound = ({ portID }: Pool): Problem => ({
  reason: "PortNotFound",
  message: `the port ${portID} has been deleted`,
});

export function findingsOf(pool: Pool, parts: Pick<ResizeParts, "shortages" | "clock">, problem?: Problem): Findings {
  return { problem, exhausted: parts.shortages.of(pool.subnetID) !== undefined, now: parts.clock.now() };
}

/** A newer spec does not outdate the status, which names the generation that it answers. Another's status does. */
async function publish(
  configs: Configs,
  config: NodeNetworkConfig,
  status: NodeNetworkConfigStatus,
  signal: AbortSignal,
): Promise<boolean> {
  if (isDeepStrictEqual(config.status, status)) return true;
  let latest = config;
  for (let attempt = 1; attempt <= STATUS_ATTEMPTS; attempt++) {
    if (await configs.writeStatus(latest, status, signal)) return true;
    const read = await configs.read(config.metadata.name, signal);
    if (read?.metadata.uid !== config.metadata.uid || !isDeepStrictEqual(read.status, config.status)) return false;
    latest = read;
  }
  return false;
}

class Pass {
  readonly #parts: ResizeParts;
  readonly #signal: AbortSignal;
  readonly #first: Situation;
  #now: Situation;
  #problem: Problem | undefined;

  constructor(situation: Situation, parts: ResizeParts, signal: AbortSignal) {
    this.#parts = parts;
    this.#signal = signal;
    this.#first = situation;
    this.#now = situation;
  }

  async run(): Promise<Resized> {
    const { pool, config } = this.#first;
    // A refusal is tried again when the spec changes, and at each resync.
    const outcome = await this.#unlessRefused(() => this.#converge(), done);
    if (outcome === OVERTAKEN) return { outcome };
    const ips = await this.#unlessRefused(() => this.#fenced(), [...this.#now.standing]);
    if (!ips) return { outcome: OVERTAKEN };
    const status = statusFor(this.#now, ips, findingsOf(pool, this.#parts, this.#problem));
    if (!(await publish(this.#parts.configs, config, status, this.#signal))) return { outcome: OVERTAKEN };
    return { outcome, port: this.#now.port, problem: this.#problem, lost: lostAddresses(this.#first) };
  }

  async #converge(): Promise<Outcome> {
    const { addresses, shortages } = this.#parts;
    for (let changes = 0; changes < MAX_CHANGES; changes++) {
      const change = nextChange(this.#now);
      if (!change) return done;
      const { pool, port } = this.#now;
      let answer: AddressPort | "outdated";
      if (change.kind === "saveHostIP") {
        answer = await addresses.saveHostIP(port, change.address, this.#signal);
      } else if (change.kind === "finishFence") {
        answer = await addresses.fence(port, this.#signal);
      } else if (change.kind === "remove") {
        if (!(await this.#stillReleased(change.addresses))) return OVERTAKEN;
        answer = await addresses.unassign(port, change.addresses, this.#signal);
        shortages.ease(pool.subnetID);
      } else {
        const grown = await this.#grow(change.count);
        if (grown?.answer !== "outdated" && grown?.count !== change.count) return this.#fallShort(grown?.answer);
        ({ answer } = grown);
      }
      if (!(await this.#take(answer))) return OVERTAKEN;
    }
    return OVERTAKEN;
  }

  /**
   * The spec was read before the port, and a leader that stalled in between may have been replaced. Read after the port,
   * the spec's word holds for as long as the port's revision does.
   */
  async #stillReleased(addresses: readonly string[]): Promise<boolean> {
    const config = await this.#parts.configs.read(this.#now.pool.node, this.#signal);
    return addresses.every((address) => config?.spec.releasedIPs.includes(address));
  }

  /** Halves the addition until it fits. Undefined if not even one address does. */
  async #grow(wanted: number): Promise<{ answer: AddressPort | "outdated"; count: number } | undefined> {
    const { addresses, shortages } = this.#parts;
    const { pool, port } = this.#now;
    for (let count = shortages.of(pool.subnetID) === "dry" ? 1 : wanted; count > 0; count = Math.floor(count / 2)) {
      try {
        const answer = await addresses.assign(port, pool.subnetID, count, this.#signal);
        shortages.ease(pool.subnetID);
        return { answer, count };
      } catch (error) {
        if (!(error instanceof RefusedError && error.reason === "AddressesExhausted")) throw error;
        shortages.note(pool.subnetID, count === 1 ? "dry" : "low");
      }
    }
    return undefined;
  }

  #fallShort(grown: AddressPort | undefined): Outcome {
    this.#problem = exhaustion(this.#now.pool);
    if (!grown) return STARVED;
    this.#now = afterReading(this.#now, grown);
    return PARTLY_GROWN;
  }

  /**
   * The addresses to publish, or undefined if the port has gone. A removal that an earlier pass or leader gave up on can
   * land for as long as the revision stands, so an address is newly offered only once the revision has moved.
   */
  async #fenced(): Promise<readonly string[] | undefined> {
    const { pool, port, standing } = this.#now;
    const offersMore = usableAddresses(this.#now).some((address) => !standing.has(address));
    if (offersMore && pool.scaler.mode === "Dynamic" && port.revision === this.#first.port.revision) {
      if (!(await this.#take(await this.#parts.addresses.fence(port, this.#signal)))) return undefined;
    }
    return usableAddresses(this.#now);
  }

  /** False if the port has gone. */
  async #take(answer: AddressPort | "outdated"): Promise<boolean> {
    const port = answer === "outdated" ? await this.#parts.addresses.get(this.#now.port.id, this.#signal) : answer;
    if (port) this.#now = afterReading(this.#now, port);
    return port !== undefined;
  }

  async #unlessRefused<T>(work: () => Promise<T>, otherwise: T): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      this.#problem ??= { reason: error.reason, message: error.message };
      return otherwise;
    }
  }
}
