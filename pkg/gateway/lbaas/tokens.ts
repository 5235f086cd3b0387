import { z } from "zod";
import type { Clock } from "../../runtime/clock.ts";
import { LBAAS_CLAIM, type LbaasConfig, lbaasConfigSchema } from "../../wire/lbaas.ts";
import { describeIssues, Refusal } from "../../wire/messages.ts";
import { signedClaims } from "../../wire/signed.ts";

const ALGORITHMS = ["HS256", "HS384", "HS512"];
/** The longest `token-lifetime`. After that, every older token has expired. */
const MEMORY_MS = 120_000;

const claimsSchema = z.object({ exp: z.int(), [LBAAS_CLAIM]: lbaasConfigSchema });

/** The claims of an unexpired token that one of the keys has signed, unchecked. Throws Refusal. */
export function authenticate(token: string, keys: readonly Uint8Array[], nowMs: number): Promise<unknown> {
  const options = { algorithms: ALGORITHMS, currentDate: new Date(nowMs) };
  return signedClaims(token, keys, options, {
    expired: "the token has expired; check both hosts' time",
    forged: "the body is not a valid token signed with shared-secret",
  });
}

/**
 * The wire has no generation, so `exp` is all that orders requests. It counts whole seconds, and a controller may send
 * several states in one: those are taken as they come.
 */
export class Admission {
  readonly #clock: Clock;
  #newest = { exp: -Infinity, seenAt: -Infinity };

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The state that the claims hold. Throws Refusal if they are incomplete, or older than some seen before. */
  admit(payload: unknown): LbaasConfig {
    const claims = claimsSchema.safeParse(payload);
    if (!claims.success) throw new Refusal("malformed", describeIssues(claims.error));
    const { exp, [LBAAS_CLAIM]: config } = claims.data;
    const now = this.#clock.monotonic();
    // Forgetting lets a controller back in after its clock has been ahead.
    if (exp < this.#newest.exp && now - this.#newest.seenAt < MEMORY_MS) {
      throw new Refusal("replayed", "the gateway has seen a token that expires later than this one");
    }
    this.#newest = { exp, seenAt: now };
    return config;
  }
}
