import ipaddr from "ipaddr.js";
import { expect, test } from "vitest";
import { fc } from "../../../../test/support/seeded.ts";
import { frontend, tableEdits } from "../../../../test/support/agent-fixtures.ts";
import { forwardNames, invalidFields, reachable, unloadable } from "../../../../test/support/lbaas-model.ts";
import type { Endpoint, Frontend } from "../../../wire/table.ts";
import { WantedTable } from "../wanted-table.ts";
import { translate } from "./translate.ts";

const [OFFICE, STRANGER] = ["198.51.100.7", "203.0.113.7"];
const office = ["198.51.100.0/24"];
const pods = (...endpoints: Endpoint[]) => ({ backends: { kind: "endpoints", endpoints } as const });
const pod = (host: number, rest = {}) => ({ address: `10.2.0.${host}`, port: 8080, ...rest });

/** The translation as an old agent gets it, which must have nothing to object to. */
function sent(services: Record<string, readonly Frontend[]>, nodes: readonly string[] = ["10.0.0.1", "fd00::1"]) {
  const translation = translate({ nodes, services: new Map(Object.entries(services)) });
  const config = JSON.parse(JSON.stringify(translation.config));
  expect([...invalidFields(config), ...unloadable(config)]).toEqual([]);
  return {
    config,
    reach: (client: string, port: number, protocol?: string) => reachable(config, client, "10.100.0.1", port, protocol),
    refusal: (key: string) => translation.shortfalls.get(key)?.refusal,
    warnings: (key: string) => translation.shortfalls.get(key)?.warnings ?? [],
  };
}

test("no Nodes are an empty list of destinations", () => {
  expect(sent({ "a/web": [frontend(80)] }, []).config.ingress).toEqual([
    {
      address: "10.100.0.1",
      ports: [{ protocol: "TCP", "inbound-port": 80, "destination-addresses": [], "destination-port": 30_080 }],
    },
  ]);
});

test.for([
  ["SCTP", { protocol: "SCTP" }, "UnsupportedProtocol"],
  ["IPv6", { address: "fd64::1" }, "UnsupportedIPFamily"],
] as const)("%s is left out with a warning, and a Service with nothing else is refused", ([name, odd, reason]) => {
  const { config, warnings, refusal } = sent({
    "a/mixed": [frontend(80), frontend(81, odd)],
    "a/only": [frontend(82, odd)],
  });
  expect(forwardNames(config)).toEqual(["TCP 10.100.0.1:80"]);
  expect([warnings("a/mixed")[0].reason, refusal("a/mixed")]).toEqual([reason, undefined]);
  expect(refusal("a/only")).toContain(name);
});

test("of pods whose ports differ, those on the commonest get the traffic, and a warning names the rest", () => {
  const { reach, warnings } = sent({ "a/web": [frontend(80, pods(pod(1, { port: 80 }), pod(2), pod(3)))] });
  expect(reach(OFFICE, 80)).toEqual(["10.2.0.2:8080", "10.2.0.3:8080"]);
  expect(warnings("a/web")).toEqual([{ reason: "BackendsLeftOut", message: expect.stringContaining("listen on 80 ") }]);
});

test("source ranges close a node port to others, and leave the Node's other ports open", () => {
  const { reach, warnings } = sent({
    "a/closed": [frontend(80, { sourceRanges: office })],
    "a/open": [frontend(81, { backends: { kind: "nodes", port: 30_081 } }), frontend(80, { protocol: "UDP" })],
  });
  expect([reach(OFFICE, 80), reach(STRANGER, 80)]).toEqual([["10.0.0.1:30080"], []]);
  expect([reach(STRANGER, 81), reach(STRANGER, 80, "UDP")]).toEqual([["10.0.0.1:30081"], ["10.0.0.1:30080"]]);
  expect(warnings("a/closed")[0].message).toContain("filter-table-name");
});

test.for([[[]], [["fd00::/8"]]])("the ranges %j admit no IPv4 client", ([ranges]) => {
  const { reach } = sent({
    "a/ranges": [frontend(80, { sourceRanges: ranges })],
    "a/policy": [frontend(81, pods(pod(1, { allowed: ranges })))],
  });
  expect([reach(OFFICE, 80), reach(OFFICE, 81)]).toEqual([[], []]);
});

test("ranges that admit everyone make no policy and no warning", () => {
  const { config, warnings } = sent({ "a/web": [frontend(80, { sourceRanges: ["10.0.0.0/8", "0.0.0.0/0"] })] });
  expect([config["network-policies"], warnings("a/web")]).toEqual([[], []]);
});

test("a Service is refused whose source ranges another Service's open forward would undo", () => {
  const { reach, refusal } = sent({
    "a/closed": [frontend(80, { ...pods(pod(1)), sourceRanges: office })],
    "a/open": [frontend(81, pods(pod(1)))],
  });
  expect([reach(OFFICE, 80), reach(STRANGER, 81)]).toEqual([[], ["10.2.0.1:8080"]]);
  expect([refusal("a/closed"), refusal("a/open")]).toEqual([expect.stringContaining("a/open"), undefined]);
});

test("pods of two namespaces keep their own policies, and pods that are alike share one", () => {
  const { config, reach } = sent({
    "one/web": [frontend(80, pods(pod(1, { allowed: office }), pod(2, { allowed: office })))],
    "two/web": [frontend(81, pods(pod(3, { allowed: ["203.0.113.0/24"] })))],
  });
  expect([reach(STRANGER, 80), reach(STRANGER, 81), reach(OFFICE, 81)]).toEqual([[], ["10.2.0.3:8080"], []]);
  expect(config["network-policies"]).toHaveLength(2);
});

test("a single open port between closed ones has no end-port", () => {
  const closed = [1, 3, 4, 65_535].map((port) => frontend(port, pods(pod(1, { port, allowed: [] }))));
  expect(sent({ "a/web": closed }).config["network-policies"][0]["allowed-ingresses"][0]["port-filters"]).toEqual([
    { protocol: "TCP", port: 2 },
    { protocol: "TCP", port: 5, "end-port": 65_534 },
    { protocol: "UDP", port: 1, "end-port": 65_535 },
  ]);
});

test("any table gives what an old agent takes, the same in any order, and admits no client that the table does not", () => {
  const holds = (ranges: readonly string[] | undefined, client: string) =>
    ranges?.some((range) => !range.includes(":") && ipaddr.parse(client).match(ipaddr.parseCIDR(range))) ?? true;
  const property = fc.property(tableEdits, (edits) => {
    const table = new WantedTable();
    for (const { key, frontends, nodes } of edits) {
      table.setService(key, frontends);
      if (nodes) table.setNodes(nodes);
    }
    const { config, reach } = sent(Object.fromEntries(table.services), table.nodes);
    expect(sent(Object.fromEntries([...table.services].reverse()), table.nodes.toReversed()).config).toEqual(config);
    const served = [...table.services.values()].flat().filter(({ address }) => address === "10.100.0.1");
    for (const { port, protocol, sourceRanges, backends } of served) {
      for (const client of ["10.1.0.7", "10.1.1.1", "10.9.0.1", STRANGER]) {
        for (const backend of reach(client, port, protocol)) {
          const endpoints = backends.kind === "endpoints" ? backends.endpoints : [];
          const { allowed } = endpoints.find((one) => `${one.address}:${one.port}` === backend) ?? {};
          expect([holds(sourceRanges, client), holds(allowed, client)]).toEqual([true, true]);
        }
      }
    }
  });
  fc.assert(property, { numRuns: 200 });
});
