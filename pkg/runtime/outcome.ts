/** Nothing has failed, but the work cannot go on yet. It frees its worker and comes back after `ms` at the latest. */
export interface Wait {
  readonly kind: "wait";
  readonly ms: number;
  readonly reason: string;
}

/** What should happen next. Work that has failed throws instead. */
export type Outcome = { readonly kind: "done" } | Wait;

export const done: Outcome = { kind: "done" };

export const wait = (ms: number, reason: string): Wait => ({ kind: "wait", ms, reason });
