import type { Registry } from "prom-client";
import type { Logger } from "../observability/logger.ts";
import type { Clock } from "./clock.ts";
import type { Fence } from "./fence.ts";

/** What nearly every part needs, passed in so that no module holds state of its own. */
export interface Environment {
  readonly log: Logger;
  readonly clock: Clock;
  readonly metrics: Registry;
  /** In a process that takes part in an election, every write to the outside passes it. */
  readonly fence?: Fence | undefined;
}
