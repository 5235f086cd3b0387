import type { Change, Forecast } from "../../cloudprovider/forecast.ts";
import type { Terminal, Text } from "../terminal.ts";
import { isIncomplete, isUnchanged, type Plan, type Summary, titleOf } from "./report.ts";

/** A deletion stands out without colour too. */
const MARKS: Readonly<Record<Change["action"], Text>> = {
  adopt: { text: "= adopt ", tone: "good" },
  create: { text: "+ create", tone: "good" },
  change: { text: "~ change", tone: "warn" },
  delete: { text: "- DELETE", tone: "bad" },
};

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

const nameOf = ({ kind, name }: Change): string => (name ? `${kind} ${name}` : kind);

export function showPlan(plan: Plan, terminal: Terminal, wide: boolean): void {
  terminal.line(`Cluster ${plan.cluster.name}, with the ID ${plan.cluster.id}`);
  const planned = plan.controllers.filter(({ state }) => state === "planned").map(({ name }) => name);
  terminal.line(`Controllers: ${planned.join(", ") || "none"}`);
  for (const { name, state, reason } of plan.controllers) {
    if (state === "skipped") terminal.line({ text: `Skipped ${name}: ${reason}`, tone: "faint" });
  }
  for (const object of plan.objects) if (!isUnchanged(object)) showObject(object, terminal);
  if (wide) showList(terminal, "Unchanged:", plan.objects.filter(isUnchanged).map(titleOf));

  const deletions = plan.objects.flatMap((object) =>
    object.changes
      .filter(({ action }) => action === "delete")
      .map((change) => ({ what: nameOf(change), owner: object.subject && titleOf(object) }))
      .map(({ what, owner = what }) => (owner === what ? what : `${what}, of ${owner}`)),
  );
  showList(terminal, { text: "berth would DELETE:", tone: "bad" }, deletions);
  const silent = plan.controllers.filter(({ state }) => state === "failed" || state === "unplanned");
  showList(
    terminal,
    { text: "This plan is INCOMPLETE. It lacks what these controllers would do:", tone: "bad" },
    silent.map(({ name, reason }) => `${name}: ${reason}`),
  );
  showList(
    terminal,
    { text: "This plan is INCOMPLETE. berth may do more for these, as their warnings say:", tone: "bad" },
    plan.objects.filter(isIncomplete).map(titleOf),
  );

  terminal.line();
  if (plan.elsewhere) terminal.line(`Outside the namespace, and not shown: ${spell(plan.elsewhere)}`);
  terminal.line({ text: `${plan.complete ? "Plan" : "Incomplete plan"}: ${spell(plan.summary)}`, tone: "strong" });
}

function showObject(object: Forecast, terminal: Terminal): void {
  terminal.line();
  terminal.line({ text: titleOf(object), tone: "strong" });
  for (const change of object.changes) {
    terminal.line("  ", MARKS[change.action], ` ${nameOf(change)}`, change.detail && `: ${change.detail}`);
  }
  for (const warning of object.warnings) terminal.line("  ", { text: "! warning", tone: "warn" }, ` ${warning}`);
}

function showList(terminal: Terminal, heading: Text, items: readonly string[]): void {
  if (items.length === 0) return;
  terminal.line();
  terminal.line(heading);
  for (const item of items) terminal.line(`  ${item}`);
}

function spell({ warnings, unchanged, ...actions }: Summary): string {
  const changes = Object.entries(actions).map(([action, count]) => `${count} to ${action}`);
  return `${changes.join(", ")}; ${counted(warnings, "warning")}; ${counted(unchanged, "object")} unchanged.`;
}
