import { describe, expect, it } from "vitest";
import { numberedNode, portsIn, wantedFor } from "../../../../../test/support/octavia-model.ts";
import { followsEndpoints } from "./members.ts";

const addresses = ({ pools }) => pools.map(({ members }) => members.map(({ address }) => address));
const nodeWith = (name, ...pairs) => ({
  name,
  labels: {},
  addresses: pairs.map(([type, address]) => ({ type, address })),
});

describe("members", () => {
  it("take the first InternalIP of the family, else an ExternalIP, and each address once", () => {
    const nodes = [
      nodeWith("d", ["InternalIP", "10.0.0.1"]),
      nodeWith("c", ["Hostname", "10.0.0.3"], ["InternalIP", "2001:DB8:0::3"]),
      nodeWith("b", ["ExternalIP", "192.0.2.2"]),
      nodeWith("a", ["ExternalIP", "192.0.2.1"], ["InternalIP", "10.0.0.1"], ["InternalIP", "10.0.0.9"]),
    ];
    expect(addresses(wantedFor({ nodes }))).toEqual([["10.0.0.1", "192.0.2.2"]]);
    expect(addresses(wantedFor({ nodes, spec: { families: ["IPv6"] } }))).toEqual([["2001:db8::3"]]);
  });

  it("have OCCM's longer names where calls are serial", () => {
    const { members } = wantedFor({ conf: "provider-requires-serial-api-calls", nodes: [numberedNode(1)] });
    expect(members).toEqual([["member_n1_10.0.0.1_30080"]]);
  });

  it.each([
    ["", [["10.0.0.1"], ["10.0.0.1", "2001:db8::1"]]],
    ["lb-provider=ovn", Array(2).fill(["10.0.0.1", "2001:db8::1"])],
  ])("are of both families where traffic is not proxied, with %j", (conf, expected) => {
    const spec = { families: ["IPv4", "IPv6"], ports: portsIn("TCP", "UDP") };
    const wanted = wantedFor({ conf, spec, nodes: [numberedNode(1)], secondSubnetID: "v6" });
    expect(addresses(wanted)).toEqual(expected);
    expect(wanted.pools[1].members.map(({ subnet_id }) => subnet_id)).toEqual(["members", "v6"]);
  });

  it.each([
    ["role=edge", ["n1"], []],
    ["role", ["n1", "n2"], []],
    ["role=", ["n1", "n2"], []],
    ["role,ssd", ["n2"], []],
    ["constructor", [], ["LoadBalancerNoMembers"]],
  ])("follow the selector %j", (selector, names, reasons) => {
    const nodes = [numberedNode(1, { role: "edge" }), numberedNode(2, { role: "db", ssd: "" }), numberedNode(3)];
    const wanted = wantedFor({ notes: { "node-selector": selector }, nodes });
    expect(wanted).toMatchObject({ members: [names], reasons, keepMembers: false });
  });

  it.each([
    [{ spec: { ports: [{ name: "", protocol: "TCP", port: 80 }] } }, /port 80 has no nodePort/],
    [{ nodes: [nodeWith("a", ["InternalIP", "2001:db8::1"])] }, /no Node has an IPv4 address/],
  ])("are missing with a reason for %j", (asked, why) => {
    expect(wantedFor(asked)).toMatchObject({ members: [[]], warnings: [{ message: expect.stringMatching(why) }] });
  });

  it("stay while the cluster has no eligible Node", () => {
    expect(wantedFor({ nodes: [] }).keepMembers).toBe(true);
  });
});

it("monitors each port in its own protocol", () => {
  const { pools } = wantedFor({ conf: "create-monitor", spec: { ports: portsIn("TCP", "UDP", "SCTP") } });
  expect(pools.map(({ healthmonitor }) => healthmonitor.type)).toEqual(["TCP", "UDP-CONNECT", "SCTP"]);
});

describe("externalTrafficPolicy Local", () => {
  const spec = { externalTrafficPolicy: "Local", healthCheckNodePort: 32_000, ports: portsIn("TCP", "UDP") };
  const on = (...hosts) => ({
    kind: "known",
    endpoints: hosts.map(([nodeName, draining = false]) => ({ nodeName, draining })),
  });
  const [all, second] = [["n1", "n2"], ["n2"]];

  it.each([
    ["create-monitor", "v2.16", ["HTTP", "HTTP"], [all, all], false],
    ["create-monitor", "v2.15", ["HTTP", "UDP-CONNECT"], [all, second], true],
    ["create-monitor\nlb-provider=ovn", "v2.26", ["TCP", "UDP-CONNECT"], [second, second], true],
    ["", "v2.26", [undefined, undefined], [second, second], true],
  ])("with %j on %s asks the Nodes if it can, and else follows endpoints", (conf, version, types, members, follows) => {
    const wanted = wantedFor({ conf, version, spec, endpoints: on(["n2"]) });
    expect(wanted).toMatchObject({ members, reasons: [], keepMembers: false });
    expect(wanted.pools.map(({ healthmonitor }) => healthmonitor?.type)).toEqual(types);
    expect(wanted.pools.map((pool) => pool.members[0].monitor_port)).toEqual(
      types.map((t) => (t === "HTTP" ? 32_000 : undefined)),
    );
    expect(followsEndpoints(wanted.request)).toBe(follows);
  });

  it("asks as kube-proxy expects", () => {
    const [{ healthmonitor }] = wantedFor({ conf: "create-monitor", spec }).pools;
    expect(healthmonitor).toMatchObject({ http_method: "GET", url_path: "/healthz", expected_codes: "200" });
  });

  it("uses draining endpoints only when none is ready", () => {
    expect(wantedFor({ spec, endpoints: on(["n1", true], ["n2"]) }).members[0]).toEqual(["n2"]);
    expect(wantedFor({ spec, endpoints: on(["n1", true]) }).members[0]).toEqual(["n1"]);
  });

  it.each([on(), on(["excluded"]), { kind: "loading" }])("keeps the members with %j", (endpoints) => {
    expect(wantedFor({ spec, endpoints })).toMatchObject({ keepMembers: true, members: [all, all] });
  });

  it("warns that traffic reaches every Node when neither monitors nor endpoints can tell", () => {
    const message = expect.stringMatching(/will also reach Nodes without endpoints.*may not list them/);
    expect(wantedFor({ spec, endpoints: { kind: "unavailable", reason: "berth may not list them" } })).toMatchObject({
      keepMembers: false,
      members: [all, all],
      warnings: [{ reason: "LoadBalancerLocalPolicyUnchecked", message }],
    });
  });

  it("is the only policy that follows endpoints", () => {
    const wanted = wantedFor({ endpoints: on(["n2"]) });
    expect([wanted.members, followsEndpoints(wanted.request)]).toEqual([[all], false]);
  });
});
