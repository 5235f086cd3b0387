import ipaddr from "ipaddr.js";
import { expect, it } from "vitest";
import { fc } from "../../../test/support/seeded.ts";
import { serviceView } from "../../../test/support/views.ts";
import { pods } from "../../kube/backends.ts";
import { decode } from "../../kube/resources.ts";
import { selects } from "../../kube/selector.ts";
import { nodeSet } from "../../loadbalancer/model/nodes.ts";
import { podLayer } from "../../loadbalancer/model/pod.ts";
import { familyOf } from "../../net/address.ts";
import { subtract } from "./cidrs.ts";
import { compile, restrictsIngress, rulesFor } from "./policy.ts";

const policy = (spec): never => ({ metadata: { namespace: "shop", name: "p" }, spec }) as never;
const pod = decode(pods, {
  metadata: {},
  status: {},
  spec: {
    containers: [{ ports: [{ name: "http", protocol: "TCP", containerPort: 2 }] }],
    initContainers: [
      { ports: [{ name: "init", protocol: "TCP", containerPort: 3 }] },
      { restartPolicy: "Always", ports: [{ name: "side", protocol: "UDP", containerPort: 4 }] },
    ],
  },
});

/** What the gateways are told about one port of that pod, when all these policies select it. */
function allowed(specs, family, protocol, port) {
  const rules = specs.flatMap((spec) => rulesFor(compile(policy(spec)), pod));
  const address = family === "IPv4" ? "10.1.0.1" : "fd00::1";
  const front = { name: "p", protocol, port: 80 };
  const endpoints = [{ address, draining: false, ports: new Map([["p", port]]), rules }];
  const service = serviceView("shop/web", [], { ports: [front] });
  const reading = { kind: "known", endpoints, policyProblems: [] } as const;
  const { backends } = podLayer.route({ service, nodes: nodeSet([]), endpoints: reading }, family).target(front);
  if (backends.kind !== "endpoints") throw new Error("the Pod layer must list its backends");
  return backends.endpoints[0].allowed;
}

const expression = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });

it.each([
  [{}, true],
  [{ matchLabels: { app: "web", tier: "" } }, true],
  [{ matchLabels: { app: "web", absent: "" } }, false],
  [expression("app", "In", "db", "web"), true],
  [expression("absent", "In", ""), false],
  [expression("app", "NotIn", "web"), false],
  [expression("absent", "NotIn", "web"), true],
  [expression("tier", "Exists"), true],
  [expression("constructor", "Exists"), false],
  [expression("tier", "DoesNotExist"), false],
  [expression("constructor", "DoesNotExist"), true],
  [{ matchLabels: { app: "db" }, ...expression("tier", "Exists") }, false],
])("the selector %j matches app=web,tier=: %s", (selector, matches) => {
  expect(selects(selector, { app: "web", tier: "" })).toBe(matches);
});

it.each([
  [undefined, true],
  [["Ingress", "Egress"], true],
  [["Egress"], false],
])("a policy of the types %j restricts ingress: %s", (policyTypes, restricts) => {
  expect(restrictsIngress(policy({ policyTypes }))).toBe(restricts);
});

it.each([
  ["0.0.0.0/0", ["128.0.0.0/2"], ["0.0.0.0/1", "192.0.0.0/2"]],
  ["10.0.0.0/30", ["10.0.0.1/32"], ["10.0.0.0/32", "10.0.0.2/31"]],
  ["10.0.0.0/24", ["10.0.0.0/25", "10.0.0.128/25"], []],
  ["10.0.0.0/24", ["11.0.0.0/24", "::/0"], ["10.0.0.0/24"]],
  ["2001:db8::/32", ["2001:db8::/33"], ["2001:db8:8000::/33"]],
])("%s without %j is %j", (block, holes, rest) => {
  expect(subtract(block, holes)).toEqual(rest);
});

it.each([
  ["no rule", [], []],
  ["an empty rule", [{}], undefined],
  ["only pods and namespaces", [{ from: [{ podSelector: {} }, { namespaceSelector: {} }] }], []],
  ["only the other family", [{ from: [{ ipBlock: { cidr: "::/0" } }] }], []],
  ["host bits", [{ from: [{ ipBlock: { cidr: "10.0.0.9/8" } }] }], ["10.0.0.0/8"]],
  ["an endPort equal to its port", [{ ports: [{ port: 2, endPort: 2 }] }], undefined],
  ["a name that the pod lacks", [{ ports: [{ port: "absent" }] }], []],
])("a policy with %s admits %j", (_what, ingress, expected) => {
  expect(allowed([{ ingress }], "IPv4", "TCP", 2)).toEqual(expected);
});

