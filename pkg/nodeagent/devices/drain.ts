import { describeError } from "../../observability/logger.ts";
import type { Clock } from "../../runtime/clock.ts";
import { some } from "../../runtime/some.ts";
import type { Usage } from "./kubelet.ts";

/**
 * One answer of "unused" proves little: the kubelet lists an allocation only some time after it was granted, and a
 * kubelet that has just started answers before it knows its pods. So the same kubelet must say it twice, this far apart.
 */
export const SETTLE_MS = 10_000;
const NAMED_PODS = 3;

type Progress =
  | { readonly kind: "held"; readonly message: string }
  | { readonly kind: "quiet"; readonly kubelet: string; readonly since: number }
  | { readonly kind: "free" };

/** Follows withdrawn devices until no pod can have them. */
export class Drain {
  readonly #ask: (signal: AbortSignal) => Promise<Usage>;
  readonly #clock: Clock;
  #ports = new Map<string, Progress>();

  constructor(ask: (signal: AbortSignal) => Promise<Usage>, clock: Clock) {
    this.#ask = ask;
    this.#clock = clock;
  }

  /** Whether another look would free a port if nothing has changed. */
  get due(): boolean {
    const now = this.#clock.monotonic();
    return [...this.#ports.values()].some((port) => port.kind === "quiet" && now - port.since >= SETTLE_MS);
  }

  /** Takes all ports that are withdrawn now, and gives for each that is not free yet the reason. */
  async look(portIDs: readonly string[], signal: AbortSignal): Promise<ReadonlyMap<string, string>> {
    const before = this.#ports;
    const open = portIDs.filter((portID) => before.get(portID)?.kind !== "free");
    const after = new Map<string, Progress>(portIDs.map((portID) => [portID, { kind: "free" }]));
    if (open.length > 0) {
      try {
        const askedAt = this.#clock.monotonic();
        const usage = await this.#ask(signal);
        for (const portID of open) after.set(portID, this.#advance(before.get(portID), portID, usage, askedAt));
      } catch (error) {
        signal.throwIfAborted();
        const message = `cannot ask the kubelet whether a pod uses the device: ${describeError(error)}`;
        for (const portID of open) after.set(portID, { kind: "held", message });
      }
    }
    this.#ports = after;
    const reasons = new Map<string, string>();
    for (const [portID, port] of after) {
      if (port.kind === "held") reasons.set(portID, port.message);
      if (port.kind === "quiet") reasons.set(portID, "no pod uses the device; waiting for the kubelet to confirm that");
    }
    return reasons;
  }

  #advance(before: Progress | undefined, portID: string, { kubelet, pods }: Usage, askedAt: number): Progress {
    const users = [...(pods.get(portID) ?? [])].sort();
    if (users.length > 0) {
      return {
        kind: "held",
        message: `waiting for these pods to end: ${some(users, NAMED_PODS)}`,
      };
    }
    if (before?.kind !== "quiet" || before.kubelet !== kubelet) {
      return { kind: "quiet", kubelet, since: this.#clock.monotonic() };
    }
    return askedAt - before.since >= SETTLE_MS ? { kind: "free" } : before;
  }
}
