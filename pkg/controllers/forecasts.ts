import type { Forecast } from "../cloudprovider/forecast.ts";
import { noticeText } from "../cloudprovider/service-forecast.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Problem } from "./node/problems.ts";

/** What a forecast says, apart from whom it is about. */
interface Findings {
  readonly changes?: Forecast["changes"];
  readonly problems?: readonly (Problem | undefined)[];
}

/** How old a listing may be for a preview, so that all the previews of one plan share it. */
export const PREVIEW_MAX_AGE_MS = 60_000;

const warningOf = (problem: Problem): string =>
  noticeText(problem) + (problem.detail === undefined ? "" : `: ${problem.detail}`);

export function forecastFor(
  about: KubeObject | Forecast["subject"],
  { changes = [], problems = [] }: Findings,
): Forecast {
  const warnings = problems.flatMap((problem) => (problem ? warningOf(problem) : []));
  if (!about) return { changes, warnings };
  const { name, namespace } = "metadata" in about ? about.metadata : about;
  return { subject: { kind: about.kind, namespace, name }, changes, warnings };
}
