import { type Capacity, Shares } from "./shares.ts";
import { untilAborted } from "./signals.ts";

/** Bounds how much work runs at once, and shares the places fairly between its kinds. */
export class FairLimit {
  readonly #shares = new Shares<() => void>();
  readonly #capacity: () => Capacity;

  /** The capacity is read whenever work comes or ends. Lowering it interrupts nothing. */
  constructor(capacity: () => Capacity) {
    this.#capacity = capacity;
  }

  /** Rejects as soon as the signal aborts. Work that has begun keeps its place until it ends. */
  async run<T>(kind: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    let begin = (): void => {};
    const turn = new Promise<void>((resolve) => {
      begin = resolve;
    });
    const result = turn.then(work).finally(() => {
      this.#shares.finish(kind);
      this.#dispatch();
    });
    this.#shares.add(kind, begin);
    this.#dispatch();
    try {
      return await untilAborted(result, signal);
    } finally {
      this.#shares.delete(kind, begin);
    }
  }

  #dispatch(): void {
    const capacity = this.#capacity();
    for (let next = this.#shares.start(capacity); next; next = this.#shares.start(capacity)) next.item();
  }
}
