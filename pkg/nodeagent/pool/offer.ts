import { describeError } from "../../observability/logger.ts";
import { backoffDelay } from "../../runtime/backoff.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { CniService } from "../cni/service.ts";

const RETRY = { initialMs: 5000, maxMs: 5 * 60_000 };

/** Offers the network to the runtime. An installed plugin may still work, so a failure must not hold up the pool. */
export class Offer {
  readonly #cni: Pick<CniService, "offer">;
  readonly #env: Environment;
  #failed: { readonly why: string; readonly times: number; readonly retryAt: number } | undefined;

  constructor(cni: Pick<CniService, "offer">, env: Environment) {
    this.#cni = cni;
    this.#env = env;
  }

  /** Resolves to the failure, if there is one. An installation reads all of Node.js, so it is retried with back-off. */
  async make(mtu: number): Promise<string | undefined> {
    const { clock, log } = this.#env;
    if (this.#failed && clock.monotonic() < this.#failed.retryAt) return this.#failed.why;
    try {
      await this.#cni.offer({ mtu });
      this.#failed = undefined;
    } catch (error) {
      const times = (this.#failed?.times ?? 0) + 1;
      const retryInMs = backoffDelay(RETRY, times);
      this.#failed = { why: describeError(error), times, retryAt: clock.monotonic() + retryInMs };
      log.error("Cannot offer the pods' network", { error: this.#failed.why, retryInMs });
    }
    return this.#failed?.why;
  }
}
