import { foreignTouched } from "./foreign.ts";
import { doubled, leaked, stuckFinalizers } from "./leftovers.ts";
import { differences } from "./likeness.ts";
import { interfacesRemoved, leasesRemoved, nodesRemoved, routesRemoved, sparedRemoved } from "./live.ts";
import { type Promised, Promises } from "./promises.ts";
import { Provenance } from "./provenance.ts";
import { addressesChanged, addressesRemoved, forwardsDropped, unserved } from "./serving.ts";
import {
  clusterIn,
  type ClusterState,
  NOTHING,
  type Reading,
  type State,
  updated,
  type Violation,
  type Writer,
} from "./state.ts";
import { type BerthsWrite, changesBetween, withOnly } from "./transition.ts";

export type { ApiObject, Cloud, ClusterState, Forward, Reading, Resource, State, Violation, Writer } from "./state.ts";

/** Judges one run, from what the cloud, the API servers, the gateways and the sinks hold. */
export class Checker {
  /** All that has been found so far. */
  readonly violations: Violation[] = [];
  readonly #provenance = new Provenance();
  readonly #promises = new Map<string, Promises>();
  /** By cluster, the last table that each gateway has held. */
  readonly #lastTables = new Map<string, ClusterState["tables"]>();
  readonly #announced = new Set<string>();
  #state = NOTHING;

  /** As last read. That of a clean run is what `finish` compares with. */
  get state(): State {
    return this.#state;
  }

  /** Call it after each write. All that differs from the last reading is put down to `writer`. */
  observe(reading: Reading, writer: Writer): void {
    // berth is judged even if nothing of its cluster has been read.
    const known = writer === "scenario" ? this.#state : updated(this.#state, { clusters: { [writer.berth]: {} } });
    const after = updated(known, reading);
    if (writer !== "scenario" && this.#announced.size > 0) {
      this.#advance(withOnly(this.#announced, this.#state, after), "scenario");
    }
    this.#advance(after, writer);
  }

  /**
   * A predecessor made these cloud resources. The cluster's berth may treat them, and their parts, as its own, and must
   * not leak them. An address or a CIDR stands for the routes and address pairs that name it.
   */
  inherit(cluster: string, ...names: string[]): void {
    for (const name of names) this.#provenance.inherit(cluster, name);
  }

  /** A user brought these cloud resources. The cluster's berth may use them, but never marks or deletes them. */
  lend(cluster: string, ...ids: string[]): void {
    for (const id of ids) this.#provenance.lend(cluster, id);
  }

  /**
   * For readings that mix writers: until the returned function is called, changes to these are the scenario's. A name is
   * the ID of a cloud resource, or an object's, such as `Node/worker-1` or `Service/default/web`.
   */
  announce(...names: string[]): () => void {
    for (const name of names) this.#announced.add(name);
    return () => {
      for (const name of names) this.#announced.delete(name);
    };
  }

  /** Call it when all has settled. `writes` names each write that berth made in one more pass. */
  finish(end: { readonly clean?: State | undefined; readonly writes?: readonly string[] } = {}): readonly Violation[] {
    const state = this.#state;
    this.violations.push(
      ...[...this.#promises].flatMap(([name, { standing }]) => unserved(state.cloud, clusterIn(state, name), standing)),
      ...leaked(state, this.#provenance),
      ...doubled(state, this.#provenance),
      ...stuckFinalizers(state),
      ...(end.clean ? differences(state, end.clean) : []),
      ...(end.writes ?? []).map(
        (write): Violation => ({ rule: "wrote-when-settled", message: `with nothing left to do, berth sent ${write}` }),
      ),
    );
    return this.violations;
  }

  #advance(after: State, writer: Writer): void {
    const before = this.#state;
    const transition = { before, after, writer, changes: changesBetween(before.cloud, after.cloud) };
    this.#state = after;
    this.#provenance.record(transition);
    for (const [name, { tables }] of Object.entries(after.clusters)) {
      const promises = this.#promises.get(name) ?? new Promises(name);
      this.#promises.set(name, promises);
      const promised = promises.follow(transition);
      if (writer !== "scenario" && writer.berth === name) this.#judge({ ...transition, writer }, promised);
      const held = Object.entries(tables).filter(([, table]) => table !== undefined);
      this.#lastTables.set(name, { ...this.#lastTables.get(name), ...Object.fromEntries(held) });
    }
  }

  #judge(write: BerthsWrite, promised: readonly Promised[]): void {
    this.violations.push(
      ...nodesRemoved(write),
      ...addressesRemoved(write, promised),
      ...interfacesRemoved(write),
      ...sparedRemoved(write, this.#provenance),
      ...routesRemoved(write),
      ...leasesRemoved(write),
      ...foreignTouched(write, this.#provenance),
      ...addressesChanged(promised),
      ...forwardsDropped(write, promised, this.#lastTables.get(write.writer.berth) ?? {}),
    );
  }
}
