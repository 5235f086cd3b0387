import { describeError } from "../observability/logger.ts";
import { backoffDelay } from "../runtime/backoff.ts";
import type { Environment } from "../runtime/environment.ts";
import { untilAborted } from "../runtime/signals.ts";
import type { Token } from "./keystone.ts";

/** The part of a token's life after which it is replaced. The rest is there to ride out a Keystone outage. */
const RENEW_AT = 0.75;
/** Keystone can lock an account after repeated bad logins. */
const LOGIN_BACKOFF = { initialMs: 1000, maxMs: 30_000 };

/** Keeps one token for all callers. At most one login runs at a time, and none runs while nobody needs a token. */
export class Session {
  readonly #logIn: (signal: AbortSignal) => Promise<Token>;
  readonly #env: Pick<Environment, "clock" | "log">;
  /** A login is shared, so no caller's signal may end it. */
  readonly #closing = new AbortController();
  #current: { readonly token: Token; readonly since: number } | undefined;
  #pending: Promise<Token> | undefined;
  #failure: { readonly error: unknown; readonly count: number; readonly until: number } | undefined;

  constructor(logIn: (signal: AbortSignal) => Promise<Token>, env: Pick<Environment, "clock" | "log">) {
    this.#logIn = logIn;
    this.#env = env;
  }

  async token(signal: AbortSignal): Promise<Token> {
    signal.throwIfAborted();
    this.#closing.signal.throwIfAborted();
    if (this.#current) {
      const { token, since } = this.#current;
      const age = this.#env.clock.monotonic() - since;
      if (age < token.lifetimeMs) {
        if (age >= token.lifetimeMs * RENEW_AT) this.#renewInBackground();
        return token;
      }
    }
    if (this.#isBackingOff()) throw this.#failure?.error;
    return untilAborted(this.#renew(), signal);
  }

  /** Forgets a token that a service refused, unless it has been replaced already. */
  reject(token: Token): void {
    if (this.#current?.token === token) this.#current = undefined;
  }

  close(): void {
    this.#closing.abort(new Error("the OpenStack client is closed"));
  }

  #isBackingOff(): boolean {
    return this.#failure !== undefined && this.#env.clock.monotonic() < this.#failure.until;
  }

  #renewInBackground(): void {
    if (this.#pending || this.#isBackingOff()) return;
    this.#renew().catch((error: unknown) => {
      if (this.#closing.signal.aborted) return;
      this.#env.log.warn("Cannot renew the OpenStack token; using it until it expires", {
        error: describeError(error),
      });
    });
  }

  #renew(): Promise<Token> {
    this.#pending ??= this.#attempt().finally(() => {
      this.#pending = undefined;
    });
    return this.#pending;
  }

  async #attempt(): Promise<Token> {
    const { clock } = this.#env;
    const since = clock.monotonic();
    try {
      const token = await this.#logIn(this.#closing.signal);
      this.#current = { token, since };
      this.#failure = undefined;
      return token;
    } catch (error) {
      const count = (this.#failure?.count ?? 0) + 1;
      this.#failure = { error, count, until: clock.monotonic() + backoffDelay(LOGIN_BACKOFF, count) };
      throw error;
    }
  }
}
