import { describe, expect, test } from "vitest";
import { cachedNode } from "../../../test/support/node-object.ts";
import { setEntry } from "../../../test/support/set-entry.ts";
import { facts, gateway, lease, secondsAgo, served } from "../../../test/support/status-facts.ts";
import { judge } from "./judge.ts";

const judged = (parts: object) => judge(facts(parts));
const reasons = (parts: object) => judged(parts).findings.map(({ level, reason }) => `${level} ${reason}`);
const deleted = (seconds: number) => ({ deletionTimestamp: secondsAgo(seconds), finalizers: ["example.com/keep"] });
const guessed = { guessed: true };

test.each([
  ["a held Lease", [lease("own", "a")], ["Leading"], 0],
  ["one that is not renewed", [lease("own", "a", { live: false })], ["Stale"], 1],
  ["one that was given up", [lease("own", "")], ["Vacant"], 1],
  ["a missing one of two that are needed", [lease("own", "a"), lease("migration")], ["Leading"], 1],
  ["a guessed one that is out of use", [lease("own", "", guessed), lease("lbaas", "a", guessed)], ["Leading"], 0],
  ["neither of the guessed ones", [lease("own", undefined, guessed), lease("lbaas", undefined, guessed)], [], 1],
])("the leader: %s", (_, leases, states, problems) => {
  expect(judged({ leases }).leaders?.map(({ state }) => state)).toEqual(states);
  expect(reasons({ leases })).toEqual(Array(problems).fill("problem NoLeader"));
});

test.each([
  [gateway("a"), "Serving", []],
  [gateway("a", {}, { accepted: { term: 7, sequence: 1, agoMs: 60_000 } }), "Stale", ["problem OutOfDate"]],
  [gateway("a", {}, { accepted: undefined }), "Stale", ["problem OutOfDate"]],
  [gateway("a", {}, { rules: "lost" }), "Failing", ["problem Failing"]],
  [gateway("a", {}, { cluster: "two" }), "Foreign", ["problem ForeignCluster"]],
  [gateway("a", {}, { cluster: "two", services: [] }), "Foreign", ["problem ForeignCluster"]],
  [
    gateway("a", {}, { cluster: undefined, rules: "unknown", accepted: undefined, services: [] }),
    "Empty",
    ["waiting NoTable"],
  ],
  [{ url: "a", kind: "ch-k8s-lbaas", appliedAt: 2000, failedAt: 1000 }, "Serving", []],
  [{ url: "a", kind: "ch-k8s-lbaas", appliedAt: 1000, failedAt: 2000 }, "Failing", ["problem Failing"]],
  [{ url: "a", kind: "older" }, "Reachable", ["unknown NoReport"]],
  [{ url: "a", kind: "refused", problem: "wrong key" }, "Refused", ["problem Refused"]],
  [{ url: "a", kind: "unanswered", problem: "timed out" }, "Unknown", ["unknown Unanswered"]],
])("gateway %# is %j", (probe, state, expected) => {
  expect(judged({ gateways: [probe] }).gateways).toMatchObject([{ state }]);
  expect(reasons({ gateways: [probe] })).toEqual(expected);
});

test.each([
  [[true, false], {}, []],
  [[false, false], {}, ["problem NoMaster"]],
  [[true, true], {}, ["problem SeveralMasters"]],
  [[false, undefined], {}, []],
  [[false, false], { services: [] }, []],
])("gateways that are master: %j, with %j", (masters, changes, expected) => {
  const gateways = masters.map((master, index) => gateway(`g${index}`, {}, { master, ...changes }));
  expect(reasons({ gateways })).toEqual(expected);
});

