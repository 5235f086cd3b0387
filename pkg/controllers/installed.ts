import { isForbidden, isUnserved } from "../kube/errors.ts";
import type { Informers } from "../kube/informers.ts";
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

/** Waits for the kinds, which most clusters never install, and fills their caches. Rejects if the signal aborts. */
export async function untilInstalled(
  { kube, informers, clock, log }: Pick<ControllerContext, "kube" | "informers" | "clock" | "log">,
  signal: AbortSignal,
  { what, kinds }: Feature,
): Promise<void> {
  let said: string | undefined;
  while (!signal.aborted) {
    try {
      for (const kind of kinds) await kube.list(kind, signal, NOTHING);
      break;
    } catch (error) {
      const until = obstacle(error);
      if (until && until !== said) log.info(`${what} are not in use`, { until });
      if (!until && !signal.aborted) log.debug("Cannot look for the CRDs", { error: describeError(error) });
      said = until ?? said;
    }
    await pause(clock, LOOK_AGAIN_MS, signal);
  }
  signal.throwIfAborted();
  await fill(informers, kinds, signal);
}

/** For a preview: fills the kinds' caches, unless they are not installed. A refusal leaves that unknown. */
export async function fillIfInstalled(
  { kube, informers }: Pick<ControllerContext, "kube" | "informers">,
  signal: AbortSignal,
  { kinds }: Feature,
): Promise<Skipped | undefined> {
  try {
    for (const kind of kinds) await kube.list(kind, signal, NOTHING);
  } catch (error) {
    if (isUnserved(error)) return { kind: "skipped", reason: "its CRDs are not installed" };
    if (!isForbidden(error)) throw error;
    throw new Error(`${describeError(error)}; grant the right, or pass --controllers='*,-interfaces,-ippool'`);
  }
  await fill(informers, kinds, signal);
  return undefined;
}

const fill = (informers: Informers, kinds: Feature["kinds"], signal: AbortSignal): Promise<unknown> =>
  Promise.all(kinds.map((kind) => informers.optional(kind).synced(signal)));

/** Undefined for an outage, which the shared caches report. */
function obstacle(error: unknown): string | undefined {
  if (isForbidden(error)) return "the role allows them, as manifests/rbac.yaml does";
  return isUnserved(error) ? "manifests/crds is applied" : undefined;
}
