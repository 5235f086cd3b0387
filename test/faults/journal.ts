import type { Fields, Logger } from "../../pkg/observability/logger.ts";
import type { StageClock } from "./clock.ts";

/** All that happened in one replay, in order: the steps, the calls, the fault and berth's log. */
export class Journal {
  readonly lines: string[] = [];
  readonly #clock: StageClock;

  constructor(clock: StageClock) {
    this.#clock = clock;
  }

  note(who: string, text: string) {
    this.lines.push(`${(this.#clock.elapsed / 1000).toFixed(2).padStart(8)} ${who.padEnd(8)} ${text}`);
  }

  /** Debugging lines are left out: they repeat the calls. */
  logger(who: string, shared: Fields = {}): Logger {
    const at = (level: string) => (message: string, fields?: Fields) =>
      this.note(who, `  ${level} ${message} ${JSON.stringify({ ...shared, ...fields })}`);
    return {
      error: at("ERROR"),
      warn: at("WARN"),
      info: at("INFO"),
      debug: () => {},
      child: (fields) => this.logger(who, { ...shared, ...fields }),
    };
  }
}
