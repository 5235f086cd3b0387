import type { LbaasAgentConfig } from "../../config/agent.ts";
import { literal } from "../nftables/syntax.ts";
import type { Forward, Guard, Model } from "./model.ts";
import type { Target } from "./policies.ts";
import { spell } from "./sources.ts";

export type Settings = Omit<LbaasAgentConfig["nftables"], "command" | "service">;
type Filter = NonNullable<Settings["filter"]>;

/**
 * Destinations are kept in named maps of about this size. Loading takes quadratic time both with an anonymous map for
 * each forward and with one map for all, which the kernel walks again for each rule.
 */
const MAP_SIZE = 256;
const MAP_TYPE = "typeof numgen inc mod 2 : ip daddr;";
/** Kernels before 5.9 cannot reject in the host's NAT chains, so closed ports have a table of their own. */
const CLOSED = "ip berth-closed";

/** The rules, to be loaded after the host has declared its chains. The same model always gives the same text. */
export function renderRules({ forwards, guards }: Model, settings: Settings): string {
  const closed = forwards.filter(({ destinations }) => destinations.length === 0);
  return text([
    `add table ${CLOSED}`,
    `delete table ${CLOSED}`,
    ...(closed.length > 0 ? closedTable(closed) : []),
    ...natTable(forwards, settings),
    ...(settings.filter ? filterTable(guards, settings.filter, settings) : []),
  ]);
}

/**
 * What must come before the rules on a host that does not flush its ruleset. `present` are the policy chains in the
 * kernel. Each chain is added first, so that the file also loads after a reboot, and all are emptied before any is
 * deleted, since a ch-k8s-lbaas agent's jump to each other.
 */
export function renderClearing({ forwards, guards }: Model, settings: Settings, present: readonly string[]): string {
  const { nat, filter } = settings;
  const lines = [
    `flush chain ip ${nat.table} ${nat.preroutingChain}`,
    `flush chain ip ${nat.table} ${nat.postroutingChain}`,
    // A map that falls out of use stays, and does nothing.
    ...layOut(forwards).maps.flatMap(({ name }) => [
      `add map ip ${nat.table} ${name} { ${MAP_TYPE} }`,
      `flush map ip ${nat.table} ${name}`,
    ]),
  ];
  if (!filter) return text(lines);
  const wanted = new Set(guards.map((_, index) => guardChain(settings, index)));
  const stale = present.filter((chain) => !wanted.has(chain)).sort();
  const command = (verb: string, chain: string) => `${verb} chain ${filter.family} ${filter.table} ${chain}`;
  return text([
    ...lines,
    command("flush", filter.forwardChain),
    ...[...wanted, ...stale].flatMap((chain) => [command("add", chain), command("flush", chain)]),
    ...stale.map((chain) => command("delete", chain)),
  ]);
}

/** Gives each open forward the expression that picks its destination. Those with the same destinations share slots. */
function layOut(forwards: readonly Forward[]) {
  const maps: { readonly name: string; readonly slots: string[] }[] = [];
  function place(destinations: readonly string[]): string {
    let map = maps.at(-1);
    if (!map || map.slots.length >= MAP_SIZE)
      maps.push((map = { name: `berth-destinations-${maps.length}`, slots: [] }));
    const offset = map.slots.length;
    for (const one of destinations) map.slots.push(`${map.slots.length} : ${literal.address(one)},`);
    return `numgen inc mod ${destinations.length} offset ${offset} map @${map.name}`;
  }
  const picks = new Map<string, string>();
  const open = forwards
    .filter(({ destinations }) => destinations.length > 0)
    .map((forward) => {
      const key = forward.destinations.join();
      const pick = picks.get(key) ?? place(forward.destinations);
      picks.set(key, pick);
      return { forward, pick };
    });
  return { maps, open };
}

function natTable(forwards: readonly Forward[], { nat, snat, fwmark }: Settings): string[] {
  const { set, test } = marking(fwmark);
  const { maps, open } = layOut(forwards);
  const rules = open.map(
    ({ forward, pick }) =>
      `${arriving(forward)} ${set("meta")} ${set("ct")} dnat to ${pick} : ${literal.port(forward.destinationPort)}`,
  );
  return block(`table ip ${nat.table}`, [
    ...maps.flatMap(({ name, slots }) => block(`map ${name}`, [MAP_TYPE, ...block("elements =", slots)])),
    ...block(`chain ${nat.preroutingChain}`, rules),
    ...block(`chain ${nat.postroutingChain}`, snat ? [`${test} masquerade`] : []),
  ]);
}

/**
 * The accept must stand in the host's own chain: no other table can overrule a chain that drops by default. No map
 * points to the policy chains, so that a ch-k8s-lbaas agent that takes over again can delete them.
 */
function filterTable(guards: readonly Guard[], filter: Filter, settings: Settings): string[] {
  const { test } = marking(settings.fwmark);
  const chains = guards.flatMap(({ denials }, index) =>
    block(
      `chain ${guardChain(settings, index)}`,
      denials.flatMap((denial) => spell(denial.sources).map((span) => `${toPort(denial)} ip saddr ${span} drop`)),
    ),
  );
  const jumps = guards.flatMap(({ destinations }, index) =>
    destinations.map((one) => `ip daddr ${literal.address(one)} ${test} jump ${guardChain(settings, index)}`),
  );
  return block(`table ${filter.family} ${filter.table}`, [
    ...chains,
    ...block(`chain ${filter.forwardChain}`, [
      `${test} ct state established,related accept`,
      ...jumps,
      `${test} accept`,
    ]),
  ]);
}

/** An address that keepalived holds arrives at `input`, and a routed one may arrive at `forward`. */
function closedTable(forwards: readonly Forward[]): string[] {
  const ports = forwards.map(
    ({ address, protocol, port }) =>
      `${literal.address(address)} . ${literal.protocol(protocol)} . ${literal.port(port)},`,
  );
  const match = "ct state new ip daddr . meta l4proto . th dport @ports";
  return block(`table ${CLOSED}`, [
    ...block("set ports", ["type ipv4_addr . inet_proto . inet_service;", ...block("elements =", ports)]),
    ...block("chain closed", ["meta l4proto tcp reject with tcp reset", "reject"]),
    ...["input", "forward"].flatMap((hook) =>
      block(`chain ${hook}`, [`type filter hook ${hook} priority -10;`, `${match} goto closed`]),
    ),
  ]);
}

/** Bits outside the mask are the host's: they are neither changed nor looked at. */
function marking({ bits, mask }: Settings["fwmark"]) {
  const hex = (value: number) => `0x${(value >>> 0).toString(16)}`;
  return {
    set: (of: "meta" | "ct") => `${of} mark set ${of} mark & ${hex(~mask)} | ${hex(bits & mask)}`,
    test: `ct status dnat ct mark & ${hex(mask)} == ${hex(bits & mask)}`,
  };
}

const guardChain = ({ policyPrefix }: Settings, index: number): string => `${policyPrefix}berth-policy-${index}`;
const toPort = ({ protocol, port }: Target): string => `${literal.protocol(protocol)} dport ${literal.port(port)}`;
const arriving = (forward: Forward): string => `ip daddr ${literal.address(forward.address)} ${toPort(forward)}`;
const block = (head: string, lines: readonly string[]) => [`${head} {`, ...lines.map((line) => `  ${line}`), "}"];
const text = (lines: readonly string[]): string => `${lines.join("\n")}\n`;
