import { beforeAll, beforeEach, expect, it } from "vitest";
import { ready } from "../support/ccm.ts";
import { startCluster } from "../support/cluster.ts";
import { gatewayScene } from "../support/gateway-scene.ts";
import { DRAINING, workloads } from "../support/workloads.ts";

const LOCAL = { externalTrafficPolicy: "Local" };
const POD_LAYER = { backendLayer: "Pod" };
const block = (cidr, ...except) => ({ ipBlock: { cidr, except } });

let cluster, scene, kube, agent, work;

beforeAll(async () => {
  cluster = await startCluster();
  work = workloads(cluster);
  for (const name of ["shop", "bank"]) await cluster.api("POST", "/api/v1/namespaces", { metadata: { name } });
});

beforeEach(async () => {
  scene = await gatewayScene(cluster);
  ({ kube, agent } = scene);
});

const backends = (key, table = agent.table()) => table.services[key][0].backends.endpoints;
const addresses = (key) => backends(key).map(({ address }) => address);
const allowed = (key) => Object.fromEntries(backends(key).map((one) => [one.address, one.allowed ?? "all"]));

it("follows all slices to the pods, draining ones last, with no cloud call and no push for other Services", async () => {
  await work.putSlice("web", [{ ip: "10.1.0.1" }, { ip: "10.1.0.9", conditions: { ready: false } }]);
  await work.putSlice("web", [{ ip: "10.1.0.2" }], { part: "b", ports: [{ name: "p0", port: 9090 }] });
  await work.putSlice("web", [{ ip: "fd00::1" }], { part: "v6" });
  await scene.start(POD_LAYER);
  const ports = [{ port: 80, targetPort: "http" }];
  await scene.serve("web", { ports, spec: { allocateLoadBalancerNodePorts: false } });
  expect(await scene.condition("web")).toMatchObject({ reason: "Served" });
  expect(backends("default/web")).toEqual([
    { address: "10.1.0.1", port: 8080 },
    { address: "10.1.0.2", port: 9090 },
  ]);

  scene.cloud.clearCalls();
  const pushes = agent.history.length;
  await work.putSlice("unserved", [{ ip: "10.1.0.7" }]);
  await work.putPolicy("default", "unrelated", { podSelector: { matchLabels: { app: "none" } } });
  await kube.createNode("n2", { initialized: true, internalIP: "10.0.200.2" });
  await work.putSlice("web", [{ ip: "10.1.0.1", conditions: DRAINING }]);
  await expect.poll(() => addresses("default/web")).toEqual(["10.1.0.2"]);
  await work.putSlice("web", [], { part: "b" });
  await expect.poll(() => addresses("default/web")).toEqual(["10.1.0.1"]);
  expect([agent.history.length - pushes, scene.cloud.calls]).toEqual([2, []]);
});

it("follows the endpoints of a Service that is refused for another reason, and keeps them over a restart", async () => {
  await work.putSlice("stuck", [{ ip: "10.1.1.1" }]);
  const ccm = await scene.start(POD_LAYER);
  await scene.serve("stuck");
  await kube.patchService("stuck", { metadata: { annotations: { "berth-ccm.dev/backend": "typo" } } });
  await expect.poll(() => scene.condition("stuck")).toMatchObject({ reason: "UnknownBackend" });
  await work.putSlice("stuck", [{ ip: "10.1.1.2" }]);
  await expect.poll(() => addresses("default/stuck")).toEqual(["10.1.1.2"]);

  await ccm.stop();
  const pushes = agent.history.length;
  await work.putSlice("stuck", [{ ip: "10.1.1.3" }]);
  await scene.start(POD_LAYER);
  await expect.poll(() => agent.history.length).toBeGreaterThan(pushes);
  expect(backends("default/stuck", agent.history[pushes])).toEqual([{ address: "10.1.1.3", port: 8080 }]);
});

it("enforces each namespace's own policies per pod, whatever they are called, and follows relabelling", async () => {
  const http = (containerPort) => ({ labels: { app: "web" }, ports: [{ name: "http", containerPort }] });
  await work.putPod("shop", "a", "10.2.0.1", http(8080));
  await work.putPod("shop", "b", "10.2.0.2", http(9090));
  await work.putPod("bank", "a", "10.3.0.1", http(8080));
  const podSelector = { matchLabels: { app: "web" } };
  const from = [block("192.0.2.0/24", "192.0.2.128/25"), block("2001:db8::/32"), { podSelector: {} }];
  const ports = [{ port: "http" }, { protocol: "SCTP", port: 9, endPort: 9 }];
  await work.putPolicy("shop", "drop", { podSelector, ingress: [{ from, ports }] });
  await work.putPolicy("bank", "drop", { podSelector, ingress: [{}] });
  const pods = ["a", "b", "late"].map((pod, index) => ({ ip: `10.2.0.${index + 1}`, pod }));
  await work.putSlice("web", pods, { namespace: "shop" });
  await work.putSlice("web", [{ ip: "10.3.0.1", pod: "a" }], { namespace: "bank" });
  await scene.start(POD_LAYER);
  await Promise.all(["shop", "bank"].map((namespace) => scene.serve("web", { namespace })));
  expect(allowed("shop/web")).toEqual({ "10.2.0.1": ["192.0.2.0/25"], "10.2.0.2": [] });
  expect(allowed("bank/web")).toEqual({ "10.3.0.1": "all" });

  await work.putPod("shop", "late", "10.2.0.3", http(8080));
  await work.putPod("shop", "b", "10.2.0.2", { ...http(9090), labels: { app: "other" } });
  const settled = { "10.2.0.1": ["192.0.2.0/25"], "10.2.0.2": "all", "10.2.0.3": ["192.0.2.0/25"] };
  await expect.poll(() => allowed("shop/web")).toEqual(settled);

  // A slice written by hand gets no way around the policy of the pod whose address it names.
  await work.putSlice("web", [{ ip: "10.2.0.1", pod: "a" }, { ip: "10.2.0.3" }, { ip: "10.9.0.1" }], {
    namespace: "bank",
  });
  const borrowed = { "10.2.0.1": ["192.0.2.0/25"], "10.2.0.3": ["192.0.2.0/25"], "10.9.0.1": "all" };
  await expect.poll(() => allowed("bank/web")).toEqual(borrowed);

  const ambiguous = [{ from: [block("10.0.0.0/8", "010.1.0.0/16")] }];
  await work.putPolicy("shop", "1-web", { podSelector: { matchLabels: { app: "other" } }, ingress: ambiguous });
  await expect.poll(() => allowed("shop/web")).toEqual({ ...settled, "10.2.0.2": [] });
  await expect
    .poll(() => kube.eventsOf("Service", "web"))
    .toContainEqual(expect.objectContaining({ type: "Warning", reason: "InvalidNetworkPolicy" }));
  expect(await scene.condition("bank/web")).toMatchObject({ reason: "Served" });

  await cluster.api("DELETE", "/apis/networking.k8s.io/v1/namespaces/shop/networkpolicies");
  await expect.poll(() => Object.values(allowed("shop/web"))).toEqual(["all", "all", "all"]);
});

