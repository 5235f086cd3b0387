import { Fence } from "../runtime/fence.ts";

/** Every client passes the fence before a write. This one refuses, so even a faulty command changes nothing. */
export class Seal extends Fence {
  #lifted = false;

  lift(): void {
    this.#lifted = true;
  }

  override pass(): Promise<void> {
    if (this.#lifted) return Promise.resolve();
    return Promise.reject(new Error("berthctl held back a write that it must not make; please report this"));
  }
}
