import { commandsFor } from "../../providers/openstack/orphans/by-hand.ts";
import type { Result } from "../../providers/openstack/orphans/disposal.ts";
import type { Orphan } from "../../providers/openstack/orphans/judge.ts";
import { age } from "../age.ts";
import type { Terminal, Text } from "../terminal.ts";

/** An entry of an `OrphanList`. */
export function itemOf(orphan: Orphan, result?: Result) {
  const { kind, resource, address, ageMs, maker, purpose, proven, ruling } = orphan;
  return {
    kind,
    id: resource.id,
    name: ("name" in resource && resource.name) || undefined,
    address,
    ageSeconds: ageMs === undefined ? undefined : Math.floor(ageMs / 1000),
    mark: maker,
    purpose,
    proven,
    ...ruling,
    commands: ruling.action === "ByHand" ? commandsFor(orphan) : undefined,
    result,
  };
}

const ACTIONS = {
  Delete: { text: "--delete", tone: "good" },
  ByHand: { text: "by hand", tone: "warn" },
  Leave: { text: "leave", tone: "faint" },
} as const;

export const titleOf = ({ kind, resource, address }: Orphan): string =>
  `${kind} ${resource.id}${address ? ` (${address})` : ""}`;

export function showList(terminal: Terminal, orphans: readonly Orphan[], wide: boolean): void {
  if (orphans.length === 0) return terminal.line("No orphans.");
  const items = orphans.map((orphan) => itemOf(orphan));
  const headings = ["KIND", "ID", "ADDRESS", "AGE", "MARK", "WAS FOR", "OURS", "ACTION", ...(wide ? ["NAME"] : [])];
  const rows = items.map((item): Text[] => [
    item.kind,
    item.id,
    item.address || "<none>",
    item.ageSeconds === undefined ? "<unknown>" : age(item.ageSeconds),
    item.mark,
    item.purpose,
    item.proven ? "proven" : "perhaps",
    ACTIONS[item.action],
    ...(wide ? [item.name ?? "<none>"] : []),
  ]);
  terminal.table([headings, ...rows]);

  const notes = new Map<string, string[]>();
  for (const orphan of orphans) {
    const { ruling } = orphan;
    if (ruling.action === "Delete") continue;
    const [heading, lines] =
      ruling.action === "ByHand"
        ? [`By hand, and only if you are sure: ${ruling.reason}.`, commandsFor(orphan)]
        : [`Left alone: ${ruling.reason}.`, [titleOf(orphan)]];
    notes.set(heading, [...(notes.get(heading) ?? []), ...lines]);
  }
  for (const [heading, lines] of notes) {
    terminal.line();
    terminal.line({ text: heading, tone: "strong" });
    for (const line of lines) terminal.line(`  ${line}`);
  }
}
