import { interfacePolicies, nodeInterfaceSets } from "../../apis/resources.ts";
import { isForbidden, KubeError } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Resource } from "../../kube/resources.ts";
import { describeError } from "../../observability/logger.ts";
import { pause } from "../../runtime/clock.ts";
import type { ControllerContext } from "../controller.ts";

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

/** Undefined for an outage, which the shared caches report. */
function obstacle(error: unknown): string | undefined {
  if (isForbidden(error)) return "the role allows them, as manifests/rbac.yaml does";
  return error instanceof KubeError && error.status === 404 ? "manifests/crds is applied" : undefined;
}
