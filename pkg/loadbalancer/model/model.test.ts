import { expect, it } from "vitest";
import { fc } from "../../../test/support/seeded.ts";
import { serviceView } from "../../../test/support/views.ts";
import { serviceSchema } from "../../wire/messages.ts";
import { LAYERS, modelOf } from "./model.ts";
import { nodeSet } from "./nodes.ts";

const V4 = "192.0.2.1";
const V6 = "2001:db8::1";
const LOCAL = { externalTrafficPolicy: "Local", healthCheckNodePort: 32_000 };

const node = (name, ready, ...ips) => ({
  name,
  ready,
  addresses: ips.map((address) => ({ type: "InternalIP" as const, address })),
});
const NODES = [node("n1", true, "10.0.0.1", "fd00::1"), node("n2", true, "10.0.0.2"), node("down", false, "10.0.0.3")];
const endpoint = (address, fields = {}) => ({ address, draining: false, ports: new Map([["p80", 8080]]), ...fields });
const known = (endpoints, fields = {}) => ({ kind: "known", endpoints, policyProblems: [], ...fields });

function model(layer, situation) {
  const { fields = {}, reading = known([]), nodes = NODES, on = [V4] } = situation;
  const service = serviceView("shop/web", [80], fields);
  const endpoints = LAYERS[layer].reads(service) === "nothing" ? undefined : reading;
  const bindings = on.map((address) => ({ address, ports: service.ports }));
  return modelOf(LAYERS[layer], { service, nodes: nodeSet(nodes), endpoints }, bindings);
}

const targets = ({ frontends }) =>
  frontends.map(
    ({ backends }) => backends.endpoints?.map(({ address, port }) => `${address} ${port}`) ?? backends.port,
  );

it.each([
  ["the ready ones", NODES, ["10.0.0.1", "10.0.0.2", "fd00::1"]],
  ["all when none is ready", [node("down", false, "10.0.0.3")], ["10.0.0.3"]],
  ["the first valid address of a family", [node("n", true, "bad", "10.0.0.9", "10.0.0.1")], ["10.0.0.9"]],
  ["an empty list without Nodes", [], []],
])("of the Nodes, traffic goes to %s", (_what, nodes, addresses) => {
  expect(nodeSet(nodes).addresses).toEqual(addresses);
});

const on = (nodeName, draining = false) => endpoint("10.1.0.1", { nodeName, draining });
const bare = { ports: [{ name: "p80", protocol: "TCP", port: 80 }] };
const local = (reading, rest = {}) => ({ fields: LOCAL, reading, ...rest });
const mixed = [endpoint("fd01::1"), endpoint("10.1.0.2"), endpoint("10.1.0.1"), endpoint("10.1.0.2")];
const timed = { clientIPAffinity: true, affinityTimeoutSeconds: 60 };

it.each([
  ["NodePort", "uses the shared Nodes", {}, [30_080], []],
  ["NodePort", "has no Node of the family", { nodes: [NODES[1]], on: [V6] }, [30_080], ["UnAvailableLoadBalancer"]],
  ["NodePort", "has no node port", { fields: bare, on: [V4, V6] }, [[], []], ["NoNodePort"]],
  [
    "NodePort",
    "is Local",
    local(known([on("n1"), on("n1")]), { on: [V4, V6] }),
    [["10.0.0.1 30080"], ["fd00::1 30080"]],
    [],
  ],
  ["NodePort", "is Local beside a draining pod", local(known([on("n1", true), on("n2")])), [["10.0.0.2 30080"]], []],
  ["NodePort", "is Local with only a draining pod", local(known([on("n1", true)])), [["10.0.0.1 30080"]], []],
  ["NodePort", "is Local beside an unready Node", local(known([on("down"), on("n2")])), [["10.0.0.2 30080"]], []],
  ["NodePort", "is Local on an excluded Node", local(known([on("excluded")])), [[]], ["NoLocalEndpoints"]],
  ["NodePort", "is Local without pods", local(known([])), [[]], []],
  ["NodePort", "has just become Local", local({ kind: "loading" }), [30_080], []],
  [
    "NodePort",
    "is Local unseen",
    local({ kind: "unavailable", reason: "" }),
    [["10.0.0.1 30080", "10.0.0.2 30080"]],
    ["EndpointsUnavailable"],
  ],
  ["NodePort", "has an affinity timeout", { fields: timed }, [30_080], ["AffinityTimeoutIgnored"]],
  [
    "ClusterIP",
    "has both families",
    { fields: { clusterIPs: ["fd96::1", "10.96.0.1"] }, on: [V4, V6] },
    [["10.96.0.1 80"], ["fd96::1 80"]],
    [],
  ],
  ["ClusterIP", "lacks the family", { on: [V6] }, [[]], ["NoClusterIP"]],
  ["ClusterIP", "needs no node port", { fields: bare, nodes: [] }, [["10.96.0.10 80"]], []],
  [
    "ClusterIP",
    "is Local and sticky",
    { fields: { ...LOCAL, ...timed } },
    [["10.96.0.10 80"]],
    ["TrafficPolicyIgnored", "AffinityByGateway"],
  ],
  [
    "Pod",
    "has both families and a repeat",
    { reading: known(mixed), on: [V4, V6] },
    [["10.1.0.1 8080", "10.1.0.2 8080"], ["fd01::1 8080"]],
    [],
  ],
  [
    "Pod",
    "has a ready pod only on another port",
    { reading: known([endpoint("10.1.0.1", { draining: true }), endpoint("10.1.0.2", { ports: new Map() })]) },
    [["10.1.0.1 8080"]],
    [],
  ],
  [
    "Pod",
    "is seen through Endpoints",
    { reading: known([], { firstFamilyOnly: "why" }), on: [V4, V6] },
    [[], []],
    ["EndpointsUnavailable"],
  ],
])("on the %s layer, a Service that %s", (layer, _what, situation, expected, reasons) => {
  const made = model(layer, situation);
  expect([targets(made), made.warnings.map(({ reason }) => reason)]).toEqual([expected, reasons]);
});

