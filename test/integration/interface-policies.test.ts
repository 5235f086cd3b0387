// The policy loop in this process, on a real API server and under the shipped RBAC. The test stands in for the Nodes'
// passes, so that it can stop where a real one does not.
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { interfacePolicies, nodeInterfaceSets } from "../../pkg/apis/resources.ts";
import { RefusedError } from "../../pkg/cloudprovider/errors.ts";
import { Policies } from "../../pkg/controllers/interfaces/policy/policies.ts";
import { Events } from "../../pkg/kube/events.ts";
import { Informers } from "../../pkg/kube/informers.ts";
import { nodes } from "../../pkg/kube/resources.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { installInterfaceAPI, POLICIES, SETS } from "../support/interface-api.ts";
import { connectAsBerth } from "../support/kube.ts";
import { objects } from "../support/objects.ts";
import { gate } from "../support/time.ts";

let cluster: Cluster;
let k8s: ReturnType<typeof objects>;

beforeAll(async () => {
  cluster = await startCluster();
  k8s = objects(cluster);
  await installInterfaceAPI(cluster);
});

/** A Node and a policy of that name, which selects it, and a loop on a cloud that the test can change. */
async function start(name: string) {
  const node = await k8s.createNode(name, { labels: { pool: name }, providerID: `server-${name}` });
  const spec = { nodeSelector: { matchLabels: { pool: name } }, interfaces: [{ name: "nic", network: { name } }] };
  await cluster.api("POST", POLICIES, {
    apiVersion: interfacePolicies.apiVersion,
    kind: "InterfacePolicy",
    metadata: { name },
    spec,
  });
  const path = `${POLICIES}/${name}`;
  const cloud = { failure: undefined as Error | undefined, own: [], lists: 0 };
  const interfaces = {
    canonical: (providerID) => providerID,
    resolve: async () => {
      if (cloud.failure) throw cloud.failure;
      return { networkID: "net", mtu: 1500, portSecurity: true };
    },
    list: async () => {
      cloud.lists++;
      return { own: cloud.own };
    },
  };

  async function run() {
    const { client, env, signal, stop, requests } = await connectAsBerth(cluster);
    const informers = new Informers(client, env);
    const policies = new Policies(
      { ...env, kube: client, events: new Events(client, env).recorder("test") },
      {
        interfaces,
        policies: informers.of(interfacePolicies),
        sets: informers.of(nodeInterfaceSets),
        nodes: informers.of(nodes),
      },
    );
    const woken: string[] = [];
    policies.onChange((nodeName) => woken.push(nodeName));
    void informers.run(signal);
    await informers.synced(signal);
    void policies.run(signal);
    const wants = () => {
      const { slots, frozen } = policies.wantedOn(node);
      return frozen.has(name) ? "frozen" : slots.map(({ slot, mtu }) => `${slot} ${mtu}`);
    };
    return { policies, wants, woken, stop, requests, env };
  }

  const get = async () => (await cluster.api("GET", POLICIES)).items.find(({ metadata }) => metadata.name === name);
  onTestFinished(async () => {
    if (await get()) await cluster.api("DELETE", path);
    if (await get()) await cluster.api("PATCH", path, { metadata: { finalizers: null } });
  });
  return {
    node,
    cloud,
    run,
    get,
    path,
    setMTU: (mtu: number) => cluster.api("PATCH", path, { spec: { interfaces: [{ ...spec.interfaces[0], mtu }] } }),
    reasons: async () => (await get()).status?.conditions.map(({ type, reason }) => `${type} ${reason}`),
    warnings: async () =>
      (await k8s.eventsOf("InterfacePolicy", name))
        .filter(({ type }) => type === "Warning")
        .map(({ reason }) => reason),
  };
}

