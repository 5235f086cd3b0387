import type { Session, Verdict } from "../session.ts";
import { previewControllers } from "./previews.ts";
import { compilePlan } from "./report.ts";
import { showPlan } from "./show.ts";

export async function plan(session: Session): Promise<Verdict> {
  const { given } = session;
  for (const warning of (await session.settings()).warnings) given.terminal.remark(`warning: ${warning}`);
  const report = compilePlan(await previewControllers(session), await session.cluster(), given.namespace);
  session.report(report, (terminal, wide) => showPlan(report, terminal, wide));

  const failed = report.controllers.filter(({ state }) => state === "failed");
  if (failed.length > 0) {
    const names = failed.map(({ name }) => name).join(", ");
    throw new Error(`cannot plan for ${names}: ${[...new Set(failed.map(({ reason }) => reason))].join("; ")}`);
  }
  return report.complete && report.summary.delete + report.summary.warnings === 0 ? "fine" : "findings";
}