describe("a Service", () => {
  const UNTOUCHED = { backend: null, told: null };

  test.each<[Parameters<typeof served>[1], string, string[]]>([
    [{}, "Served", []],
    [{ told: ["True", "ServedWithWarnings", "x"] }, "Degraded", ["problem ServedWithWarnings"]],
    [{ told: ["False", "QuotaExceeded", "x"] }, "Failed", ["problem QuotaExceeded"]],
    [{ told: ["False", "Waiting", "x"], address: null }, "Waiting", ["waiting Waiting"]],
    [{ ...UNTOUCHED, address: null }, "Waiting", ["waiting NoAddress"]],
    [UNTOUCHED, "Unclaimed", []],
    [{ ...UNTOUCHED, address: null, spec: { loadBalancerClass: "example.com/lb" } }, "Foreign", []],
    [{ backend: "octavia", from: "gateway" }, "Moving", ["waiting Moving"]],
    [{ annotations: { "berth-ccm.dev/backend": "octavia" } }, "Moving", ["waiting Moving"]],
    [{ spec: { type: "ClusterIP" } }, "Releasing", ["waiting Releasing"]],
    [{ metadata: deleted(5) }, "Releasing", ["waiting Deleting"]],
    [{ metadata: deleted(3600) }, "Releasing", ["problem StuckFinalizer"]],
  ])("with %j is %s", (changes, state, expected) => {
    const parts = { services: [served("web", changes)] };
    expect([judged(parts).services[0].state, reasons(parts)]).toEqual([state, expected]);
  });

  test("counts each ready Pod once, and is degraded with none", () => {
    const slice = (address: string, ready: boolean) => ({
      metadata: { namespace: "shop", labels: { "kubernetes.io/service-name": "web" } },
      endpoints: [{ addresses: [address], conditions: { ready }, targetRef: { kind: "Pod", name: "a" } }],
    });
    const services = [served("web")];
    const slices = [slice("10.3.0.1", true), slice("fd03::1", true)];
    expect(judged({ services, slices }).services).toMatchObject([{ readyEndpoints: 1, state: "Served" }]);
    expect(reasons({ services, slices: [slice("10.3.0.1", false)] })).toEqual(["problem NoEndpoints"]);
  });

  test("shows sharers from other namespaces, and not their troubles", () => {
    const other = (name: string, address: string) =>
      served(name, { address, metadata: { namespace: "lab" }, told: ["False", "Broken", ""] });
    const services = [served("web"), other("a", "192.0.2.1"), other("b", "192.0.2.2"), other("c", "192.0.2.2")];
    expect(judged({ services, namespace: "shop" })).toMatchObject({
      findings: [],
      services: [{ name: "web" }],
      sharedAddresses: [{ address: "192.0.2.1", services: ["shop/web", "lab/a"] }],
    });
  });

  const oneDown = { up: 1, down: 1, downAddresses: ["10.3.0.2"] };
  test.each([
    [[gateway("a"), gateway("b")], { state: "up", up: 2 }, []],
    [[gateway("a", oneDown), gateway("b", oneDown)], { state: "degraded" }, ["health checks fail for 10.3.0.2"]],
    [[gateway("a"), gateway("b", oneDown)], { state: "degraded", up: 1 }, ["health checks fail for 10.3.0.2 at b"]],
    [[gateway("a"), gateway("b", { key: "x/y" })], { state: "up" }, ["it is not in the forwarding table at b"]],
    [[gateway("a", { up: 0 })], { state: "down" }, ["it has no backend, so connections are refused"]],
    [[gateway("a", { up: 0, unchecked: 2 })], { state: "unchecked", backends: 2 }, []],
    [[gateway("a", {}, { cluster: "two" })], { state: "unknown" }, []],
    [[{ url: "a", kind: "unanswered", problem: "" }], { state: "unknown" }, []],
  ])("on gateways %# has health %j", (gateways, health, messages) => {
    const { services, findings } = judged({ services: [served("web")], gateways });
    expect(services).toMatchObject([{ health }]);
    expect(findings.filter(({ kind }) => kind === "Service").map(({ message }) => message)).toEqual(messages);
  });

  test.each<[Record<string, object>, string, string[]]>([
    [{}, "up", []],
    [{ pool: { healthmonitor_id: null } }, "unchecked", []],
    [{ pool: { operating_status: "DEGRADED" } }, "degraded", ["problem BackendsDown"]],
    [{ pool: { operating_status: "DEGRADED" }, spec: { externalTrafficPolicy: "Local" } }, "degraded", []],
    [{ pool: { operating_status: "ERROR" } }, "down", ["problem BackendsDown"]],
    [{ pool: { members: [] } }, "down", ["problem BackendsDown"]],
    [{ pool: { operating_status: "OFFLINE" } }, "unknown", ["unknown NoHealth"]],
    [{ listener: { tags: ["kube_service_kubernetes_shop_other"] } }, "down", ["problem BackendsDown"]],
    [{ balancer: { admin_state_up: false } }, "down", ["problem BackendsDown"]],
    [{ balancer: { provisioning_status: "ERROR" } }, "up", ["problem LoadBalancerError"]],
    [{ balancer: { provisioning_status: "PENDING_UPDATE" } }, "up", ["waiting LoadBalancerBusy"]],
    [{ balancer: { provisioning_status: "DELETED" } }, "unknown", ["problem LoadBalancerMissing"]],
  ])("on Octavia with %j is %s", ({ balancer, listener, pool, spec }, state, expected) => {
    const on = { admin_state_up: true, provisioning_status: "ACTIVE", operating_status: "ONLINE" };
    const tags = ["kube_service_kubernetes_shop_web"];
    const listeners = [{ ...on, protocol: "HTTP", protocol_port: 80, default_pool_id: "p", tags, ...listener }];
    const octavia = {
      balancers: new Map([["lb", { ...on, id: "lb", ...balancer }]]),
      listeners: new Map([["lb", listeners]]),
      pools: new Map([["p", { ...on, healthmonitor_id: "m", members: [{ id: "1" }], ...pool }]]),
    };
    const annotations = { "loadbalancer.openstack.org/load-balancer-id": "lb" };
    const parts = { octavia, services: [served("web", { backend: "octavia", annotations, spec })] };
    expect([judged(parts).services[0].health?.state, reasons(parts)]).toEqual([state, expected]);
  });
});

