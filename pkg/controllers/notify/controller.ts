import type { Forecast } from "../../cloudprovider/forecast.ts";
import type { NotificationsConfig } from "../../config/berth/notifications.ts";
import { nodes } from "../../kube/resources.ts";
import { WebhookClient } from "../../webhook/client.ts";
import type { Controller, ControllerContext, ControllerDefinition } from "../controller.ts";
import { NodeOutlook } from "../node/outlook.ts";
import { identityOf } from "../node/state.ts";
import { runLoadReports } from "./load/reports.ts";
import { Outages } from "./outages.ts";
import type { Sighting } from "./plan.ts";
import { Reporter } from "./reporter.ts";
import { Sink } from "./sink.ts";

export const notifyController: ControllerDefinition = {
  name: "notification-controller",
  alias: "notify",
  component: "notification-controller",
  implied: true,
  create(context) {
    const { notifications } = context.config;
    if (!notifications?.sinks.length) return { kind: "skipped", reason: "notifications.sinks names no sink" };
    return createController(context, notifications);
  },
};

const OLDEST_STATUS_MS = 60_000;

function createController(context: ControllerContext, config: NotificationsConfig): Controller {
  const { clock, cloud } = context;
  const cache = context.informers.of(nodes);
  const sinks: Sink[] = [];
  const reporters: Reporter[] = [];
  const review = (name: string): void => reporters.forEach((reporter) => reporter.review(name));
  const outages = new Outages(clock, config.downAfterMs, review);

  function sight(name: string): Sighting {
    const node = cache.get(name);
    const outage = outages.of(name);
    // What the cloud said before the Node failed would mislead.
    const serverStatus =
      node && outage && cloud.instances?.knownStatus?.(identityOf(node), Math.min(outage.ms, OLDEST_STATUS_MS));
    return { node, overdue: outage?.overdue ?? false, serverStatus, nowMs: clock.now() };
  }

  for (const settings of config.sinks) {
    const own = { ...context, log: context.log.child({ sink: settings.name }) };
    const sink = new Sink(settings, new WebhookClient(settings, own), own);
    sinks.push(sink);
    if (settings.events.some((type) => type !== "cluster.load"))
      reporters.push(new Reporter({ sink, namespace: config.ledgerNamespace, nodes: cache, sight }, own));
  }

  async function run(signal: AbortSignal): Promise<void> {
    cache.onChange((previous, current) => {
      const name = (current ?? previous)?.metadata.name;
      if (name === undefined || signal.aborted) return;
      outages.note(name, current);
      review(name);
    });
    const work = [...sinks, ...reporters].map((part) => part.run(signal));
    work.push(runLoadReports(context, { sinks, intervalMs: config.loadIntervalMs }, signal));
    await Promise.all(work).finally(() => outages.close());
  }

  const outlook = context.informers.view(NodeOutlook, context);
  async function preview(signal: AbortSignal): Promise<Forecast[]> {
    const later = await outlook.nodes(signal);
    return (await Promise.all(reporters.map((reporter) => reporter.preview(later, signal)))).flat();
  }
  return { kind: "ready", run, preview };
}
