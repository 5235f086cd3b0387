import { setMaxListeners } from "node:events";
import type { Clock } from "./clock.ts";
import { untilAborted } from "./signals.ts";

interface Read<T> {
  readonly result: Promise<T>;
  readonly cancel: AbortController;
  /** Undefined while it is queued behind another read. */
  began?: number;
  callers: number;
}

/**
 * One expensive read, such as a list, shared by all who need it. A value's age counts from when its read began. At most
 * one read runs at a time, and callers for whom that one is too old share the next. A failure is never kept.
 */
export class Snapshot<T> {
  readonly #clock: Clock;
  readonly #load: (signal: AbortSignal) => Promise<T>;
  #latest: { readonly value: T; readonly began: number } | undefined;
  /** The last read that was asked for, until it ends. */
  #pending: Read<T> | undefined;

  constructor(clock: Clock, load: (signal: AbortSignal) => Promise<T>) {
    this.#clock = clock;
    this.#load = load;
  }

  /** The value at hand if it is young enough, without reading. */
  peek(maxAgeMs: number): T | undefined {
    return this.#latest && this.#isYoung(this.#latest.began, maxAgeMs) ? this.#latest.value : undefined;
  }

  /** A value younger than `maxAgeMs`; 0 asks for a read that begins after this call. */
  async get(maxAgeMs: number, signal: AbortSignal): Promise<T> {
    signal.throwIfAborted();
    if (this.#latest && this.#isYoung(this.#latest.began, maxAgeMs)) return this.#latest.value;
    const read = this.#joinable(maxAgeMs) ?? this.#enqueue();
    read.callers++;
    try {
      return await untilAborted(read.result, signal);
    } finally {
      if (--read.callers === 0 && signal.aborted) read.cancel.abort(signal.reason);
    }
  }

  #isYoung(began: number, maxAgeMs: number): boolean {
    return this.#clock.monotonic() - began < maxAgeMs;
  }

  #joinable(maxAgeMs: number): Read<T> | undefined {
    const read = this.#pending;
    if (!read || read.cancel.signal.aborted) return undefined;
    return read.began === undefined || this.#isYoung(read.began, maxAgeMs) ? read : undefined;
  }

  #enqueue(): Read<T> {
    const cancel = new AbortController();
    setMaxListeners(0, cancel.signal);
    const perform = async (): Promise<T> => {
      const began = this.#clock.monotonic();
      read.began = began;
      try {
        cancel.signal.throwIfAborted();
        const value = await this.#load(cancel.signal);
        this.#latest = { value, began };
        return value;
      } finally {
        if (this.#pending === read) this.#pending = undefined;
      }
    };
    const previous = this.#pending?.result ?? Promise.resolve();
    const read: Read<T> = { result: previous.then(perform, perform), cancel, callers: 0 };
    this.#pending = read;
    return read;
  }
}
