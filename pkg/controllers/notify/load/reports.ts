import { randomUUID } from "node:crypto";
import { Histogram } from "prom-client";
import type { NodeWebhook } from "../../../config/berth/webhook.ts";
import { nodes } from "../../../kube/resources.ts";
import { selects } from "../../../kube/selector.ts";
import { periodically } from "../../../runtime/loop.ts";
import { type CloudEvent, cloudEvent } from "../../../webhook/event.ts";
import type { ControllerContext } from "../../controller.ts";
import { inParts, loadOf } from "./figures.ts";
import { Sources } from "./sources.ts";

const TYPE = "cluster.load";

interface LoadSink {
  readonly config: Pick<NodeWebhook, "nodeSelector"> & { readonly events: readonly string[] };
  /** A newer batch replaces what is still unsent of an older one. */
  publishLatest(events: readonly CloudEvent[]): void;
}

/** Reports at once and then at each interval, until the signal aborts. If no sink subscribes, it reads nothing. */
export async function runLoadReports(
  context: ControllerContext,
  { sinks, intervalMs }: { readonly sinks: readonly LoadSink[]; readonly intervalMs: number },
  signal: AbortSignal,
): Promise<void> {
  const subscribers = sinks.filter(({ config }) => config.events.includes(TYPE));
  if (subscribers.length === 0) return;
  const { clock, cluster, informers, kube, metrics } = context;
  const cache = informers.of(nodes);
  const sources = new Sources(kube, context);
  const durations = new Histogram({
    name: "berth_load_report_duration_seconds",
    help: "Time to gather a load report.",
    buckets: [0.1, 0.5, 2, 10, 30, 60, 180],
    registers: [metrics],
  });

  await periodically({ what: "A load report", intervalMs }, context, signal, async () => {
    const began = clock.monotonic();
    const readings = await sources.read(signal);
    // The parts of one report share their time, which is how a receiver groups them.
    const shared = { cluster: cluster.name, type: TYPE, timeMs: clock.now() };
    const all = [...cache.values()]
      .sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
      .map((node) => ({ labels: node.metadata.labels, load: loadOf(node, readings) }));
    for (const sink of subscribers) {
      const loads = all.filter(({ labels }) => selects(sink.config.nodeSelector, labels)).map(({ load }) => load);
      sink.publishLatest(inParts(loads).map((data) => cloudEvent({ ...shared, id: randomUUID(), data })));
    }
    durations.observe((clock.monotonic() - began) / 1000);
  });
}
