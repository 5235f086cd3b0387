import type { Registry } from "prom-client";
import type { Logger } from "../observability/logger.ts";
import type { Clock } from "./clock.ts";

/** What nearly every part needs, passed in so that no module holds state of its own. */
export interface Environment {
  readonly log: Logger;
  readonly clock: Clock;
  readonly metrics: Registry;
}
