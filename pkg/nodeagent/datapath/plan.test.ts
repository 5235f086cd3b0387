import { expect, test } from "vitest";
import type { Link } from "../links/network.ts";
import { lineOf } from "./ip.ts";
import { isDrift, type Observed, planDatapath, type PodNetwork } from "./plan.ts";

const link = (index: number, name: string, cidrs: string[], leased = false): Link => ({
  index,
  name,
  mac: undefined,
  stacked: false,
  parent: undefined,
  master: undefined,
  mtu: 1500,
  up: true,
  addresses: cidrs.map((cidr) => ({ cidr, leased })),
});
const network: PodNetwork = {
  link: "pool",
  hostIP: "10.40.0.9",
  subnet: "10.40.0.0/24",
  gateway: "10.40.0.1",
  leased: ["10.40.0.23"],
};
const bare = link(3, "pool", []);
const addressed = link(3, "pool", ["10.40.0.9/24"]);

const hostWith = (nic: Link, primary = "10.0.0.5/24"): Observed => ({
  links: [link(2, "primary", [primary]), nic],
  uplinks: ["primary"],
  routes: [],
  rules: [],
  proxies: [],
});

/** The host once the steps for `network` have been taken. */
function served(nic = addressed): Observed {
  const steps = planDatapath({ network, link: bare }, hostWith(bare));
  return {
    ...hostWith(nic),
    routes: steps.flatMap((step) => (step.kind === "route" ? step.route : [])),
    rules: steps.flatMap((step) => (step.kind === "rule" ? step.rule : [])),
    proxies: steps.flatMap((step) => (step.kind === "proxy" ? step.proxy : [])),
  };
}

test("a host that is served needs no step", () => {
  expect(planDatapath({ network, link: addressed }, served())).toEqual([]);
});

test("a lease that has ended loses its rule and its proxy entry, and nothing else changes", () => {
  expect(planDatapath({ network: { ...network, leased: [] }, link: addressed }, served()).map(lineOf)).toEqual([
    "neighbour delete proxy 10.40.0.23 dev pool protocol 153",
    "rule delete priority 29999 from 10.40.0.23/32 table 15210003 protocol 153",
  ]);
});

test("in the primary NIC's own subnet, only the pool's addresses are sent out of the pool's NIC", () => {
  const steps = planDatapath({ network, link: bare }, hostWith(bare, "10.40.0.5/24"));
  const diverted = steps.flatMap((step) => (step.kind === "rule" && step.rule.table !== 254 ? [step.rule.from] : []));
  expect(diverted).toEqual(["10.40.0.9/32", "10.40.0.23/32"]);
});

test("an address is never on the link without the rule that records it", () => {
  const steps = planDatapath({ network: { ...network, hostIP: "10.40.0.8" }, link: addressed }, served());
  expect(steps.map(lineOf).filter((line) => /^address|29998/.test(line))).toEqual([
    "address delete 10.40.0.9/24 dev pool",
    "rule delete priority 29998 from 10.40.0.9/32 table 15210003 protocol 153",
    "rule add priority 29998 from 10.40.0.8/32 table 15210003 protocol 153",
    "address add 10.40.0.8/24 dev pool noprefixroute",
  ]);
});

test.each([
  ["another address", link(3, "pool", ["10.40.0.77/24"])],
  ["one that DHCP has taken over", link(3, "pool", ["10.40.0.9/24"], true)],
  ["the same address on another link", link(4, "pool", ["10.40.0.9/24"])],
])("a release leaves %s alone", (_what, nic) => {
  expect(new Set(planDatapath(undefined, served(nic)).map(({ kind }) => kind))).toEqual(
    new Set(["proxy", "rule", "route"]),
  );
});

test.each([
  ["Deleted 29997:\tfrom all fwmark 0x80/0x80 lookup 254 proto 153", true],
  ["Deleted 29999:\tfrom 10.40.0.23 lookup 15210003 proto 153", false],
  ["29999:\tfrom 10.40.0.23 lookup 15210003 proto 153", false],
])("%j calls for a pass: %s", (line, expected) => {
  expect(isDrift(line)).toBe(expected);
});
