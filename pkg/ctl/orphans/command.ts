import { apiVersion } from "../../apis/resources.ts";
import { ConfigError } from "../../config/error.ts";
import type { Result } from "../../providers/openstack/orphans/disposal.ts";
import type { Orphan } from "../../providers/openstack/orphans/judge.ts";
import type { Session, Verdict } from "../session.ts";
import { itemOf, showList, titleOf } from "./list.ts";
import { isDeletable, Survey } from "./survey.ts";

export interface Wishes {
  readonly minAgeMs: number;
  readonly deletes: boolean;
  readonly yes: boolean;
}

export async function orphans(session: Session, { minAgeMs, deletes, yes }: Wishes): Promise<Verdict> {
  const { terminal, namespace, output, signal } = session.given;
  if (yes && !deletes) throw new ConfigError(["--yes only answers --delete; add that, or leave it out"]);
  if (deletes && !yes && !terminal.isInteractive) {
    throw new ConfigError(["--delete asks for a confirmation, and there is no terminal; add --yes to go without"]);
  }
  const settings = await session.settings();
  const [cluster, cloud] = [await session.cluster(), await session.openstack()];
  const survey = cloud && new Survey(session, cloud, { minAgeMs, namespace });
  const { orphans: found = [], warnings = [] } = (await survey?.look(signal)) ?? {};
  for (const warning of [...settings.warnings, ...warnings]) terminal.remark(`warning: ${warning}`);
  if (!survey) terminal.remark("note: only the openstack provider marks resources, so no cloud was asked");
  else if (namespace !== undefined) terminal.remark("note: -n leaves out the gateways' and the Nodes' resources");

  if (output === "table" || output === "wide") showList(terminal, found, output === "wide");
  const results = survey && deletes ? await deleteAll(session, survey, found.filter(isDeletable), yes) : undefined;

  const items = found.map((orphan) => itemOf(orphan, results?.get(orphan.resource.id)));
  session.report({ apiVersion, kind: "OrphanList", cluster, items }, () => {});
  return items.every(({ result }) => result?.outcome === "Deleted") ? "fine" : "findings";
}

/** Gives the results by ID. Each is said at once, so that an interrupted run has still told what it did. */
async function deleteAll(session: Session, survey: Survey, doomed: readonly Orphan[], yes: boolean) {
  const { terminal, signal } = session.given;
  const results = new Map<string, Result>();
  const report = (orphan: Orphan, result: Result): void => {
    results.set(orphan.resource.id, result);
    terminal.remark(`${result.outcome} ${titleOf(orphan)}${"reason" in result ? `: ${result.reason}` : ""}`);
    terminal.progress(`Deleting: ${results.size} of ${doomed.length} done`);
  };
  if (doomed.length > 0 && (yes || (await confirm(session, doomed)))) await survey.delete(doomed, report, signal);
  else terminal.remark("Nothing was deleted.");
  return results;
}

/** The question is on standard error with its own list, since the answer on standard output may go to a file. */
async function confirm(session: Session, doomed: readonly Orphan[]): Promise<boolean> {
  const { terminal, signal } = session.given;
  const [{ id }, { server }] = [await session.cluster(), await session.connection()];
  terminal.remark("");
  terminal.remark(`Nothing in the cluster at ${server.origin} (ID ${id}) uses these. They cannot be brought back:`);
  for (const orphan of doomed) terminal.remark(`  ${titleOf(orphan)}, for ${orphan.purpose}`);
  const phrase = `delete ${doomed.length}`;
  return (await terminal.ask(`Type "${phrase}" to go on: `, signal)) === phrase;
}
