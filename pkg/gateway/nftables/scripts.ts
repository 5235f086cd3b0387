import type { Table } from "../../wire/table.ts";
import type { Change } from "../dataplane.ts";
import { Contents } from "./contents.ts";
import { DIALECTS, type Dialect, literal, MARK } from "./syntax.ts";

/** Replaces the table in one transaction. Adding it first lets the deletion succeed when there is none. */
export function replaceScript(name: string, { nodes, services }: Table): string {
  const table = literal.table(name);
  const contents = new Contents([...services.values()].flat(), nodes);
  const filling = commands(table, new Contents([], undefined), contents);
  return `add table ${table}\ndelete table ${table}\n${skeleton(table)}${filling}`;
}

/** Touches only what differs. Empty when the rules stay the same. */
export function updateScript(name: string, present: Table, change: Change): string {
  const replaced = [...change.services.keys()].flatMap((key) => present.services.get(key) ?? []);
  const before = new Contents(replaced, change.nodes && present.nodes);
  return commands(literal.table(name), before, new Contents([...change.services.values()].flat(), change.nodes));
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

function skeleton(table: string): string {
  const each = (part: (dialect: Dialect) => string): string => Object.values(DIALECTS).map(part).join("");
  return `table ${table} {${each(declarations)}
  chain empty {
    meta l4proto tcp reject with tcp reset
    reject
  }
  chain prerouting {
    type nat hook prerouting priority -100;${each(dispatch)}
  }
  chain postrouting {
    type nat hook postrouting priority 100;
    ct status dnat ct mark & ${MARK} != 0 masquerade
  }
}
`;
}

function declarations({ n, ip, type }: Dialect): string {
  const frontend = `${type} . inet_proto . inet_service`;
  const lookup = `${ip} daddr . meta l4proto . th dport`;
  return `
  map service${n} { type ${frontend} : verdict; counter; }
  map backend${n} { type ${frontend} . mark : ${type} . inet_service; }
  map nodeport${n} { type ${frontend} : inet_service; }
  map node${n} { type mark : ${type}; }
  set restricted${n} { type ${frontend}; }
  set allowed${n} { type ${frontend} . ${type}; flags interval; }
  chain to_backend${n} {
    meta l4proto { tcp, udp, sctp } dnat ${ip} to ${lookup} . ct mark map @backend${n}
    drop
  }
  chain to_node${n} {
    meta l4proto { tcp, udp, sctp } dnat ${ip} to ct mark map @node${n} : ${lookup} map @nodeport${n}
    drop
  }`;
}

/** `ct protocol` stands in for `meta l4proto`, which nft 1.0.6 cannot look up in a set of intervals. */
function dispatch({ n, ip }: Dialect): string {
  const lookup = `${ip} daddr . meta l4proto . th dport`;
  return `
    ${lookup} @restricted${n} ${ip} daddr . ct protocol . th dport . ${ip} saddr != @allowed${n} drop
    ${lookup} vmap @service${n}`;
}
