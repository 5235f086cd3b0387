import { isDeepStrictEqual } from "node:util";
import type { Clock } from "../runtime/clock.ts";
import type { KubeClient } from "./client.ts";
import { isConflict } from "./errors.ts";
import type { Lease, Ref } from "./objects.ts";
import { leases } from "./resources.ts";

export interface Candidate {
  readonly client: KubeClient;
  readonly lease: Ref;
  /** Unique to this process. */
  readonly identity: string;
}

/** One candidate's side of client-go's Lease protocol, which needs only get, create and update. */
export class LeaseLock {
  readonly #candidate: Candidate;
  readonly #durationMs: number;
  readonly #clock: Clock;
  /** Clocks differ between machines, so expiry counts from when this process first saw the record. */
  #seen: { readonly spec: Lease["spec"]; readonly at: number } | undefined;
  /** The reply to the latest claim, if that succeeded. It saves the next one a read. */
  #held: Lease | undefined;
  /** True from the first write, since one whose reply never came may have been carried out. */
  #mayHold = false;

  constructor(candidate: Candidate, durationMs: number, clock: Clock) {
    this.#candidate = candidate;
    this.#durationMs = durationMs;
    this.#clock = clock;
  }

  /** Takes or renews the Lease if it may, and resolves to whoever holds it then. */
  async claim(signal: AbortSignal): Promise<string> {
    const { client, lease: ref, identity } = this.#candidate;
    const held = this.#held;
    this.#held = undefined;
    const lease = held ?? (await client.get(leases, ref, signal));
    const holder = lease?.spec.holderIdentity;
    if (lease && holder && holder !== identity && !this.#hasExpired(lease)) return holder;

    const now = this.#microTime();
    const leaseTransitions = lease ? (lease.spec.leaseTransitions ?? 0) + 1 : 0;
    const spec = {
      ...lease?.spec,
      ...(holder === identity ? {} : { holderIdentity: identity, acquireTime: now, leaseTransitions }),
      leaseDurationSeconds: Math.ceil(this.#durationMs / 1000),
      renewTime: now,
    };
    this.#mayHold = true;
    this.#held = lease
      ? await client.update(leases, { ...lease, spec }, signal)
      : await client.create(leases, { metadata: ref, spec }, signal);
    return identity;
  }

  /** Lets the next candidate take over without waiting for expiry. Another's Lease is left alone. */
  async release(signal: AbortSignal): Promise<void> {
    if (!this.#mayHold) return;
    // A renewal that was given up on can land between the read and the write.
    await this.#vacate(signal).catch((error: unknown) => {
      if (!isConflict(error)) throw error;
      return this.#vacate(signal);
    });
  }

  async #vacate(signal: AbortSignal): Promise<void> {
    const { client, lease: ref, identity } = this.#candidate;
    const lease = await client.get(leases, ref, signal);
    if (lease?.spec.holderIdentity !== identity) return;
    const spec = { ...lease.spec, holderIdentity: "", leaseDurationSeconds: 1, renewTime: this.#microTime() };
    await client.update(leases, { ...lease, spec }, signal);
  }

  #hasExpired({ spec }: Lease): boolean {
    const now = this.#clock.monotonic();
    if (!this.#seen || !isDeepStrictEqual(this.#seen.spec, spec)) this.#seen = { spec, at: now };
    const durationMs = spec.leaseDurationSeconds === undefined ? this.#durationMs : spec.leaseDurationSeconds * 1000;
    return now - this.#seen.at >= durationMs;
  }

  /** The API server insists on six fractional digits. */
  #microTime(): string {
    return new Date(this.#clock.now()).toISOString().replace("Z", "000Z");
  }
}
