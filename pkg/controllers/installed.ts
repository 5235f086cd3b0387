import { interfacePolicies, nodeInterfaceSets } from "../apis/resources.ts";
import { isForbidden, KubeError } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Resource } from "../kube/resources.ts";
import { describeError } from "../observability/logger.ts";
import { pause } from "../runtime/clock.ts";
import type { ControllerContext, Skipped } from "./controller.ts";

const LOOK_AGAIN_MS = 10_000;
/** No object has this name, so the list costs nothing. */
const NOTHING = { fieldSelector: "metadata.name=-" };

interface Feature {
  /** In the plural, for the log. */
  readonly what: string;
  readonly kinds: readonly Resource<KubeObject>[];
}

const POLICIES: Feature = { what: "Interface policies", kinds: [interfacePolicies, nodeInterfaceSets] };

/** Resolves once the kinds can be listed, or the signal has aborted. Most clusters never install them. */
export async function untilInstalled(
  { kube, clock, log }: Pick<ControllerContext, "kube" | "clock" | "log">,
  signal: AbortSignal,
  { what, kinds }: Feature = POLICIES,
): Promise<void> {
  let said: string | undefined;
  while (!signal.aborted) {
    try {
      for (const kind of kinds) await kube.list(kind, signal, NOTHING);
      return;
    } catch (error) {
      const until = obstacle(error);
      if (until && until !== said) log.info(`${what} are not in use`, { until });
      if (!until && !signal.aborted) log.debug("Cannot look for the CRDs", { error: describeError(error) });
      said = until ?? said;
    }
    await pause(clock, LOOK_AGAIN_MS, signal);
  }
}

/** For a preview: fills the kinds' shared caches, unless they are not installed. A refusal leaves that unknown. */
export async function fillIfInstalled(
  { kube, informers }: Pick<ControllerContext, "kube" | "informers">,
  signal: AbortSignal,
  { kinds }: Feature = POLICIES,
): Promise<Skipped | undefined> {
  try {
    for (const kind of kinds) await kube.list(kind, signal, NOTHING);
  } catch (error) {
    if (isUnserved(error)) return { kind: "skipped", reason: "its CRDs are not installed" };
    if (!isForbidden(error)) throw error;
    throw new Error(`${describeError(error)}; grant the right, or pass --controllers='*,-interfaces,-ippool'`);
  }
  await Promise.all(kinds.map((kind) => informers.of(kind).synced(signal)));
  return undefined;
}

const isUnserved = (error: unknown): boolean => error instanceof KubeError && error.status === 404;

/** Undefined for an outage, which the shared caches report. */
function obstacle(error: unknown): string | undefined {
  if (isForbidden(error)) return "the role allows them, as manifests/rbac.yaml does";
  return isUnserved(error) ? "manifests/crds is applied" : undefined;
}