it.each([{ cidr: "010.0.0.0/8" }, { cidr: "10.0.0.0/8", except: ["010.0.0.0/16"] }])(
  "the ambiguous block %j admits nobody and is reported, and its neighbours stand",
  (ipBlock) => {
    const spec = { ingress: [{ from: [{ ipBlock }, { ipBlock: { cidr: "192.0.2.0/24" } }] }] };
    expect(allowed([spec], "IPv4", "TCP", 2)).toEqual(["192.0.2.0/24"]);
    expect(compile(policy(spec)).problems).toEqual([expect.stringMatching(/shop\/p.*"010\./)]);
  },
);

// Sixteen addresses of each family and five ports, so that blocks, exceptions and ranges often meet.
const HOSTS = Array.from({ length: 16 }, (_, host) => [`10.0.0.${host}`, `fd00::${host.toString(16)}`]).flat();
const maybe = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined });
const few = <T>(value: fc.Arbitrary<T>) => fc.array(value, { maxLength: 3 });
const protocols = fc.constantFrom("TCP", "UDP", "SCTP");
const numbers = fc.integer({ min: 1, max: 5 });
const cidrs = fc
  .tuple(fc.constantFrom(...HOSTS), fc.constantFrom(0, 1, 2, 3, 4, 128))
  .map(([host, free]) => `${host}/${Math.max(0, (familyOf(host) === "IPv4" ? 32 : 128) - free)}`);
const peers = fc.oneof(
  { weight: 4, arbitrary: fc.record({ ipBlock: fc.record({ cidr: cidrs, except: maybe(few(cidrs)) }) }) },
  fc.constant({ podSelector: {} }),
);
const ports = fc.oneof(
  fc.record({ protocol: maybe(protocols), port: maybe(fc.constantFrom("http", "init", "side")) }),
  fc.record({ protocol: maybe(protocols), port: numbers, endPort: maybe(numbers) }),
);
const specs = fc.record({ ingress: maybe(few(fc.record({ from: maybe(few(peers)), ports: maybe(few(ports)) }))) });

const within = (client, cidr) =>
  familyOf(client) === familyOf(cidr) && ipaddr.parse(client).match(ipaddr.parseCIDR(cidr));

/** Kubernetes' rules, read off the policies for one packet. */
function admits(policies, client, protocol, port) {
  const named = { "TCP http": 2, "UDP side": 4 };
  const fromMatches = ({ ipBlock }) =>
    ipBlock !== undefined && within(client, ipBlock.cidr) && !ipBlock.except?.some((hole) => within(client, hole));
  const portMatches = (one) => {
    if ((one.protocol ?? "TCP") !== protocol) return false;
    if (typeof one.port === "string") return named[`${protocol} ${one.port}`] === port;
    return one.port === undefined || (one.port <= port && port <= (one.endPort ?? one.port));
  };
  return policies
    .flatMap(({ ingress = [] }) => ingress)
    .some(
      ({ from, ports }) => (!from?.length || from.some(fromMatches)) && (!ports?.length || ports.some(portMatches)),
    );
}

it("the compiled ranges admit exactly the clients that the policies do, and never mix families", () => {
  const agrees = (policies, protocol, port) => {
    for (const family of ["IPv4", "IPv6"]) {
      const ranges = allowed(policies, family, protocol, port);
      const clients = [...HOSTS, "203.0.113.1", "2001:db8::1"].filter((client) => familyOf(client) === family);
      expect(ranges?.filter((range) => familyOf(range) !== family) ?? []).toEqual([]);
      expect(clients.filter((client) => ranges?.some((range) => within(client, range)) ?? true)).toEqual(
        clients.filter((client) => admits(policies, client, protocol, port)),
      );
    }
  };
  fc.assert(fc.property(fc.array(specs, { minLength: 1, maxLength: 2 }), protocols, numbers, agrees), { numRuns: 500 });
});