it.each(Object.keys(LAYERS))(
  "on the %s layer, source ranges of one family close the other, with a warning",
  (layer) => {
    const fields = { sourceRanges: ["10.0.0.0/8"], clientIPAffinity: true };
    const { frontends, warnings } = model(layer, { fields, on: [V4, V6] });
    expect(frontends).toMatchObject([
      { sourceRanges: ["10.0.0.0/8"], sticky: true },
      { sourceRanges: [], sticky: true },
    ]);
    expect(warnings).toContainEqual({ reason: "NoSourceRangeOfFamily", message: expect.stringContaining("IPv6") });
  },
);

it("never takes unknown endpoints for none on the Pod layer", () => {
  expect(() => model("Pod", { reading: { kind: "loading" } })).toThrow("not known");
});

it("withholds only the restricted pods when their policies are too large to send", () => {
  const rules = [{ sources: Array.from({ length: 256 }, (_, index) => `10.${index}.0.0/24`) }];
  const restricted = Array.from({ length: 200 }, (_, index) => endpoint(`10.1.1.${index}`, { rules }));
  const made = model("Pod", { reading: known([...restricted, endpoint("10.1.0.1")]) });
  expect([targets(made), made.warnings[0].reason]).toEqual([[["10.1.0.1 8080"]], "NetworkPolicyTooLarge"]);
});

it("spreads the pods over the ports of a Service that is too large to send whole", () => {
  const { ports } = serviceView(
    "shop/web",
    Array.from({ length: 500 }, (_, index) => index + 1),
  );
  const numbers = new Map(ports.map(({ name }) => [name, 8080]));
  const pods = Array.from({ length: 150 }, (_, index) => endpoint(`10.1.1.${index}`, { ports: numbers }));
  const made = model("Pod", { fields: { ports }, reading: known(pods) });
  expect(new Set(targets(made).map((list) => new Set(list).size))).toEqual(new Set([100]));
  expect([new Set(targets(made).flat()).size, made.warnings[0].reason]).toEqual([150, "TooManyBackends"]);
});

it("makes only frontends that a gateway accepts, and the same ones from endpoints in any order", () => {
  const addresses = ["10.1.0.1", "10.1.0.2", "10.1.0.10", "fd01::1", "fd01::2"];
  const details = fc.record({
    draining: fc.boolean(),
    nodeName: fc.constantFrom("n1", "n2", "down", "excluded", undefined),
    rules: fc.constantFrom(undefined, [], [{ sources: ["10.0.0.0/8", "fd00::/8"] }]),
  });
  const endpoints = fc
    .uniqueArray(fc.tuple(fc.constantFrom(...addresses), details), { selector: ([address]) => address })
    .map((all) => all.map(([address, fields]) => endpoint(address, fields)));
  const port = fc.record({
    name: fc.constant("p80"),
    port: fc.constant(80),
    protocol: fc.constantFrom("TCP", "UDP", "SCTP"),
    nodePort: fc.constantFrom(undefined, 0, 30_080),
  });
  const holds = (layer, policy, one, all, nodes) => {
    const situation = { fields: { ...policy, ports: [one] }, nodes, on: [V4, V6] };
    const { frontends } = model(layer, { ...situation, reading: known(all) });
    expect(serviceSchema.safeParse({ key: "shop/web", frontends }).error).toBeUndefined();
    expect(model(layer, { ...situation, reading: known([...all].reverse()) }).frontends).toEqual(frontends);
  };
  const layers = fc.constantFrom(...Object.keys(LAYERS));
  fc.assert(fc.property(layers, fc.constantFrom({}, LOCAL), port, endpoints, fc.subarray(NODES), holds), {
    numRuns: 300,
  });
});
