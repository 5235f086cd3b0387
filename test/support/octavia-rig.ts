import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { expect } from "vitest";
import { patiently } from "../../pkg/cloudprovider/waiting.ts";
import { readCloudConf } from "../../pkg/config/cloud/cloud-conf.ts";
import { openStackConfig } from "../../pkg/config/cloud/openstack.ts";
import { Findings } from "../../pkg/config/findings.ts";
import { OpenStack } from "../../pkg/openstack/openstack.ts";
import { OctaviaLoadBalancer } from "../../pkg/providers/openstack/octavia/backend.ts";
import { systemClock } from "../../pkg/runtime/clock.ts";
import { PlanExecutor } from "../../pkg/runtime/executor.ts";
import { ReconcileLoop } from "../../pkg/runtime/loop.ts";
import { done } from "../../pkg/runtime/outcome.ts";
import { defer } from "./cleanup.ts";
import { startCloud } from "./cloud.ts";
import { testEnvironment } from "./environment.ts";
import { serviceView } from "./views.ts";

export const LB = "loadbalancer.openstack.org/";
export const ID = `${LB}load-balancer-id`;

/** The rig's clock never fires a timer of this length by itself. */
const RESYNC_MS = 123_456;

export const backendNode = (index: number, labels = {}) => ({
  name: `node-${index}`,
  labels,
  ready: true,
  addresses: [{ type: "InternalIP", address: `10.0.200.${index}` }],
});

/** A clock that runs `speed` times too fast, and starts a resync only when told to. */
function hastyClock(speed: number) {
  const clock = {
    resync: undefined,
    now: () => Date.now(),
    monotonic: () => performance.now() * speed,
    after(ms, callback) {
      if (ms !== RESYNC_MS) return systemClock.after(ms / speed, callback);
      clock.resync = callback;
      return () => (clock.resync = undefined);
    },
  };
  return clock;
}

/** The Services, Nodes and endpoints of a cluster. They outlive a back end. */
function createHost(requeue: (key: string) => void) {
  const services = new Map();
  const endpoints = new Map();
  const listeners = { nodes: [], endpoints: new Map() };
  let nodes = [1, 2, 3].map((index) => backendNode(index));
  function edit(key: string, { annotations = {}, ...fields }) {
    const before = services.get(key);
    const merged = Object.entries({ ...before.annotations, ...annotations }).filter(([, value]) => value !== null);
    const after = { ...before, ...fields, annotations: Object.fromEntries(merged) };
    services.set(key, after);
    if (!isDeepStrictEqual(before, after)) requeue(key);
  }
  const host = {
    services: () => [...services.values()],
    nodes: () => nodes,
    onNodesChanged: (listener) => (listeners.nodes = [listener]),
    watchEndpoints(key, { onChange }) {
      listeners.endpoints.set(key, onChange);
      const read = () => ({ kind: "known", endpoints: endpoints.get(key) ?? [], policyProblems: [] });
      return { read, stop: () => listeners.endpoints.delete(key) };
    },
    requeue,
    annotate: async ({ key }, annotations) => edit(key, { annotations }),
  };
  return {
    host,
    services,
    /** Annotations are merged, and null removes one. */
    edit,
    setNodes(next) {
      nodes = next;
      for (const listener of listeners.nodes) listener();
    },
    setEndpoints(key: string, nodeNames: string[]) {
      const ports = new Map();
      endpoints.set(
        key,
        nodeNames.map((nodeName) => ({ address: "10.244.0.1", nodeName, draining: false, ports })),
      );
      listeners.endpoints.get(key)?.();
    },
  };
}

/**
 * The Octavia back end on the simulator, with three Nodes, driven as the service controller drives it but without a
 * cluster. `conf` is added to cloud.conf's `[LoadBalancer]`.
 */
