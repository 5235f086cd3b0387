import { setMaxListeners } from "node:events";
import { expect, onTestFinished } from "vitest";
import { interfaceController } from "../../pkg/controllers/interfaces/controller.ts";
import { EventSenders } from "../../pkg/manager/event-senders.ts";
import { hostControllers, type Shared } from "../../pkg/manager/hosting.ts";
import { type Clock, systemClock } from "../../pkg/runtime/clock.ts";
import { PlanExecutor } from "../../pkg/runtime/executor.ts";
import { startCloud } from "./cloud.ts";
import { interfacesOf } from "./cloud-interfaces.ts";
import { ApiFailure, type Cluster } from "./cluster.ts";
import { POLICIES, SETS } from "./interface-api.ts";
import { connectAsBerth } from "./kube.ts";
import { objects } from "./objects.ts";

export const MINUTE = 60_000;

/** Runs as the system's clock does, and can be made to jump ahead. */
function skippingClock() {
  let skipped = 0;
  const timers = new Set<{ due: number; fire(): void }>();
  const clock: Clock = {
    now: () => Date.now() + skipped,
    monotonic: () => performance.now() + skipped,
    after(ms, callback) {
      function cancel() {
        timers.delete(timer);
        stop();
      }
      function fire() {
        cancel();
        callback();
      }
      const timer = { due: clock.monotonic() + ms, fire };
      const stop = systemClock.after(ms, fire);
      timers.add(timer);
      return cancel;
    },
  };
  function skip(ms: number) {
    skipped += ms;
    for (const timer of timers) if (timer.due <= clock.monotonic()) timer.fire();
  }
  return { clock, skip };
}

/** Removes every Node, policy and set, whatever their finalizers. */
export async function emptyCluster({ api }: Cluster) {
  for (const path of ["/api/v1/nodes", "/api/v1/namespaces/default/events"]) await api("DELETE", path);
  for (const path of [POLICIES, SETS]) {
    for (const { metadata } of (await api("GET", path)).items) {
      await api("PATCH", `${path}/${metadata.name}`, { metadata: { finalizers: null } });
    }
    await api("DELETE", path);
  }
}

/** A new simulator with the network `storage`, and what a user, an agent and an operator do around the controller. */
export async function interfaceRig(cluster: Cluster, cidr = "10.20.0.0/24") {
  const cloud = await startCloud("simulator", { settleMs: 0 });
  const { id: network } = await cloud.create("neutron", "network", { name: "storage" });
  await cloud.create("neutron", "subnet", {
    network_id: network,
    name: "storage-v4",
    ip_version: 4,
    cidr,
    enable_dhcp: false,
  });
  const k8s = objects(cluster);
  const { clock, skip } = skippingClock();
  const find = (path: string) =>
    cluster.api("GET", path).catch((error) => {
      if (!(error instanceof ApiFailure && error.status === 404)) throw error;
    });

  const rig = {
    cloud,
    k8s,
    network,
    skip,
    set: (name: string) => find(`${SETS}/${name}`),
    policy: () => find(`${POLICIES}/storage`),
    entries: async (name: string) => (await rig.set(name))?.spec.interfaces ?? [],
    /** The reason of each slot's port, or else its phase. */
    standing: async (name: string) => (await rig.set(name))?.status?.ports?.map((port) => port.reason ?? port.phase),
    stands: (name: string, ...expected: string[]) => expect.poll(() => rig.standing(name)).toEqual(expected),
    ready: async (name: string) => (await rig.set(name))?.status?.conditions?.[0],
    ports: () => cloud.list("neutron", "ports", `network_id=${network}`),
    warnings: async (name: string) =>
      (await k8s.eventsOf("Node", name)).filter(({ type }) => type === "Warning").map(({ reason }) => reason),

    register: (name: string, { providerID, address }) =>
      k8s.createNode(name, { providerID, internalIP: address, labels: { pool: "storage" }, ready: false }),
    async machine(name: string) {
      const server = await cloud.createServer(name);
      await rig.register(name, server);
      return server;
    },
    unlabel: (name: string) => k8s.patchNode(name, { metadata: { labels: { pool: null } } }),

    /** Creates or replaces the policy `storage`. */
    apply(...entries: object[]) {
      const interfaces = entries.map((entry) => ({ name: "data", network: { name: "storage" }, ...entry }));
      const spec = { nodeSelector: { matchLabels: { pool: "storage" } }, interfaces };
      const policy = {
        apiVersion: "berth-ccm.dev/v1alpha1",
        kind: "InterfacePolicy",
        metadata: { name: "storage" },
        spec,
      };
      return cluster.api("PATCH", `${POLICIES}/storage?fieldManager=user`, policy, "application/apply-patch+yaml");
    },
    withdraw: () => cluster.api("DELETE", `${POLICIES}/storage`),

    /** Reports the same of every link, as an agent might. */
    async report(name: string, fields: object) {
      const links = (await rig.entries(name)).map(({ slot, portID }) => ({ slot, portID, ...fields }));
      await cluster.api("PATCH", `${SETS}/${name}/status`, { status: { links } });
    },

    /** A leader in this process, under the shipped RBAC. Only the controllers are on the clock that `skip` moves. */
    async lead(id = "ours", definitions = [interfaceController]) {
      const { client, env } = await connectAsBerth(cluster);
      const { interfaces, addresses, cluster: identity } = interfacesOf(cloud, { id });
      const parts = { ...env, kube: client, cluster: identity, executor: new PlanExecutor(env) };
      const stopping = new AbortController();
      setMaxListeners(0, stopping.signal);
      const controllers = definitions.map((definition) => ({
        ...definition,
        create: (context) => definition.create({ ...context, clock }),
      }));
      const senders = new EventSenders(env);
      const hosting = { controllers, senders, onSynced() {}, onStart() {} };
      const shared = { ...parts, cloud: { interfaces, addresses } } as unknown as Shared;
      const running = hostControllers(hosting, shared, stopping.signal);
      const stop = () => (stopping.abort(), running.finally(() => senders.flush()));
      onTestFinished(stop);

      async function metric(name: string, labels: object = {}) {
        const { values = [] } = (await env.metrics.getSingleMetric(name)?.get()) ?? {};
        const matches = (one) => Object.entries(labels).every(([key, value]) => one.labels[key] === value);
        return values.filter(matches).reduce((sum, { value }) => sum + value, 0);
      }
      const added = (name: string) => metric("workqueue_adds_total", { name });
      const idle = async () =>
        (await metric("workqueue_depth")) + (await metric("workqueue_unfinished_work_seconds")) === 0;
      const quiet = () => expect.poll(idle, { interval: 20 }).toBe(true);
      /** Jumps ahead by at least the resync's period, and waits until all that this sets off has been done. */
      async function resync(ms = 5 * MINUTE) {
        await quiet();
        const before = await added("InterfaceResync");
        skip(ms);
        await expect.poll(() => added("InterfaceResync")).toBeGreaterThan(before);
        await quiet();
      }
      await expect.poll(() => added("InterfaceResync")).toBeGreaterThan(0);
      return { stop, metric, added, quiet, resync, executor: parts.executor };
    },
  };
  return rig;
}
