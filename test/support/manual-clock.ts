import type { Clock } from "../../pkg/runtime/clock.ts";

/** A clock that moves only when told to. Unlike fake timers, it leaves real files and the test runner alone. */
export function manualClock() {
  const timers = new Set<{ at: number; callback: () => void }>();
  let elapsed = 0;
  return {
    now: () => Date.UTC(2030, 0) + elapsed,
    monotonic: () => elapsed,
    after(ms: number, callback: () => void) {
      const timer = { at: elapsed + ms, callback };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    /** Jumps, and then fires the timers that have come due. */
    advance(ms: number) {
      elapsed += ms;
      for (const timer of [...timers].filter(({ at }) => at <= elapsed)) {
        if (timers.delete(timer)) timer.callback();
      }
    },
  } satisfies Clock & { advance(ms: number): void };
}
