import { setMaxListeners } from "node:events";
import type { Forecast } from "../../cloudprovider/forecast.ts";
import type { Controller } from "../../controllers/controller.ts";
import type { Recorder } from "../../kube/events.ts";
import { Informers } from "../../kube/informers.ts";
import { loadBalancerBackEnds } from "../../manager/back-ends.ts";
import { untilAborted } from "../../runtime/signals.ts";
import { explainFailure } from "../failure.ts";
import type { Session } from "../session.ts";
import { SnapshotClient } from "./snapshot-client.ts";

/** What came of asking one controller. One that is `unplanned` would run, but cannot tell what it would do. */
export type Preview = { readonly name: string } & (
  | { readonly state: "planned"; readonly forecasts: readonly Forecast[] }
  | { readonly state: "skipped" | "unplanned" | "failed"; readonly reason: string }
);

const noEvents: Recorder = { normal() {}, warning() {} };

/** Creates the controllers as berth-ccm does, and asks each in place of running it. Rejects if a cache cannot fill. */
export async function previewControllers(session: Session): Promise<Preview[]> {
  const { env, executor, given } = session;
  const { config, tuning, controllers, migration } = (await session.settings()).options;
  const [kube, cluster, cloud] = await Promise.all([session.kube(), session.cluster(), session.cloud()]);

  const stop = new AbortController();
  const signal = AbortSignal.any([given.signal, stop.signal]);
  setMaxListeners(0, signal);
  const lister = new SnapshotClient(kube, await session.connection(), env, (error) => stop.abort(error));
  const informers = new Informers(lister, env);
  const parts = { ...env, cluster, config, tuning, kube, executor, cloud };
  const shared = { ...parts, loadBalancers: loadBalancerBackEnds(parts), informers, events: noEvents };
  const created = [...controllers, ...(migration?.controllers ?? [])].map((definition) => ({
    name: definition.alias,
    controller: definition.create({ ...shared, log: env.log.child({ controller: definition.alias }) }),
  }));

  const caches = informers.run(signal);
  try {
    given.terminal.progress("Reading the cluster");
    await informers.synced(signal);

    const pending = new Set(created.map(({ name }) => name));
    const showProgress = (): void => given.terminal.progress(`Planning: ${[...pending].join(", ")}`);
    showProgress();
    const previews = created.map(async ({ name, controller }) => {
      const preview = await ask(name, controller, signal);
      pending.delete(name);
      showProgress();
      return preview;
    });
    return await untilAborted(Promise.all(previews), signal);
  } finally {
    stop.abort();
    await caches;
  }
}

async function ask(name: string, controller: Controller, signal: AbortSignal): Promise<Preview> {
  if (controller.kind === "skipped") return { name, state: "skipped", reason: controller.reason };
  if (!controller.preview) return { name, state: "unplanned", reason: "it cannot tell beforehand what it would do" };
  try {
    const answer = await controller.preview(signal);
    return "reason" in answer
      ? { name, state: "skipped", reason: answer.reason }
      : { name, state: "planned", forecasts: answer };
  } catch (error) {
    signal.throwIfAborted();
    return { name, state: "failed", reason: explainFailure(error) };
  }
}
