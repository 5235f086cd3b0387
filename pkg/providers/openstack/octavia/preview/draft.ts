import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";

const NEW = "new-";

/** The ID of something that exists only in a draft. */
export const newID = (): string => NEW + randomUUID();
export const isNew = (id: string): boolean => id.startsWith(NEW);

/** Asks once for each key, and gives everyone that answer, also if it is a failure. */
export function once<T>(ask: (key: string, signal: AbortSignal) => Promise<T>): typeof ask {
  const answers = new Map<string, Promise<T>>();
  return (key, signal) => {
    const answer = answers.get(key) ?? ask(key, signal);
    answers.set(key, answer);
    return answer;
  };
}

/** As an update leaves it. A field that is undefined is not sent. */
export function updated<T extends object>(item: T, fields: NoInfer<{ readonly [K in keyof T]?: T[K] | undefined }>): T {
  return { ...item, ...Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) };
}

/** What became of one thing. Undefined: it did not exist, or does so no more. */
export interface Edit<T> {
  readonly id: string;
  readonly before: T | undefined;
  readonly after: T | undefined;
}

/** A copy in memory of things of one kind, which takes the writes that were meant for them. */
export class Draft<T> {
  readonly #items = new Map<string, T | undefined>();
  #before = new Map<string, T | undefined>();
  #writes = 0;

  /** How many writes have changed something. */
  get writes(): number {
    return this.#writes;
  }

  /** Takes in what is really there, unless it has been written to. */
  learn(id: string, item: T): void {
    if (!this.knows(id)) this.#items.set(id, item);
  }

  /** Also of one that was deleted here. */
  knows(id: string): boolean {
    return this.#items.has(id);
  }

  get(id: string): T | undefined {
    return this.#items.get(id);
  }

  all(): T[] {
    return [...this.#items.values()].filter((item) => item !== undefined);
  }

  /** Undefined deletes it. */
  write(id: string, item: T | undefined): void {
    const present = this.#items.get(id);
    if (isDeepStrictEqual(present, item)) return;
    if (!this.#before.has(id)) this.#before.set(id, present);
    this.#items.set(id, item);
    this.#writes++;
  }

  /** Takes it out, and counts that as nobody's doing. */
  forget(id: string): void {
    this.#items.set(id, undefined);
  }

  /** The sum of the writes since the last call. */
  takeEdits(): Edit<T>[] {
    const edits = [...this.#before].map(([id, before]) => ({ id, before, after: this.#items.get(id) }));
    this.#before = new Map();
    return edits;
  }
}
