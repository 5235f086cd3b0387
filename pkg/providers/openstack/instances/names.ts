import { LRUCache } from "lru-cache";
import { ApiError } from "../../../openstack/errors.ts";
import type { Clock } from "../../../runtime/clock.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";

const MAX_NAMES = 1000;
const MAX_AGE_MS = 10 * 60_000;

type Read = (id: string, signal: AbortSignal) => Promise<{ readonly name: string } | undefined>;

/** The names of things that many servers share and that seldom change, such as flavors. */
export class Names {
  readonly #byID: LRUCache<string, Snapshot<string | undefined>>;

  constructor(clock: Clock, read: Read) {
    const load = async (id: string, signal: AbortSignal): Promise<string | undefined> => {
      try {
        return (await read(id, signal))?.name;
      } catch (error) {
        if (error instanceof ApiError && error.status === 403 && error.kind !== undefined) return undefined;
        throw error;
      }
    };
    this.#byID = new LRUCache({
      max: MAX_NAMES,
      memoMethod: (id) => new Snapshot(clock, (signal) => load(id, signal)),
    });
  }

  /** Undefined for what is deleted, or hidden from this project. */
  of(id: string, signal: AbortSignal): Promise<string | undefined> {
    return this.#byID.memo(id).get(MAX_AGE_MS, signal);
  }
}
