import { afterEach, beforeEach, vi } from "vitest";

/** Puts `systemClock` under the control of `vi.advanceTimersByTimeAsync` in each test of the file. */
export function useFakeTime() {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());
}

/** Lets every promise that can settle do so, without moving fake time. */
export const settle = () => vi.advanceTimersByTimeAsync(0);

/** A promise that the test settles. */
export function gate<T = void>() {
  let open: (value: T) => void = () => {};
  let fail: (error: Error) => void = () => {};
  const promise = new Promise<T>((resolve, reject) => ([open, fail] = [resolve, reject]));
  return { promise, open, fail };
}
