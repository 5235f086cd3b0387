import type { Table } from "../../wire/table.ts";
import type { AddressChange } from "../address-use.ts";
import { type Change, replacedBy } from "../dataplane.ts";
import { admissionRules } from "./admission.ts";
import { Contents } from "./contents.ts";
import { DIALECTS, type Dialect, literal, MARK } from "./syntax.ts";

/** Replaces the table in one transaction. Adding it first lets the deletion succeed when there is none. */
export function replaceScript(name: string, { nodes, services }: Table, masquerade: boolean): string {
  const table = literal.table(name);
  const frontends = [...services.values()].flat();
  const contents = new Contents(frontends, nodes, new Set(frontends.map(({ address }) => address)));
  const filling = commands(table, new Contents([], undefined, []), contents);
  return `add table ${table}\ndelete table ${table}\n${skeleton(table, masquerade)}${filling}`;
}

/** Touches only what differs. Empty when the rules stay the same. */
export function updateScript(name: string, present: Table, change: Change, addresses: AddressChange): string {
  const before = new Contents(replacedBy(change, present), change.nodes && present.nodes, addresses.removed);
  const after = new Contents([...change.services.values()].flat(), change.nodes, addresses.added);
  return commands(literal.table(name), before, after);
}

/** Changes nothing, and fails if the table has gone. Listing would cost as much as the table is large. */
export function probeScript(name: string): string {
  return `add chain ${literal.table(name)} empty\n`;
}

/** A chain that falls out of use stays until the next replacement. There are at most four for each backend count. */
function commands(table: string, before: Contents, after: Contents): string {
  const lines: string[] = [];
  for (const [chain, rule] of after.chains) {
    if (before.chains.get(chain) === rule) continue;
    lines.push(`add chain ${table} ${chain}`, `flush chain ${table} ${chain}`, `add rule ${table} ${chain} ${rule}`);
  }
  // A key cannot be given another value, so it is deleted and added.
  for (const [set, elements] of surplus(before, after)) {
    lines.push(`delete element ${table} ${set} { ${elements.map(([key]) => key).join(",\n  ")} }`);
  }
  for (const [set, elements] of surplus(after, before)) {
    const written = elements.map(([key, value]) => (value === undefined ? key : `${key} : ${value}`));
    lines.push(`add element ${table} ${set} { ${written.join(",\n  ")} }`);
  }
  return lines.map((line) => `${line}\n`).join("");
}

/** For each set, the elements of `one` that `other` lacks or gives another value. */
function* surplus(one: Contents, other: Contents) {
  for (const [set, elements] of one.elements) {
    const theirs = other.elements.get(set);
    const own = [...elements].filter(([key, value]) => !theirs?.has(key) || theirs.get(key) !== value);
    if (own.length > 0) yield [set, own] as const;
  }
}

function skeleton(table: string, masquerade: boolean): string {
  const each = (part: (dialect: Dialect) => string): string => Object.values(DIALECTS).map(part).join("");
  return `table ${table} {
  chain empty {
    meta l4proto tcp reject with tcp reset
    reject
  }${each(declarations)}
  chain prerouting {
    type nat hook prerouting priority -100;${each(entry)}
  }
  chain postrouting {
    type nat hook postrouting priority 100;
    ${masquerade ? `ct status dnat ct mark & ${MARK} != 0 masquerade` : ""}
  }
}
`;
}

/** A NAT chain sees only the first packet of a connection, so replies pass. */
function entry({ n, family }: Dialect): string {
  return `
    meta nfproto ${family.toLowerCase()} goto serve${n}`;
}

/**
 * The chains in the `service` map only pick a slot and return, since a commit validates all that each element leads to.
 * Counters have a set of their own, because an element of that map is replaced when the number of backends changes.
 *
 * Each look-up costs every new connection about 1%, so a served one skips those that it can: TCP is compared and not
 * looked up, and only what no frontend took is asked whether its address is ours. ICMP is left to the host.
 */
function declarations(dialect: Dialect): string {
  const { n, ip, type } = dialect;
  const port = { type: `${type} . inet_proto . inet_service`, lookup: `${ip} daddr . meta l4proto . th dport` };
  const backend = { type: `${port.type} . mark`, lookup: `${port.lookup} . ct mark` };
  const translate = (protocols: string): string => `
    meta l4proto ${protocols} dnat ${ip} to ${backend.lookup} map @backend${n}
    meta l4proto ${protocols} dnat ${ip} to ct mark map @node${n} : ${port.lookup} map @nodeport${n}`;
  return `
  set address${n} { type ${type}; }
  set counted${n} { type ${port.type}; counter; }
  map service${n} { type ${port.type} : verdict; }
  map backend${n} { type ${backend.type} : ${type} . inet_service; }
  map nodeport${n} { type ${port.type} : inet_service; }
  map node${n} { type mark : ${type}; }${admissionRules("port", dialect, port)}${admissionRules("backend", dialect, backend)}
  chain serve${n} {
    ${port.lookup} @restricted_port${n} jump admit_port${n}
    ${port.lookup} vmap @service${n}
    ${backend.lookup} @restricted_backend${n} jump admit_backend${n}
    ${port.lookup} @counted${n}${translate("tcp")}${translate("{ udp, sctp }")}
    ${ip} daddr @address${n} meta l4proto { tcp, udp, sctp } goto empty
  }`;
}
