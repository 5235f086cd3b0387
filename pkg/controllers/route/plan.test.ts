import { expect, test } from "vitest";
import { cachedNode } from "../../../test/support/node-object.ts";
import { planRoutes } from "./plan.ts";
import { indexFailures, verdictOn } from "./verdict.ts";

const CLUSTER = ["10.244.0.0/16", "fd00:244::/56"];
const [A, B, A6] = ["10.244.1.0/24", "10.244.2.0/24", "fd00:244:0:1::/64"];

/** An address that ends in `!` is an ExternalIP. */
function node(podCIDRs: string[], ips: string[], { initialized = true, labels = {}, created = "2020" } = {}) {
  const addresses = ips.map((ip) => ({
    type: ip.endsWith("!") ? "ExternalIP" : "InternalIP",
    address: ip.replace("!", ""),
  }));
  return cachedNode({ initialized, labels, spec: { podCIDRs } }, { addresses }, { creationTimestamp: created });
}
const parsed = (text: string) => ({ destination: text.split(">")[0], nextHop: text.split(">")[1] });
const unmanaged = { labels: { "berth-ccm.dev/unmanaged": "true" } };

test.each([
  {
    name: "each family goes to the first InternalIP of that family",
    nodes: [node([A, A6], ["192.0.2.1!", "FD00:10:0::5", "10.0.0.5", "10.0.0.6"])],
    add: [`${A}>10.0.0.5`, `${A6}>fd00:10::5`],
    verdicts: ["routed"],
  },
  {
    name: "a route to any of the Node's addresses is adopted",
    nodes: [node([A], ["10.0.0.5", "10.0.0.6!"])],
    routes: [`${A}>10.0.0.6`],
    keep: [`${A}>10.0.0.6`],
    verdicts: ["routed"],
  },
  {
    name: "a black hole goes, and so does a route that is not for its Node's pod CIDR",
    nodes: [node([A], ["10.0.0.5"])],
    routes: [`${A}>10.0.0.5`, `${A}>10.0.0.9`, `${B}>10.0.0.5`],
    keep: [`${A}>10.0.0.5`],
    remove: [`${A}>10.0.0.9`, `${B}>10.0.0.5`],
    verdicts: ["routed"],
  },
  {
    name: "routes outside the cluster's CIDRs stay, even wider ones that share their first or last address",
    nodes: [node([], ["10.0.0.5"])],
    routes: ["10.244.0.0/15", "10.240.0.0/13", "0.0.0.0/0", "10.245.1.0/24", "fd00:244::/48", "::/0"].map(
      (destination) => `${destination}>10.0.0.5`,
    ),
  },
  {
    name: "a Node that has moved comes first, and then the oldest",
    nodes: [
      node([B], ["10.0.0.2"], { created: "2022" }),
      node([A], ["10.0.0.3"], { created: "2023" }),
      node([A6], ["fd00:10::1"], { created: "2021" }),
    ],
    routes: [`${A}>10.0.0.9`],
    remove: [`${A}>10.0.0.9`],
    add: [`${A}>10.0.0.3`, `${A6}>fd00:10::1`, `${B}>10.0.0.2`],
    verdicts: ["routed", "routed", "routed"],
  },
  {
    name: "a Node whose addresses are not all known loses nothing",
    nodes: [node([A], []), node([B], ["10.0.0.7"], { initialized: false }), node([A6], ["10.0.0.8"])],
    routes: [`${A}>10.0.0.5`, `${B}>10.0.0.6`, `${A6}>fd00:10::8`],
    verdicts: ["unknown", "unknown", "unknown"],
  },
  {
    name: "a new Node waits for its addresses without a warning",
    nodes: [node([A], [], { initialized: false })],
    verdicts: ["unrouted"],
  },
  {
    name: "a Node without an address of one family is told, and gets its other route",
    nodes: [node([A, A6], ["10.0.0.5"])],
    add: [`${A}>10.0.0.5`],
    verdicts: [expect.stringContaining("no IPv6 InternalIP")],
  },
  {
    name: "a pod CIDR outside the cluster's gets no route, and keeps one that it has",
    nodes: [node(["10.9.1.0/24"], ["10.0.0.5"]), node(["10.9.2.0/24"], ["10.0.0.6"], { created: "2021" })],
    routes: ["10.9.2.0/24>10.0.0.6"],
    verdicts: [expect.stringContaining("not inside --cluster-cidr"), "routed"],
  },
  {
    name: "a Node with routes and no pod CIDR is unrouted, and one with neither is left alone",
    nodes: [node([], ["10.0.0.5"]), node([], ["10.0.0.6"])],
    routes: [`${A}>10.0.0.5`],
    remove: [`${A}>10.0.0.5`],
    verdicts: ["unrouted"],
  },
  {
    name: "an unmanaged Node neither gets nor loses routes",
    nodes: [node([A, A6], ["10.0.0.5", "fd00:10::5"], unmanaged)],
    routes: [`${A}>10.0.0.200`, `${B}>10.0.0.5`],
  },
])("$name", ({ nodes, routes = [], add = [], remove = [], keep = [], verdicts = [] }) => {
  const plan = planRoutes(nodes, routes.map(parsed), CLUSTER);
  expect(plan.change).toEqual({ add: add.map(parsed), remove: remove.map(parsed), keep: keep.map(parsed) });
  const reached = plan.nodes.map(({ needs }) => verdictOn(needs, indexFailures([])));
  expect(reached.map((verdict) => verdict.problem?.message ?? verdict.kind)).toEqual(verdicts);
});

test("a failure is charged to its Node alone", () => {
  const plan = planRoutes([node([A], ["10.0.0.5"]), node([B], ["10.0.0.6"], { created: "2021" })], [], CLUSTER);
  const failures = [{ route: parsed(`${B}>10.0.0.6`), error: new Error("boom") }];
  expect(plan.nodes.map(({ needs }) => verdictOn(needs, indexFailures(failures)))).toEqual([
    { kind: "routed" },
    {
      kind: "unrouted",
      problem: { reason: "FailedToCreateRoute", message: `Cannot route ${B} to 10.0.0.6`, detail: "boom" },
    },
  ]);
});

test("the work on each route does not grow with the number of Nodes", () => {
  function readsPerRoute(count: number) {
    let reads = 0;
    const counted = (route) => new Proxy(route, { get: (target, key) => ++reads && target[key] });
    const cidrs = Array.from({ length: count }, (_, index) => `10.244.${index}.0/24`);
    const moved = cidrs.map((cidr, index) => node([cidr], [`10.0.1.${index}`]));
    const routes = cidrs.map((cidr, index) => counted(parsed(`${cidr}>10.0.0.${index}`)));
    expect(planRoutes(moved, routes, CLUSTER).change.add).toHaveLength(count);
    return reads / count;
  }
  expect(readsPerRoute(200)).toBe(readsPerRoute(20));
});
