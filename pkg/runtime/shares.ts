export interface Capacity {
  /** The most that run at once. */
  readonly limit: number;
  /** So many of those places go only to a kind that has nothing running. */
  readonly kept: number;
}

/**
 * Decides whose turn it is when kinds of work share a few places. A free place goes to the kind that holds the fewest,
 * and equals take turns, so neither a long backlog nor slow work of one kind holds up another. Within a kind the oldest
 * goes first.
 */
export class Shares<T> {
  /** In the order of their turns. A kind is here only while it has something waiting. */
  readonly #waiting = new Map<string, Set<T>>();
  readonly #running = new Map<string, number>();
  #taken = 0;

  /** Adding what already waits changes nothing. */
  add(kind: string, item: T): void {
    this.#waiting.set(kind, (this.#waiting.get(kind) ?? new Set<T>()).add(item));
  }

  has(kind: string, item: T): boolean {
    return this.#waiting.get(kind)?.has(item) ?? false;
  }

  /** How many wait, of one kind or of all. */
  count(kind?: string): number {
    if (kind !== undefined) return this.#waiting.get(kind)?.size ?? 0;
    return [...this.#waiting.values()].reduce((sum, items) => sum + items.size, 0);
  }

  /** Withdraws an item, if it still waits. */
  delete(kind: string, item: T): void {
    const items = this.#waiting.get(kind);
    if (items?.delete(item) && items.size === 0) this.#waiting.delete(kind);
  }

  /** Gives a place to the item whose turn it is, if one may start. Hand the place back with `finish`. */
  start({ limit, kept }: Capacity): { readonly kind: string; readonly item: T } | undefined {
    if (this.#taken >= limit) return undefined;
    const next = this.#neediest();
    if (!next || (next.held > 0 && this.#taken >= limit - kept)) return undefined;
    const { kind, items, held } = next;
    const oldest = items.values().next();
    if (oldest.done) return undefined;
    items.delete(oldest.value);
    this.#waiting.delete(kind);
    if (items.size > 0) this.#waiting.set(kind, items);
    this.#running.set(kind, held + 1);
    this.#taken++;
    return { kind, item: oldest.value };
  }

  finish(kind: string): void {
    const held = (this.#running.get(kind) ?? 0) - 1;
    if (held > 0) this.#running.set(kind, held);
    else this.#running.delete(kind);
    this.#taken--;
  }

  #neediest() {
    let neediest: { kind: string; items: Set<T>; held: number } | undefined;
    for (const [kind, items] of this.#waiting) {
      const held = this.#running.get(kind) ?? 0;
      if (!neediest || held < neediest.held) neediest = { kind, items, held };
    }
    return neediest;
  }
}
