import type { LoadBalancedService, LoadBalancer } from "../../cloudprovider/loadbalancer.ts";

export type BackEnds = ReadonlyMap<string, LoadBalancer>;

export function backendIn(backends: BackEnds, name: string): LoadBalancer {
  const backend = backends.get(name);
  if (!backend) throw new Error(`there is no back end "${name}"`);
  return backend;
}

/** The first back end that already serves a Service on which none is recorded. */
export async function recognize(
  backends: Iterable<readonly [string, LoadBalancer]>,
  service: LoadBalancedService,
  signal: AbortSignal,
): Promise<string | undefined> {
  for (const [name, backend] of backends) if (await backend.recognizes(service, signal)) return name;
  return undefined;
}
