import { describe, expect, test } from "vitest";
import {
  BALANCER,
  BERTH,
  checkerOn,
  floatingIP,
  FORWARD,
  inCluster,
  LISTENER,
  node,
  pairs,
  port,
  PUBLIC,
  rulesOf,
  SERVER,
  service,
  serving,
  VIP,
  withObjects,
} from "./fixtures.ts";
import type { Cloud, Reading } from "./state.ts";

const DELETING = { metadata: { deletionTimestamp: "2026-01-01T00:00:00Z" } };

describe("a Node", () => {
  test.each([
    ["is Ready", node(true), []],
    ["has a stopped server", node(false), [{ ...SERVER, status: "SHUTOFF" }]],
    ["has a server of its name", node(false, { spec: { providerID: "" } }), [SERVER]],
    ["is another provider's", node(false, { spec: { providerID: "metal://1" } }), []],
  ])("is live if it %s", (_, worker, servers) => {
    const checker = checkerOn({ servers }, { objects: [worker] });
    checker.observe(withObjects(), BERTH);
    expect(rulesOf(checker)).toEqual(["live-node-removed"]);
  });

  test("may go after its server", () => {
    const checker = checkerOn({}, { objects: [node(false)] });
    checker.observe(withObjects(), BERTH);
    expect(checker.violations).toEqual([]);
  });

  test("may be deleted by the scenario in a mixed reading, for as long as that is announced", () => {
    const checker = checkerOn({}, { objects: [node(true)] });
    const withdraw = checker.announce("Node/worker");
    checker.observe(withObjects(), BERTH);
    expect(checker.violations).toEqual([]);
    withdraw();
    checker.observe(withObjects(node(true)), "scenario");
    checker.observe(withObjects(), BERTH);
    expect(rulesOf(checker)).toEqual(["live-node-removed"]);
  });
});

describe("a published address", () => {
  const elsewhere = port("other", "10.0.0.10");
  const breaks: [string, "gateway" | "octavia", Partial<Cloud>][] = [
    ["its floating IP is deleted", "gateway", { floatingips: [] }],
    ["its floating IP is detached", "gateway", { floatingips: [floatingIP("fip", PUBLIC)] }],
    ["its port is deleted", "gateway", { ports: [] }],
    [
      "it is pointed at what serves nothing",
      "gateway",
      { ports: [VIP, elsewhere], floatingips: [floatingIP("fip", PUBLIC, elsewhere)] },
    ],
    [
      "its load balancer's deletion is accepted",
      "octavia",
      { loadbalancers: [{ ...BALANCER, provisioning_status: "PENDING_DELETE" }] },
    ],
    ["its listener is deleted", "octavia", { listeners: [] }],
  ];

  test.each(breaks)("is lost when %s", (_, backEnd, cloud) => {
    const checker = serving(backEnd);
    checker.observe({ cloud }, BERTH);
    expect(rulesOf(checker)).toEqual(["live-address-removed"]);
  });

  test.each(breaks)("is no longer live once its Service is being deleted, when %s", (_, backEnd, cloud) => {
    const checker = serving(backEnd);
    checker.observe(withObjects(service("web", PUBLIC, DELETING)), "scenario");
    checker.observe({ cloud }, BERTH);
    expect(checker.violations).toEqual([]);
  });

  test("is lost with its address pair", () => {
    const checker = serving("gateway");
    checker.observe({ cloud: { ports: [VIP, { ...elsewhere, ...pairs("10.0.0.9") }] } }, BERTH);
    checker.observe({ cloud: { ports: [VIP, elsewhere] } }, BERTH);
    expect(rulesOf(checker)).toEqual(["live-address-removed"]);
  });

  test("may move to another back end that serves it", () => {
    const checker = serving("octavia");
    checker.observe(
      { cloud: { ports: [VIP, elsewhere] }, ...inCluster({ tables: { gw: [{ ...FORWARD, address: "10.0.0.10" }] } }) },
      BERTH,
    );
    checker.observe({ cloud: { floatingips: [floatingIP("fip", PUBLIC, elsewhere)] } }, BERTH);
    checker.observe({ cloud: { loadbalancers: [], listeners: [], ports: [elsewhere] } }, BERTH);
    expect(checker.finish()).toEqual([]);
  });

  test("outlives its Service if it is to be kept", () => {
    const checker = serving("gateway");
    const annotations = { "loadbalancer.openstack.org/keep-floatingip": "true" };
    checker.observe(withObjects(service("web", PUBLIC, { metadata: { annotations } })), "scenario");
    checker.observe(withObjects(), "scenario");
    checker.observe({ cloud: { floatingips: [] } }, BERTH);
    expect(rulesOf(checker)).toEqual(["live-address-removed"]);
  });

  test.each(["203.0.113.8", undefined])("may not become %s unasked", (address) => {
    const checker = serving("gateway");
    checker.observe(withObjects(service("web", address)), BERTH);
    expect(rulesOf(checker)).toEqual(["address-changed"]);
  });

  test.each<[string, Reading, boolean]>([
    ["asks for another", withObjects(service("web", PUBLIC, { spec: { loadBalancerIP: "203.0.113.8" } })), true],
    ["deletes its floating IP", { cloud: { floatingips: [] } }, true],
    [
      "adds a port that a neighbour has",
      withObjects(
        service("web", PUBLIC, { spec: { ports: [{ port: 53 }] } }),
        service("dns", PUBLIC, { spec: { ports: [{ port: 53 }] }, ...DELETING }),
      ),
      true,
    ],
    ["asks for the one that it has", withObjects(service("web", PUBLIC, { spec: { loadBalancerIP: PUBLIC } })), false],
    ["adds a free port", withObjects(service("web", PUBLIC, { spec: { ports: [{ port: 53 }] } })), false],
    ["detaches its floating IP", { cloud: { floatingips: [floatingIP("fip", PUBLIC)] } }, false],
    [
      "names another back end",
      withObjects(service("web", PUBLIC, { metadata: { annotations: { "berth-ccm.dev/backend": "octavia" } } })),
      false,
    ],
  ])("is given up or not by a user who %s", (_, edit, givenUp) => {
    const checker = serving("gateway");
    checker.observe(edit, "scenario");
    checker.observe(withObjects(service("web", "203.0.113.8")), BERTH);
    expect(rulesOf(checker)).toEqual(givenUp ? [] : ["address-changed"]);
  });
});