export async function startOctavia({ cloud: given, speed = 100, ...initial } = {}) {
  const cloud = given ?? (await startCloud("simulator", { provisionMs: 0, settleMs: 0, ...initial.settings }));
  /** By Service, how its last pass ended; none while one is due. */
  const results = new Map();
  /** Every error of every pass. */
  const errors = [];
  /** By Service, what its passes are handed while it moves here. */
  const handovers = new Map();
  let running;
  const { host, services, ...cluster } = createHost((key) => {
    results.delete(key);
    running?.loop.add(key);
  });

  async function pass(backend, key: string, signal: AbortSignal) {
    const service = services.get(key);
    if (!service) return done;
    const turn = { kind: "running" };
    results.set(key, turn);
    const end = (result) => results.get(key) === turn && results.set(key, result);
    try {
      const result = await (service.leaving
        ? backend.release(service, signal)
        : backend.ensure(service, signal, handovers.get(key)));
      if (result.kind === "done") services.delete(key);
      if (result.kind === "served") cluster.edit(key, { ingress: result.ingress });
      end(result);
      return result.kind === "wait" ? result : done;
    } catch (error) {
      errors.push(error);
      end({ kind: "failed", reason: error.reason, message: error.message });
      throw error;
    }
  }

  function build(changes) {
    const { conf = "", name = "kubernetes", id = "c1", login = cloud } = Object.assign(initial, changes);
    const text = typeof conf === "function" ? conf(login.cloudConf()) : login.cloudConf(conf);
    const config = openStackConfig(login.credentials, readCloudConf("cloud.conf", text, new Findings()), {});
    const env = testEnvironment(hastyClock(speed));
    const client = new OpenStack(login.credentials, { timeoutMs: 60_000, userAgent: "test" }, testEnvironment());
    const context = { ...env, cluster: { name, id }, plans: new PlanExecutor(testEnvironment()) };
    const backend = new OctaviaLoadBalancer({ cloud: client, config, resyncIntervalMs: RESYNC_MS }, context);
    return { backend, client, env };
  }

  /** A back end of its own that only observes, as `berthctl plan` makes one. `changes` also hold for later starts. */
  async function observer(changes = {}) {
    const { backend, client } = build(changes);
    defer(() => client.close());
    const { signal } = new AbortController();
    setMaxListeners(0, signal);
    await backend.observe(host);
    const all = host.services();
    const work = { ensure: all.filter(({ leaving }) => !leaving), release: all.filter(({ leaving }) => leaving) };
    return {
      backend,
      signal,
      preview: (other = {}) => backend.preview(host, { ...work, handovers, ...other }, signal),
    };
  }

  /** Starts the back end, after stopping the last. */
  async function start(changes = {}) {
    await running?.stop();
    const { backend, client, env } = build(changes);
    const reconcile = patiently((key, signal) => pass(backend, key, signal));
    const backoff = { initialMs: 5000, maxMs: 30_000 };
    const loop = new ReconcileLoop({ name: "service", workers: 16, reconcile, backoff }, env);
    const abort = new AbortController();
    setMaxListeners(0, abort.signal);
    const ended = Promise.all([backend.run(host, abort.signal), loop.run(abort.signal)]);
    const stop = defer(async () => {
      abort.abort();
      await ended;
      client.close();
    });
    running = { backend, loop, env, stop, signal: abort.signal };
    for (const key of services.keys()) host.requeue(key);
  }

  async function reaches(key: string, kind: string) {
    let result;
    await expect.poll(() => (result = results.get(key)), { interval: 5, timeout: 20_000 }).toMatchObject({ kind });
    return result;
  }

  await start();
  return {
    ...cluster,
    cloud,
    services,
    errors,
    handovers,
    start,
    observer,
    results,
    stop: () => running.stop(),
    get running() {
      return running;
    },
    add(key: string, ports = [80], fields = {}) {
      services.set(key, serviceView(key, ports, { uid: randomUUID(), backend: "octavia", ...fields }));
      host.requeue(key);
    },
    setPorts: (key: string, ports: number[]) => cluster.edit(key, { ports: serviceView(key, ports).ports }),
    served: (key: string) => reaches(key, "served"),
    failed: (key: string) => reaches(key, "failed"),
    waiting: (key: string) => reaches(key, "wait"),
    async remove(key: string) {
      cluster.edit(key, { leaving: true });
      await reaches(key, "done");
    },
    /** Runs one round of drift repair, and resolves once it has queued the Services. */
    async resync() {
      const { clock } = running.env;
      clock.resync();
      await expect.poll(() => clock.resync, { interval: 5, timeout: 20_000 }).toBeDefined();
    },
    /** The project's only load balancer, whole. */
    async balancer() {
      const all = await cloud.loadBalancers();
      expect(all).toHaveLength(1);
      return all[0];
    },
    /** The writes since `cloud.clearCalls()`, as in `PUT /pools/ID/members`. */
    writes: () => cloud.writes().map(({ method, path }) => `${method} ${path.replaceAll(/[\da-f-]{36}/g, "ID")}`),
  };
}

export const membersOf = ({ pool }) => pool.members.map(({ name }) => name);
