import { pause } from "../runtime/clock.ts";
import { FairLimit } from "../runtime/fair-limit.ts";
import type { Fence } from "../runtime/fence.ts";
import { Breaker, type BreakerParts } from "./breaker.ts";
import { CircuitOpenError, type ServiceName } from "./errors.ts";
import { describeRequest, type Http, type HttpRequest, type Reply } from "./http.ts";
import type { RecordRequest, RecordWindow } from "./metrics.ts";
import { refusal } from "./replies.ts";
import { isOutage, LONGEST_WAIT_MS, requestedPause, retryDelay } from "./retry.ts";
import { Window } from "./window.ts";

export interface ChannelRequest extends HttpRequest {
  /** The `request` label of the metrics. Calls with one label are one kind of work, and share one queue. */
  readonly label: string;
  /** Whether it does no harm if it lands twice. */
  readonly repeatable: boolean;
  /** Blanked out of whatever the service says. */
  readonly secrets: readonly string[];
}

/** What the channels of one client share. */
export interface ChannelParts extends BreakerParts {
  readonly http: Http;
  readonly record: RecordRequest;
  readonly recordWindow: RecordWindow;
  readonly fence?: Fence | undefined;
}

/** All traffic to one service. It bounds and shares concurrency, retries, slows when asked and stops in an outage. */
export class Channel {
  readonly service: ServiceName;
  readonly #parts: ChannelParts;
  readonly #breaker: Breaker;
  readonly #window: Window;
  readonly #limit = new FairLimit(() => this.#window.capacity);
  #paused: { readonly until: number; readonly cause: unknown } | undefined;

  constructor(service: ServiceName, parts: ChannelParts) {
    this.service = service;
    this.#parts = parts;
    this.#breaker = new Breaker(service, parts);
    this.#window = new Window((limit) => parts.recordWindow(service, limit));
  }

  /** Resolves only to a successful reply. */
  async send(request: ChannelRequest, signal: AbortSignal): Promise<Reply> {
    for (let attempts = 1; ; attempts++) {
      signal.throwIfAborted();
      this.#breaker.check();
      try {
        return await this.#limit.run(request.label, signal, () => this.#attempt(request, signal));
      } catch (error) {
        const delay = retryDelay(error, attempts, request.repeatable);
        if (delay === undefined) throw error;
        await pause(this.#parts.clock, delay, signal);
      }
    }
  }

  async #attempt(request: ChannelRequest, signal: AbortSignal): Promise<Reply> {
    await this.#sitOutPause(signal);
    const report = await this.#breaker.admit();
    try {
      if (request.method !== "GET") await this.#parts.fence?.pass(signal);
      signal.throwIfAborted();
      const reply = await this.#measured(request, signal);
      report({ kind: "answered" });
      return reply;
    } catch (error) {
      if (isOutage(error, request.method)) report({ kind: "failed", error });
      else report({ kind: signal.aborted ? "abandoned" : "answered" });
      const ms = requestedPause(error);
      const until = this.#parts.clock.monotonic() + (ms ?? 0);
      if (ms !== undefined && until > (this.#paused?.until ?? 0)) this.#paused = { until, cause: error };
      throw error;
    }
  }

  /** `Retry-After` binds every call to the service, not only the one that was told. */
  async #sitOutPause(signal: AbortSignal): Promise<void> {
    for (;;) {
      signal.throwIfAborted();
      if (!this.#paused) return;
      const left = Math.ceil(this.#paused.until - this.#parts.clock.monotonic());
      if (left <= 0) return;
      if (left > LONGEST_WAIT_MS) throw new CircuitOpenError(this.service, left, { cause: this.#paused.cause });
      await pause(this.#parts.clock, left, signal);
    }
  }

  async #measured(request: ChannelRequest, signal: AbortSignal): Promise<Reply> {
    const { http, clock, log, record } = this.#parts;
    const began = clock.monotonic();
    const observed = this.#window.observe();
    let status: number | undefined;
    try {
      const reply = await http.send(this.service, request, signal);
      status = reply.status;
      observed(status);
      if (status >= 300) throw refusal(this.service, request, reply, clock.now());
      return reply;
    } finally {
      const ms = clock.monotonic() - began;
      record(request.label, ms / 1000, status === undefined || status >= 300);
      log.debug("Called OpenStack", { request: describeRequest(request), status, ms: Math.round(ms) });
    }
  }
}