it("reads endpoints on the NodePort layer only for policy Local, and then uses the Nodes that have some", async () => {
  await kube.createNode("n2", { initialized: true, internalIP: "10.0.200.2" });
  await work.putSlice("local", [{ ip: "10.1.2.1", node: "n2" }]);
  const ccm = await scene.start();
  await scene.serve("local", { ports: [{ port: 9, protocol: "SCTP" }] });
  expect(ccm.output).not.toContain("Reading EndpointSlices");

  const { spec } = await kube.patchService("local", { spec: LOCAL });
  await expect.poll(() => backends("default/local")).toEqual([{ address: "10.0.200.2", port: spec.ports[0].nodePort }]);
  expect(ccm.output).toContain("Reading EndpointSlices");
  expect(agent.table().services["default/local"]).toMatchObject([{ healthPort: spec.healthCheckNodePort }]);
  await work.putSlice("local", [
    { ip: "10.1.2.1", node: "n2" },
    { ip: "10.1.2.2", node: "n1" },
  ]);
  await expect.poll(() => addresses("default/local")).toEqual(["10.0.200.1", "10.0.200.2"]);
  await kube.setReady("n2", false);
  await expect.poll(() => addresses("default/local")).toEqual(["10.0.200.1"]);
});

it("forwards to the cluster IP within the source ranges, and warns of what that layer cannot honour", async () => {
  await scene.start({ backendLayer: "ClusterIP" });
  await scene.serve("virtual", { spec: { ...LOCAL, loadBalancerSourceRanges: ["192.0.2.0/24", "2001:db8::/32"] } });
  const { clusterIP } = (await kube.getService("virtual")).spec;
  expect(agent.table().services["default/virtual"]).toMatchObject([
    { sourceRanges: ["192.0.2.0/24"], backends: { endpoints: [{ address: clusterIP, port: 80 }] } },
  ]);
  await expect
    .poll(() => kube.eventsOf("Service", "virtual"))
    .toContainEqual(expect.objectContaining({ type: "Warning", reason: "TrafficPolicyIgnored" }));
});

it("leaves policy Local to the health checks when the endpoints controller is off, and says so", async () => {
  await scene.start({}, ["--controllers=-endpoints"]);
  await scene.serve("checked", { spec: LOCAL });
  expect((await scene.condition("checked")).message).toContain("take -endpoints out of --controllers");
  expect(addresses("default/checked")).toEqual(["10.0.200.1"]);
  expect(agent.table().services["default/checked"][0].healthPort).toBeGreaterThan(0);
});

it("pushes nothing while it may read no endpoints, then takes Endpoints, then EndpointSlices, as rights come", async () => {
  const path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/berth-ccm";
  const { rules } = await cluster.api("GET", path);
  const narrow = rules.filter(({ resources }) => !resources.includes("endpointslices"));
  await cluster.api("PATCH", path, { rules: narrow });
  const slices = { verb: "list", group: "discovery.k8s.io", resource: "endpointslices" };
  await expect.poll(() => cluster.berthMay(slices)).toBe(false);
  await work.putEndpoints("old", ["10.1.3.1"]);
  await work.putSlice("old", [{ ip: "10.1.3.3" }]);
  const ccm = await ready(await scene.start(POD_LAYER));
  await kube.createService("old");
  await expect
    .poll(() => scene.condition("old"))
    .toMatchObject({ reason: "EndpointsUnavailable", message: expect.stringContaining("endpointslices.discovery") });
  expect(agent.history).toEqual([]);

  const legacy = { apiGroups: [""], resources: ["endpoints"], verbs: ["list", "watch"] };
  await cluster.api("PATCH", path, { rules: [...narrow, legacy] });
  await scene.served("old");
  expect(addresses("default/old")).toEqual(["10.1.3.1"]);
  expect(ccm.output).toContain("reading Endpoints instead");
  await work.putEndpoints("old", ["10.1.3.2"]);
  await expect.poll(() => addresses("default/old")).toEqual(["10.1.3.2"]);

  await cluster.api("PATCH", path, { rules });
  await expect.poll(() => addresses("default/old")).toEqual(["10.1.3.3"]);
  const tables = agent.history.filter(({ services }) => services["default/old"]);
  expect(tables.map((table) => backends("default/old", table).length)).toEqual([1, 1, 1]);
});
