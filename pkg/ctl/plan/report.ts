import { apiVersion } from "../../apis/resources.ts";
import type { Change, Forecast } from "../../cloudprovider/forecast.ts";
import type { Cluster } from "../../cloudprovider/provider.ts";
import { groupBy } from "../../runtime/group-by.ts";
import type { Preview } from "./previews.ts";

export type Summary = Readonly<Record<Change["action"] | "warnings" | "unchanged", number>>;

/** The answer under `-o json`. */
export interface Plan {
  readonly apiVersion: string;
  readonly kind: "Plan";
  readonly cluster: Cluster;
  /** False if a controller that would run has not said what it would do, or one of `objects` is incomplete. */
  readonly complete: boolean;
  readonly controllers: readonly {
    readonly name: string;
    readonly state: Preview["state"];
    readonly reason?: string;
  }[];
  readonly summary: Summary;
  /** What `-n` leaves out of `summary` and `objects`. */
  readonly elsewhere?: Summary;
  /** One for each object, whichever controllers act on it. */
  readonly objects: readonly Forecast[];
}

export const isUnchanged = ({ changes, warnings }: Forecast): boolean => changes.length + warnings.length === 0;

export const isIncomplete = ({ incomplete }: Forecast): boolean => incomplete === true;

export const titleOf = ({ subject }: Forecast): string =>
  subject ? `${subject.kind} ${subject.namespace ? `${subject.namespace}/` : ""}${subject.name}` : "Of no object";

export function compilePlan(previews: readonly Preview[], cluster: Cluster, namespace: string | undefined): Plan {
  const all = byObject(previews.flatMap((preview) => (preview.state === "planned" ? preview.forecasts : [])));
  const isShown = ({ subject }: Forecast): boolean => namespace === undefined || subject?.namespace === namespace;
  const objects = all.filter(isShown);
  return {
    apiVersion,
    kind: "Plan",
    cluster,
    complete: previews.every(({ state }) => state === "planned" || state === "skipped") && !objects.some(isIncomplete),
    controllers: previews.map((one) => (one.state === "planned" ? { name: one.name, state: one.state } : one)),
    summary: summarize(objects),
    ...(namespace !== undefined && { elsewhere: summarize(all.filter((forecast) => !isShown(forecast))) }),
    objects,
  };
}

function byObject(forecasts: readonly Forecast[]): Forecast[] {
  const { compare } = new Intl.Collator("en", { numeric: true });
  return [...groupBy(forecasts, titleOf)]
    .map(([title, group]) => {
      const subject = group[0]?.subject;
      const changes = group.flatMap((one) => one.changes);
      const warnings = [...new Set(group.flatMap((one) => one.warnings))];
      const doubt = group.some(isIncomplete) && { incomplete: true as const };
      return { title, forecast: { ...(subject && { subject }), changes, warnings, ...doubt } };
    })
    .filter(({ forecast }) => forecast.subject !== undefined || !isUnchanged(forecast))
    .sort((a, b) => Number(!a.forecast.subject) - Number(!b.forecast.subject) || compare(a.title, b.title))
    .map(({ forecast }) => forecast);
}

function summarize(objects: readonly Forecast[]): Summary {
  const changes = objects.flatMap((object) => object.changes);
  const count = (action: Change["action"]): number => changes.filter((change) => change.action === action).length;
  return {
    adopt: count("adopt"),
    create: count("create"),
    change: count("change"),
    delete: count("delete"),
    warnings: objects.flatMap((object) => object.warnings).length,
    unchanged: objects.filter(isUnchanged).length,
  };
}
