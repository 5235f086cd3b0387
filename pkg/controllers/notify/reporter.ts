import type { Change, Forecast } from "../../cloudprovider/forecast.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Node } from "../../kube/objects.ts";
import type { ControllerContext } from "../controller.ts";
import { forecastFor } from "../forecasts.ts";
import type { Entry } from "./entry.ts";
import { Ledger } from "./ledger.ts";
import { advance, afterDelivery, eventsAhead, firstEntry, pendingEvent, type Sighting } from "./plan.ts";
import type { Sink } from "./sink.ts";

export interface ReporterOptions {
  readonly sink: Sink;
  readonly namespace: string;
  readonly nodes: Informer<Node>;
  readonly sight: (name: string) => Sighting;
}

/** Tells one sink about Nodes: record a change, send it until it is accepted, then look at the Node again. */
export class Reporter {
  readonly #options: ReporterOptions;
  readonly #cluster: string;
  readonly #ledger: Ledger;
  readonly #pending = new Set<string>();

  constructor(options: ReporterOptions, context: ControllerContext) {
    const { sink, namespace, nodes } = options;
    this.#options = options;
    this.#cluster = context.cluster.name;
    this.#ledger = new Ledger(
      {
        kube: context.kube,
        namespace,
        sink: sink.config.name,
        failing: sink.metrics.failingShards,
        names: () => Array.from(nodes.values(), ({ metadata }) => metadata.name),
        firstEntry(name) {
          const node = nodes.get(name);
          return node && firstEntry(node, sink.config);
        },
        onLoaded: (name) => this.review(name),
        onRecorded: (name) => this.#send(name),
      },
      context,
    );
  }

  /** Compares the Node of that name with what the sink was told. */
  review(name: string): void {
    const { sink, sight } = this.#options;
    const entry = this.#ledger.update(name, (known) => advance(known, sight(name), sink.config));
    if (entry?.pending) this.#pending.add(name);
    else this.#pending.delete(name);
    sink.metrics.pending.set(this.#pending.size);
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#ledger.run(signal);
  }

  /** What the sink would hear once the Nodes are as given. */
  async preview(nodes: ReadonlyMap<string, Node>, signal: AbortSignal): Promise<Forecast[]> {
    const { namespace, sink } = this.#options;
    const { entries, missing } = await this.#ledger.preview(signal);
    const forecasts = [...new Set([...entries.keys(), ...nodes.keys()])].flatMap((name) => {
      const changes = eventsAhead(entries.get(name), nodes.get(name), sink.config).map((type): Change => {
        const detail = `to the sink ${sink.config.name}${type === "node.down" ? ", if the Node stays down" : ""}`;
        return { action: "create", kind: "notification", name: type, detail };
      });
      return changes.length > 0 ? forecastFor({ kind: "Node", name }, { changes }) : [];
    });
    const detail = `${missing} ConfigMaps in ${namespace}, which record what the sink has been told`;
    const ledger: Change = { action: "create", kind: "ledger", name: sink.config.name, detail };
    return missing > 0 ? [...forecasts, forecastFor(undefined, { changes: [ledger] })] : forecasts;
  }

  #send(name: string): void {
    const eventOf = (entry: Entry | undefined) => entry && pendingEvent(entry, this.#cluster);
    this.#options.sink.drain(name, {
      next: () => eventOf(this.#ledger.due(name)),
      accepted: ({ id }) => {
        // The ledger may have been read again while the event was under way.
        this.#ledger.update(name, (entry) => (entry && eventOf(entry)?.id === id ? afterDelivery(entry) : entry));
        this.review(name);
      },
    });
  }
}
