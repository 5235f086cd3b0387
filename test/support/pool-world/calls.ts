/** What becomes of a call. One that is `late` fails for its caller and takes effect at `landLate`. */
export type Fate = "works" | "refused" | "reply lost" | "late";

/** One run of a program. After its crash it hears no answer. */
export interface Run {
  crashed: boolean;
}

interface Call {
  readonly run: Run;
  /** It has left the process, and so outlives a crash. */
  readonly remote: boolean;
  finish(fate: Fate): void;
}

export class InjectedFault extends Error {}

/** Holds every call that a program makes to the outside, until the test picks it and its fate. */
export class Calls {
  #pending: Call[] = [];
  #late: { readonly run: Run; land(): void }[] = [];

  get size(): number {
    return this.#pending.length;
  }

  /** A write to the local disk, or a command: it works or has no effect. */
  local<T>(run: Run, effect: () => T): Promise<T> {
    return this.#hold(run, false, effect);
  }

  remote<T>(run: Run, effect: () => T): Promise<T> {
    return this.#hold(run, true, effect);
  }

  step(pick: number, fate: Fate): void {
    const [call] = this.#pending.splice(pick % Math.max(this.size, 1), 1);
    call?.finish(fate);
  }

  landLate(): void {
    for (const call of this.#late.splice(0)) call.land();
  }

  crash(run: Run): void {
    run.crashed = true;
    this.#pending = this.#pending.filter((call) => call.run !== run || call.remote);
  }

  /** Drops what these runs still have on its way. */
  expire(runs: readonly Run[]): void {
    this.#pending = this.#pending.filter(({ run }) => !runs.includes(run));
    this.#late = this.#late.filter(({ run }) => !runs.includes(run));
  }

  #hold<T>(run: Run, remote: boolean, effect: () => T): Promise<T> {
    return new Promise((resolve, reject) => {
      const attempt = () => (async () => effect())();
      const unheard = () => void attempt().catch(() => {});
      const finish = (fate: Fate): void => {
        if (run.crashed) return unheard();
        if (fate === "works") return resolve(attempt());
        if (remote && fate === "reply lost") unheard();
        if (remote && fate === "late") this.#late.push({ run, land: unheard });
        reject(new InjectedFault(fate));
      };
      if (!run.crashed) this.#pending.push({ run, remote, finish });
    });
  }
}
