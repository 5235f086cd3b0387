import type { Cluster } from "../../../cloudprovider/provider.ts";
import type { Port } from "../../../openstack/neutron.ts";
import { markIn } from "../marks.ts";

/**
 * Format 1 of the mark on a secondary interface's port: the description `berth-ccm.dev/cluster=<cluster ID>` and the
 * name `berth:<server ID>:<slot>`. The call that creates the port stores both, and it takes both to own it.
 */
type Marked = Pick<Port, "name" | "description">;

const DESCRIPTION_PREFIX = "berth-ccm.dev/cluster=";
const NAME = /^berth:([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}):(.+)$/;

export type Claim =
  | { readonly kind: "own"; readonly serverID: string; readonly slot: string }
  | { readonly kind: "other" }
  | { readonly kind: "none" };

export const descriptionFor = (cluster: Cluster): string => DESCRIPTION_PREFIX + cluster.id;

export const markFor = (cluster: Cluster, serverID: string, slot: string): Marked => ({
  name: `berth:${serverID}:${slot}`,
  description: descriptionFor(cluster),
});

/** What a retained port is left with: no mark, and a name that tells its owner where it served. */
export const retained = (serverID: string, slot: string): Marked => ({ name: `${serverID}:${slot}`, description: "" });

/** Whether berth made it as a secondary interface, for any cluster. Half a mark is enough. */
export const isInterfacePort = ({ name, description }: Marked): boolean =>
  description.startsWith(DESCRIPTION_PREFIX) || NAME.test(name);

export function claimOn(cluster: Cluster, port: Marked): Claim {
  const [, serverID, slot] = NAME.exec(port.name) ?? [];
  if (serverID && slot && port.description === descriptionFor(cluster)) return { kind: "own", serverID, slot };
  return { kind: isInterfacePort(port) || markIn(port.description) ? "other" : "none" };
}
