import type { NodeInterfaceSet } from "../../../apis/node-interface-set.ts";
import type { InterfacePort, Interfaces } from "../../../cloudprovider/interfaces.ts";
import type { Node } from "../../../kube/objects.ts";
import { policyOf } from "./wanted.ts";

export type Leftovers =
  | { readonly kind: "none" }
  /** The passes of these Nodes release them. */
  | { readonly kind: "onNodes"; readonly names: ReadonlySet<string> }
  /** Only the sweep will. */
  | { readonly kind: "orphans" };

/** The ports of a policy that no set names, as a crash leaves them. Those that berth will never touch do not count. */
export function leftoversOf(
  policy: string,
  ports: readonly InterfacePort[],
  owners: readonly (Node | NodeInterfaceSet)[],
  cloud: Pick<Interfaces, "canonical">,
): Leftovers {
  const servers = new Set<string | undefined>();
  let unattached = false;
  for (const { mark, attachedTo } of ports) {
    if (mark.kind !== "own" || policyOf(mark.slot) !== policy) continue;
    if (attachedTo === undefined) unattached = true;
    if (attachedTo === undefined || attachedTo === mark.providerID) servers.add(mark.providerID);
  }
  const owning = owners.filter(({ spec }) => spec.providerID && servers.has(cloud.canonical(spec.providerID)));
  if (owning.length > 0) return { kind: "onNodes", names: new Set(owning.map(({ metadata }) => metadata.name)) };
  return { kind: unattached ? "orphans" : "none" };
}
