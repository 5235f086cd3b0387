// What the controller leaves on a Service's metadata, and takes off again.

import type { LoadBalancer } from "../../cloudprovider/loadbalancer.ts";
import type { Service } from "../../kube/objects.ts";
import { isLeaving, type Setting } from "./claim.ts";
import { SERVED_BY, servedBy } from "./record.ts";
import { serviceView } from "./view.ts";
import type { MetadataChange } from "./writer.ts";

export interface Recording {
  readonly backend: string;
  readonly from?: string;
}

/** Says who serves the Service, before that back end makes anything. */
export const recording = (service: Service, { backend, from }: Recording, { clusterID, finalizes }: Setting) => ({
  annotations: { [SERVED_BY]: servedBy(backend, clusterID, from) },
  finalizer: finalizes && !isLeaving(service) ? true : undefined,
});

/** Follows the release by the back end that the Service has moved from. */
export const afterMove = (service: Service, old: LoadBalancer, backend: string, setting: Setting): MetadataChange => ({
  annotations: { ...tracesOf(service, [old]), [SERVED_BY]: servedBy(backend, setting.clusterID) },
});

export const afterRelease = (service: Service, backends: readonly LoadBalancer[]): MetadataChange => ({
  annotations: { ...tracesOf(service, backends), [SERVED_BY]: null },
  finalizer: false,
});

function tracesOf(service: Service, backends: readonly LoadBalancer[]): Record<string, null> {
  const names = backends.flatMap((backend) => backend.traces(serviceView(service)));
  return Object.fromEntries(names.map((name) => [name, null]));
}