/** The set of a Node that has all that the policy of the same name asks for. */
async function provide(name: string) {
  const ids = { slot: `${name}/nic/0`, portID: "port" };
  const port = { networkID: "net", vnicType: "normal", mac: "fa:16:3e:00:00:01", addresses: [], origin: "Created" };
  const settings = { state: "Present", mtu: 1500, addressing: "Static", deletionPolicy: "Delete" };
  await cluster.api("POST", SETS, {
    apiVersion: nodeInterfaceSets.apiVersion,
    kind: "NodeInterfaceSet",
    metadata: { name },
    spec: { clusterID: "test", providerID: `server-${name}`, interfaces: [{ ...ids, ...port, ...settings }] },
  });
  const status = { ports: [{ ...ids, phase: "Attached" }], links: [{ ...ids, phase: "Configured" }] };
  await cluster.api("PATCH", `${SETS}/${name}/status`, { status });
}

test("a policy is Ready once its Nodes are, and a restart writes nothing", async () => {
  const { run, reasons, get } = await start("ready");
  const first = await run();
  await expect.poll(reasons).toEqual(["Valid Resolved", "Ready Progressing"]);
  expect(first.wants()).toEqual(["ready/nic/0 1500"]);
  await provide("ready");
  await cluster.kubectl("wait", "--for=condition=Ready", "interfacepolicy/ready");
  expect(await get()).toMatchObject({
    metadata: { finalizers: ["berth-ccm.dev/interfaces"] },
    status: { observedGeneration: 1, matchedNodes: 1, readyNodes: 1 },
  });

  first.stop.abort();
  const second = await run();
  const reported = /^workqueue_work_duration_seconds_count\{name="InterfacePolicyStatus"} [1-9]/m;
  await expect.poll(second.wants).toEqual(["ready/nic/0 1500"]);
  await expect.poll(() => second.env.metrics.metrics()).toMatch(reported);
  await k8s.patchNode("ready", { metadata: { labels: { pool: null } } });
  await expect.poll(reasons).toContain("Ready NoNodesMatch");
  await expect.poll(() => second.requests("PATCH")).toBe(1);
});

test("a policy is frozen while the cloud cannot be asked or it is invalid, and says why", async () => {
  const { run, cloud, reasons, warnings, setMTU } = await start("flawed");
  cloud.failure = new Error("connection refused");
  const { wants, woken } = await run();
  await expect.poll(reasons).toEqual(["Valid CloudUnavailable", "Ready NotValid"]);
  expect(wants()).toBe("frozen");

  cloud.failure = new RefusedError("AmbiguousName", "two networks have that name");
  await expect.poll(reasons).toContain("Valid AmbiguousName");
  cloud.failure = undefined;
  await setMTU(9000);
  await expect.poll(reasons).toContain("Valid MTUTooLarge");
  expect(wants()).toBe("frozen");
  await expect
    .poll(async () => (await warnings()).sort())
    .toEqual(["AmbiguousName", "CloudUnavailable", "MTUTooLarge"]);

  woken.length = 0;
  await setMTU(1400);
  await expect.poll(wants).toEqual(["flawed/nic/0 1400"]);
  expect(woken).toContain("flawed");
});

test("a deleted policy stays until its sets, the passes under way and its unrecorded ports are gone", async () => {
  const { run, node, cloud, path, get, reasons } = await start("going");
  const { policies, wants, woken } = await run();
  await provide("going");
  await expect.poll(reasons).toContain("Ready NodesReady");
  const creating = gate();
  const pass = policies.during(node, () => creating.promise);

  await cluster.api("DELETE", path);
  await expect.poll(reasons).toContain("Ready Deleting");
  expect(wants()).toEqual([]);
  await cluster.api("DELETE", `${SETS}/going`);
  await expect.poll(async () => (await get()).status.readyNodes).toBe(0);
  expect(cloud.lists).toBe(0);

  cloud.own = [{ mark: { kind: "own", providerID: "server-going", slot: "going/nic/0" } }];
  woken.length = 0;
  creating.open();
  await pass;
  await expect.poll(() => woken).toEqual(["going"]);
  expect(await get()).toBeDefined();

  cloud.own = [];
  await k8s.patchNode("going", { metadata: { labels: { pool: null } } });
  await expect.poll(get).toBeUndefined();
});
