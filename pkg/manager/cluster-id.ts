import type { KubeClient } from "../kube/client.ts";
import { services } from "../kube/resources.ts";
import { describeError } from "../observability/logger.ts";
import { type Backoff, backoffDelay } from "../runtime/backoff.ts";
import { pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";

const API_SERVICE = "metadata.namespace=default,metadata.name=kubernetes";
const RETRY: Backoff = { initialMs: 250, maxMs: 10_000 };

/** The roles that clusters already have for a cloud controller manager may list Services, but not get one. */
export const listAPIService = (kube: KubeClient, signal: AbortSignal) =>
  kube.list(services, signal, { fieldSelector: API_SERVICE });

/** The UID of Service default/kubernetes, if that exists. */
export async function readClusterID(kube: KubeClient, signal: AbortSignal): Promise<string | undefined> {
  return (await listAPIService(kube, signal)).items[0]?.metadata.uid;
}

/** Tries until it knows, and rejects only when the signal aborts. */
export async function findClusterID(
  kube: KubeClient,
  { clock, log }: Environment,
  signal: AbortSignal,
): Promise<string> {
  for (let failures = 1; ; failures++) {
    try {
      const id = await readClusterID(kube, signal);
      if (id !== undefined) return id;
      log.warn("Service default/kubernetes, whose UID is the cluster's ID, does not exist yet; retrying");
    } catch (error) {
      signal.throwIfAborted();
      log.warn("Cannot read the cluster's ID from the Kubernetes API; retrying", { error: describeError(error) });
    }
    await pause(clock, backoffDelay(RETRY, failures), signal);
  }
}
