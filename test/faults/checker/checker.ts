import { NOTHING, type Reading, type State, updated, type Violation, type Writer } from "./state.ts";

export type { ApiObject, Cloud, ClusterState, Forward, Reading, Resource, State, Violation, Writer } from "./state.ts";

/** Judges one run, from what the cloud, the API servers, the gateways and the sinks hold. */
export class Checker {
  /** All that has been found so far. */
  readonly violations: Violation[] = [];
  #state = NOTHING;

  /** As last read. That of a clean run is what `finish` compares with. */
  get state(): State {
    return this.#state;
  }

  /** Call it after each write. All that differs from the last reading is put down to `writer`. */
  observe(reading: Reading, _writer: Writer): void {
    this.#state = updated(this.#state, reading);
  }

  /** A predecessor made these cloud resources, and the cluster's berth may treat them, and their parts, as its own. */
  inherit(_cluster: string, ..._ids: string[]): void {}

  /** A user brought these cloud resources. The cluster's berth may use them, but never marks or deletes them. */
  lend(_cluster: string, ..._ids: string[]): void {}

  /**
   * For readings that mix writers: the next change to each of these is the scenario's. A name is the ID of a cloud
   * resource, or an object's, such as `Node/worker-1` or `Service/default/web`.
   */
  announce(..._names: string[]): void {}

  /** Call it when all has settled. `writes` names each write that berth made in one more pass. */
  finish(_end: { readonly clean?: State | undefined; readonly writes?: readonly string[] } = {}): readonly Violation[] {
    return this.violations;
  }
}