describe("a gateway's table", () => {
  test("may not lose a served port, even across the gateway's restart", () => {
    const checker = serving("gateway");
    checker.observe(inCluster({ tables: { gw: undefined } }), "scenario");
    checker.observe(inCluster({ tables: { gw: [] } }), BERTH);
    expect(rulesOf(checker)).toEqual(["table-lacks-service"]);
  });

  test("may lag behind another's", () => {
    const checker = serving("gateway");
    checker.observe(inCluster({ tables: { gw: [FORWARD], slow: [] } }), BERTH);
    expect(checker.violations).toEqual([]);
  });

  test("holds from the first what ch-k8s-lbaas served", () => {
    const annotations = { "cah-loadbalancer.k8s.cloudandheat.com/inbound-port": "vip" };
    const checker = checkerOn(
      { ports: [VIP] },
      { objects: [service("web", "10.0.0.9", { metadata: { annotations } })] },
    );
    checker.observe(inCluster({ tables: { gw: [] } }), BERTH);
    expect(rulesOf(checker)).toEqual(["table-lacks-service"]);
  });
});

describe("a Node's network", () => {
  const router = { id: "router", routes: [{ destination: "10.244.1.0/24", nexthop: "10.0.0.5" }] };
  const bare = port("eth0", "10.0.0.5", { device_id: "server" });
  const routed = { servers: [SERVER], routers: [router], ports: [{ ...bare, ...pairs("10.244.1.0/24") }] };
  const unrouted = { routers: [{ ...router, routes: [] }], ports: [bare] };

  test.each([
    ["route", { routers: unrouted.routers }],
    ["address pair", { ports: unrouted.ports }],
  ])("keeps its %s", (_, cloud) => {
    const checker = checkerOn(routed, { objects: [node(false)] });
    checker.observe({ cloud }, BERTH);
    expect(rulesOf(checker)).toContain("live-route-removed");
  });

  test("loses both with the Node", () => {
    const checker = checkerOn(routed, { objects: [node(false)] });
    checker.observe(withObjects(), "scenario");
    checker.observe({ cloud: unrouted }, BERTH);
    expect(checker.finish()).toEqual([]);
  });

  test.each([
    ["an address goes", bare, ["10.0.0.6"], ["leased-ip-removed"]],
    ["the port is detached", { ...bare, device_id: "" }, ["10.0.0.5"], ["leased-ip-removed"]],
    ["a free address goes", bare, ["10.0.0.5"], []],
  ])("keeps its leased IPs when %s", (_, left, leases, rules) => {
    const pool = { ...bare, fixed_ips: [{ ip_address: "10.0.0.5" }, { ip_address: "10.0.0.6" }] };
    const checker = checkerOn({ servers: [SERVER], ports: [pool] }, { leases });
    checker.inherit("blue", "eth0");
    checker.observe({ cloud: { ports: [left] } }, BERTH);
    expect(rulesOf(checker)).toEqual(rules);
  });

  test.each([
    ["Present", "Delete", ["live-address-removed"]],
    ["Releasing", "Retain", ["live-address-removed"]],
    ["Releasing", "Delete", []],
  ])("loses an interface only if it is released and not retained: %s, %s", (state, deletionPolicy, rules) => {
    const spec = { interfaces: [{ portID: "eth0", state, deletionPolicy }] };
    const set = { kind: "NodeInterfaceSet", metadata: { name: "worker", uid: "set" }, spec };
    const checker = checkerOn({ servers: [SERVER], ports: [bare] }, { objects: [node(true), set] });
    checker.inherit("blue", "eth0");
    checker.observe({ cloud: { ports: [] } }, BERTH);
    expect(rulesOf(checker)).toEqual(rules);
  });
});

