import { LRUCache } from "lru-cache";
import type { RefusedError } from "../../../cloudprovider/errors.ts";
import type { Clock } from "../../../runtime/clock.ts";

/** A limit can be raised without any resource changing. */
const RETRY_AFTER_MS = 60_000;
const MOST = 20_000;

interface Resource {
  readonly id: string;
  readonly revision_number?: number | undefined;
}

/** Writes that Neutron has just refused, so that they are not sent again on every pass while nothing has changed. */
export class Refusals {
  readonly #clock: Clock;
  readonly #known = new LRUCache<string, { readonly error: RefusedError; readonly at: number }>({ max: MOST });

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  note(resource: Resource, what: string, error: RefusedError): void {
    this.#known.set(keyOf(resource, what), { error, at: this.#clock.monotonic() });
  }

  recall(resource: Resource, what: string): RefusedError | undefined {
    const known = this.#known.get(keyOf(resource, what));
    return known && this.#clock.monotonic() - known.at < RETRY_AFTER_MS ? known.error : undefined;
  }
}

const keyOf = ({ id, revision_number }: Resource, what: string): string => `${id} ${revision_number} ${what}`;
