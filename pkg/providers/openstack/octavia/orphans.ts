import type { LoadBalancedService } from "../../../cloudprovider/loadbalancer.ts";
import { type Balancer, isPending } from "./balancers.ts";
import { annotations } from "./model/annotations.ts";
import { parseServiceName } from "./model/names.ts";
import { readSettings } from "./model/settings.ts";
import type { Parts } from "./parts.ts";
import type { Removal } from "./removal.ts";
import { type Home, isNamedFor, markedBy, mayUseOctavia, standsFor, tenantsOf } from "./tenancy.ts";
import { exclusively } from "./writer.ts";

/** What is known of a Service that is gone. */
function vanished(tag: string): LoadBalancedService | undefined {
  const parsed = parseServiceName(tag);
  if (!parsed) return undefined;
  const { namespace, name } = parsed;
  return {
    key: `${namespace}/${name}`,
    namespace,
    name,
    uid: "",
    annotations: {},
    ports: [],
    families: [],
    clientIPAffinity: false,
    externalTrafficPolicy: "Cluster",
    clusterIPs: [],
    ingress: [],
    leaving: true,
  };
}

/**
 * Takes the next step in removing what Services left on a marked load balancer when they went unseen: berth was down,
 * and someone took off the finalizer. Call it only after a list has succeeded.
 */
export async function collect(parts: Parts, removal: Removal, balancer: Balancer, signal: AbortSignal): Promise<void> {
  const { cluster, host, config, log } = parts;
  if (markedBy(balancer, cluster) !== "us" || isPending(balancer)) return;
  const tags = tenantsOf(balancer);
  for (const tag of tags.length > 0 ? tags : [balancer.name]) {
    const service = vanished(tag);
    // A Service that points here and has no tag yet may be the same one under another name, and is given time to join.
    const claims = (live: LoadBalancedService): boolean =>
      standsFor(tag, live, cluster) ||
      (tags.length === 0 && isNamedFor(balancer, live, cluster)) ||
      (live.annotations[annotations.loadBalancerID.name] === balancer.id &&
        !tags.some((other) => standsFor(other, live, cluster)));
    const isClaimed = (): boolean => {
      const all = host.services();
      // The Service that the tag names nearly always settles it.
      const likely = all.filter(({ key }) => key === service?.key);
      return [likely, all].some((some) => some.some((live) => mayUseOctavia(live) && claims(live)));
    };
    if (!service || isClaimed()) continue;
    await exclusively(parts, { balancer, key: service.key }, signal, async (limited) => {
      const home = await homeOf(parts, service, tag, balancer, limited);
      if (!home || isClaimed()) return;
      log.warn("Removing what a vanished Service left", { service: service.key, loadBalancer: balancer.id });
      await removal.leave(service, readSettings(service, config).settings, home, limited);
    });
  }
}

/** Undefined for a guest whose listeners lack the mark: OCCM may serve it in another cluster. */
async function homeOf(
  { cluster, trees }: Parts,
  service: LoadBalancedService,
  tag: string,
  balancer: Balancer,
  signal: AbortSignal,
): Promise<Home | undefined> {
  const home = { balancer, owned: true, isAlias: (other: string) => other === tag };
  const inTree = parseServiceName(balancer.name) === undefined && tenantsOf(balancer)[0] === tag;
  if (inTree || isNamedFor(balancer, service, cluster)) return { ...home, role: "owner" };
  const { branches } = await trees.of(balancer, signal);
  const ours = branches.every(({ listener }) => !listener.tags.includes(tag) || markedBy(listener, cluster) === "us");
  return ours ? { ...home, role: "guest" } : undefined;
}
