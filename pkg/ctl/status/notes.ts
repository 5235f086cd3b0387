import type { Condition, KubeObject } from "../../kube/objects.ts";
import type { Finding, Note } from "./answer.ts";

/** Releasing an Octavia load balancer or a port takes a few minutes at worst. */
const STUCK_AFTER_MS = 10 * 60_000;

/** The rows of one section, and what is wrong with them. */
export interface Section<Row> {
  readonly rows: readonly Row[];
  readonly findings: readonly Finding[];
}

export const joined = <Row>(parts: readonly Section<Row>[]): Section<Row> => ({
  rows: parts.flatMap(({ rows }) => rows),
  findings: parts.flatMap(({ findings }) => findings),
});

export const about = (kind: string, name: string, notes: readonly Note[]): Finding[] =>
  notes.map(({ level, ...rest }) => ({ level, kind, name, ...rest }));

const noting =
  (level: Note["level"]) =>
  (reason: string, message: string, since?: string): Note => ({ level, reason, message, since });

export const [problem, waiting, unknown] = [noting("problem"), noting("waiting"), noting("unknown")];

export const fromCondition = (level: Note["level"], { type, reason, message, lastTransitionTime }: Condition): Note =>
  noting(level)(reason ?? type, message ?? type, lastTransitionTime);

export const conditionOf = (
  { status }: { readonly status?: { readonly conditions?: readonly Condition[] | undefined } | undefined },
  type: string,
): Condition | undefined => status?.conditions?.find((condition) => condition.type === type);

/** For an object that has been deleted and is still there. */
export function deletionNotes({ metadata: { deletionTimestamp: since, finalizers = [] } }: KubeObject, now: number) {
  if (since === undefined || finalizers.length === 0) return [];
  const message = `it has been deleted, and is held by ${finalizers.join(", ")}`;
  const isStuck = now - Date.parse(since) >= STUCK_AFTER_MS;
  return [isStuck ? problem("StuckFinalizer", message, since) : waiting("Deleting", message, since)];
}
