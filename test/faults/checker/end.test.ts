import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import type { Checker } from "./checker.ts";
import {
  BALANCER,
  BERTH,
  checkerOn,
  floatingIP,
  inCluster,
  LISTENER,
  node,
  pairs,
  port,
  PUBLIC,
  rulesOf,
  service,
  serving,
  VIP,
  withObjects,
} from "./fixtures.ts";
import type { Cloud, Delivery, State } from "./state.ts";

function finished(checker: Checker, end?: Parameters<Checker["finish"]>[0]) {
  checker.finish(end);
  return rulesOf(checker);
}

const event = (id: string, type: string): Delivery => ({ id, type: `dev.berth-ccm.node.${type}`, subject: "worker" });

describe("at the end", () => {
  test.each(["gateway", "octavia"] as const)("a Service that is served by %s breaks no rule", (backEnd) => {
    expect(finished(serving(backEnd), { clean: serving(backEnd).state, writes: [] })).toEqual([]);
  });

  test.each<[string, Partial<Cloud>]>([
    ["port", { ports: [VIP, port("second", "10.0.0.10")] }],
    ["floating IP", { floatingips: [floatingIP("fip", PUBLIC, VIP), floatingIP("second", "203.0.113.8")] }],
    ["load balancer", { loadbalancers: [BALANCER, { id: "second", name: "old" }] }],
    ["listener", { listeners: [LISTENER, { ...LISTENER, id: "second", protocol_port: 81 }] }],
    ["pool", { pools: [{ id: "pool", loadbalancers: [{ id: "lb" }] }] }],
    ["security group", { security_groups: [{ id: "group", name: "lb-sg-uid-gone" }] }],
  ])("an unused %s is a leak if berth made it", (_, cloud) => {
    const checker = serving("octavia");
    checker.observe({ cloud }, BERTH);
    expect(finished(checker)).toEqual(["leaked"]);
  });

  test("a user's unused port is no leak, and an inherited one is", () => {
    const checker = checkerOn({ ports: [VIP] });
    expect(finished(checker)).toEqual([]);
    checker.inherit("blue", "vip");
    expect(finished(checker)).toEqual(["leaked"]);
  });

  test("a Service that still waits for its address accounts for one port, and no more", () => {
    const checker = checkerOn({}, { objects: [service("web")] });
    checker.observe({ cloud: { ports: [VIP, port("second", "10.0.0.10")] } }, BERTH);
    expect(finished(checker)).toEqual(["leaked"]);
  });

  test("the route and the pair of a Node that is gone are leaks", () => {
    const routers = [{ id: "router", routes: [{ destination: "10.244.1.0/24", nexthop: "10.0.0.5" }] }];
    const ports = [port("eth0", "10.0.0.5", pairs("10.244.1.0/24"))];
    const checker = checkerOn({ routers, ports }, { objects: [node(true)] });
    checker.observe(withObjects(), "scenario");
    expect(finished(checker)).toEqual(["leaked", "leaked"]);
  });

  test("two load balancers of one name are a double", () => {
    const checker = serving("octavia");
    checker.observe({ cloud: { loadbalancers: [BALANCER, { id: "second", name: "web" }] } }, BERTH);
    expect(finished(checker)).toContain("doubled");
  });

  test("an event may come twice, but two events may not share an ID", () => {
    const after = (second: Delivery) => finished(checkerOn({}, { deliveries: { ops: [event("1", "ready"), second] } }));
    expect(after(event("1", "ready"))).toEqual([]);
    expect(after(event("1", "down"))).toEqual(["doubled"]);
  });

  test.each([
    ["is being deleted", { deletionTimestamp: "2026-01-01T00:00:00Z" }, {}],
    ["is of another type now", {}, { type: "ClusterIP" }],
  ])("the finalizer is stuck on a Service that %s", (_, extra, spec) => {
    const metadata = { ...extra, finalizers: ["service.kubernetes.io/load-balancer-cleanup", "example.test/a"] };
    const checker = checkerOn({}, { objects: [service("web", undefined, { metadata, spec })] });
    expect(finished(checker)).toEqual(["stuck-finalizer"]);
  });

  test("a published address must lead somewhere", () => {
    const checker = serving("gateway");
    checker.observe(inCluster({ tables: { gw: undefined } }), "scenario");
    expect(finished(checker)).toEqual(["table-lacks-service"]);
  });

  test("one more pass writes nothing", () => {
    expect(finished(serving("gateway"), { writes: ["PUT /v2.0/ports/:id"] })).toEqual(["wrote-when-settled"]);
  });
});

describe("the comparison with a clean run", () => {
  /** Two Services, each on a port that is named after it, unless `crossed`. IDs are new each time. */
  function run(firstHost: number, { crossed = false, description = "" } = {}): State {
    const ports = ["web", "dns"].map((name, index) =>
      port(randomUUID(), `10.0.0.${firstHost + index}`, { name, description, revision_number: firstHost }),
    );
    const floatingips = ports.map((each, index) => floatingIP(randomUUID(), `203.0.113.${firstHost + index}`, each));
    const names = crossed ? ["dns", "web"] : ["web", "dns"];
    const objects = names.map((name, index) => service(name, floatingips[index]?.floating_ip_address));
    return checkerOn({ ports: firstHost % 2 ? ports : ports.toReversed(), floatingips }, { objects }).state;
  }

  const compared = ({ cloud, clusters }: State, clean: State) =>
    checkerOn(cloud, clusters.blue)
      .finish({ clean })
      .map(({ rule, message }) => `${rule}: ${message}`);

  test("passes over IDs, addresses, order and revisions", () => {
    expect(compared(run(11), run(20))).toEqual([]);
  });

  test("names the field that differs", () => {
    expect(compared(run(11, { description: "new" }), run(20))).toContain(
      'differs-from-clean-run: ports: description is "new", and in the clean run ""',
    );
  });

  test("finds like things that are connected otherwise", () => {
    expect(compared(run(11, { crossed: true }), run(20))[0]).toMatch(/^differs-from-clean-run: .* connected otherwise/);
  });

  test("lets a sink miss a flap, but not a Node's last state", () => {
    const told = (...types: string[]) =>
      checkerOn({}, { deliveries: { ops: types.map((type, index) => event(String(index), type)) } }).state;
    const clean = told("initialized", "ready", "down", "ready");
    expect(compared(told("initialized", "ready"), clean)).toEqual([]);
    expect(compared(told("initialized", "ready", "down"), clean)).toHaveLength(1);
    expect(compared(told("ready"), clean)).toHaveLength(1);
  });
});
