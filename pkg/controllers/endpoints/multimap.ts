/** Sets of values by key. A key goes with its last value. */
export class MultiMap<V> {
  readonly #sets = new Map<string, Set<V>>();

  get(key: string): V[] {
    return [...(this.#sets.get(key) ?? [])];
  }

  add(key: string, value: V): void {
    this.#sets.set(key, (this.#sets.get(key) ?? new Set<V>()).add(value));
  }

  delete(key: string, value: V): void {
    const values = this.#sets.get(key);
    if (values?.delete(value) && values.size === 0) this.#sets.delete(key);
  }
}