const held = (type: string, reason: string) => ({ conditions: [{ type: `berth-ccm.dev/${type}`, reason }] });
const network = (status: string, reason: string) => ({ conditions: [{ type: "NetworkUnavailable", status, reason }] });

test.each([
  [cachedNode({ initialized: true }), []],
  [cachedNode(), ["waiting Uninitialized"]],
  [cachedNode({}, {}, { uid: "lost" }), ["problem InstanceNotFound"]],
  [cachedNode({ labels: { "berth-ccm.dev/unmanaged": "true" } }), []],
  [cachedNode({}, held("InitializationHeld", "HookDeferred")), ["waiting HookDeferred"]],
  [cachedNode({ initialized: true }, held("DeletionHeld", "HookFailed")), ["problem HookFailed"]],
  [cachedNode({ initialized: true }, network("True", "NoRouteCreated")), ["problem NoRouteCreated"]],
  [cachedNode({ initialized: true }, network("False", "RouteCreated")), []],
  [cachedNode({ initialized: true }, {}, deleted(3600)), ["problem StuckFinalizer"]],
  [
    cachedNode({ spec: { taints: [{ key: "node.cloudprovider.kubernetes.io/shutdown" }] } }),
    ["problem ServerShutDown"],
  ],
])("Node %#", (node, expected) => {
  const warning = (reason: string, ago: number) => ({
    involvedObject: { uid: "lost" },
    reason,
    lastTimestamp: secondsAgo(ago),
  });
  const nodeWarnings = [warning("InstanceNotFound", 1), warning("InstanceLookupFailed", 9)];
  expect(reasons({ nodes: [node], nodeWarnings })).toEqual(expected);
});

test.each([
  ["Unknown", 60, ["problem NodeDeletionPaused"]],
  ["Unknown", 5, []],
  ["True", 60, []],
])("a Node whose Ready turned %s %i s ago, and whose deletion was paused 10 s ago", (status, ago, expected) => {
  const conditions = [{ type: "Ready", status, lastTransitionTime: secondsAgo(ago) }];
  const warning = { involvedObject: { uid: "uid-1" }, reason: "NodeDeletionPaused", lastTimestamp: secondsAgo(10) };
  const nodes = [cachedNode({ initialized: true }, { conditions })];
  expect(reasons({ nodes, lifecycleWarnings: [warning] })).toEqual(expected);
});

const condition = (type: string, status: string, reason = "Fine") => ({ type, status, reason });

test.each([
  [{ phase: "Attached" }, { phase: "Configured" }, []],
  [{ phase: "Attaching" }, undefined, ["waiting Attaching"]],
  [{ phase: "Failed", reason: "QuotaExceeded" }, undefined, ["problem QuotaExceeded"]],
  [{ phase: "Attached" }, { phase: "Configured", portID: "earlier" }, ["waiting WaitingForAgent"]],
  [{ phase: "Attached" }, { phase: "Failed", reason: "NoDriver" }, ["problem NoDriver"]],
])("an interface with port %j and link %j", (port, link, expected) => {
  const entry = setEntry(0);
  const { slot, portID } = entry;
  const status = { ports: [{ slot, ...port }], links: link && [{ slot, portID, ...link }] };
  expect(reasons({ sets: [{ metadata: { name: "n" }, spec: { interfaces: [entry] }, status }] })).toEqual(expected);
});

test.each([
  [{ conditions: [condition("Valid", "True"), condition("Ready", "True")] }, []],
  [{ observedGeneration: 1 }, ["waiting NotObserved"]],
  [{ conditions: [condition("Valid", "False", "NoSubnet"), condition("Ready", "False")] }, ["problem NoSubnet"]],
  [{ conditions: [condition("Ready", "False", "Progressing")] }, ["waiting Progressing"]],
])("a policy with %j", (status, expected) => {
  const policy = { metadata: { name: "p", generation: 2 }, status: { observedGeneration: 2, ...status } };
  expect(reasons({ policies: [policy] })).toEqual(expected);
});

test.each([
  [{ assignedIPCount: 32 }, []],
  [{ assignedIPCount: 16 }, ["waiting Growing"]],
  [{ assignedIPCount: 16, scaler: { maxIPs: 16 } }, []],
  [{ conditions: [condition("SubnetExhausted", "True", "SubnetExhausted")] }, ["problem SubnetExhausted"]],
])("a pool that asks for 32 with %j", (changes, expected) => {
  const status = { conditions: [condition("Ready", "True")], ...changes };
  expect(reasons({ pools: [{ metadata: { name: "n" }, spec: { requestedIPCount: 32 }, status }] })).toEqual(expected);
});