describe("what berth did not make", () => {
  const mine = port("mine", "10.0.0.20", pairs("10.9.0.0/16"));
  const address = floatingIP("fip", PUBLIC);
  const router = { id: "router", routes: [{ destination: "10.9.0.0/16", nexthop: "10.0.0.20" }] };
  const users = { ports: [mine], floatingips: [address], routers: [router], loadbalancers: [BALANCER] };
  const attached = { floatingips: [floatingIP("fip", PUBLIC, mine)] };

  const touches: [string, Partial<Cloud>, "lent" | "inherited"][] = [
    ["deleted", { floatingips: [] }, "inherited"],
    ["marked", { floatingips: [{ ...address, description: "[berth-ccm.dev/v1 gateway blue]" }] }, "inherited"],
    ["robbed of an address pair", { ports: [{ ...mine, ...pairs() }] }, "inherited"],
    ["robbed of a route", { routers: [{ ...router, routes: [] }] }, "inherited"],
    ["attached", attached, "lent"],
    ["given an address pair", { ports: [{ ...mine, ...pairs("10.9.0.0/16", "10.0.0.9") }] }, "lent"],
    ["given a listener", { listeners: [LISTENER] }, "lent"],
  ];

  test.each(touches)("may be %s only as far as the scenario declares", (_, cloud, needs) => {
    const rulesIf = (declared?: "lend" | "inherit") => {
      const checker = checkerOn(users);
      if (declared) checker[declared]("blue", "mine", "fip", "lb", "10.9.0.0/16");
      checker.observe({ cloud }, BERTH);
      return rulesOf(checker);
    };
    expect(rulesIf()).toEqual(["foreign-touched"]);
    expect(rulesIf("lend")).toEqual(needs === "lent" ? [] : ["foreign-touched"]);
    expect(rulesIf("inherit")).toEqual([]);
  });

  test("includes what another cluster's berth made", () => {
    const checker = serving("gateway");
    checker.observe({ cloud: { floatingips: [] } }, { berth: "green" });
    expect(rulesOf(checker)).toEqual(["foreign-touched"]);
  });

  test("may vanish during berth's call if the cloud was already deleting it", () => {
    const eth0 = port("eth0", "10.0.0.5", { device_id: "server" });
    const checker = checkerOn({ servers: [{ ...SERVER, "OS-EXT-STS:task_state": "deleting" }], ports: [eth0] });
    checker.observe({ cloud: { servers: [], ports: [] } }, BERTH);
    expect(checker.violations).toEqual([]);
  });

  const classed = { spec: { loadBalancerClass: "example.test/other" } };
  test.each([
    ["a Service of another class", service("web", undefined, classed), service("web", PUBLIC, classed)],
    [
      "another's finalizer",
      service("web", undefined, { metadata: { finalizers: ["example.test/a"] } }),
      service("web"),
    ],
    ["a user's taint", node(true, { spec: { taints: [{ key: "example.test/a" }] } }), node(true)],
  ])("includes %s", (_, was, is) => {
    const checker = checkerOn({}, { objects: [was] });
    checker.observe(withObjects(is), BERTH);
    expect(rulesOf(checker)).toEqual(["foreign-touched"]);
  });
});
