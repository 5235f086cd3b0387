import { Writable } from "node:stream";
import { Registry } from "prom-client";
import { createLogger } from "../../pkg/observability/logger.ts";
import { systemClock } from "../../pkg/runtime/clock.ts";

/** An Environment that keeps its log in `lines`. Under `vi.useFakeTimers()` its clock is the fake one. */
export function testEnvironment(clock = systemClock) {
  const lines: string[] = [];
  const stream = new Writable({
    write(chunk, _encoding, done) {
      lines.push(String(chunk).trimEnd());
      done();
    },
  });
  return { log: createLogger({ format: "text", verbosity: 4, stream }), clock, metrics: new Registry(), lines };
}
