import type { KubeClient } from "../kube/client.ts";
import { isUnserved } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Resource } from "../kube/resources.ts";

/** The objects of a custom kind. Undefined without its CRD. */
export async function listIfInstalled<T extends KubeObject>(
  kube: KubeClient,
  kind: Resource<T>,
  signal: AbortSignal,
): Promise<readonly T[] | undefined> {
  try {
    return (await kube.list(kind, signal)).items;
  } catch (error) {
    if (isUnserved(error)) return undefined;
    throw error;
  }
}
