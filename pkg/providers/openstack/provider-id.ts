import type { Lookup, NodeIdentity } from "../../cloudprovider/instances.ts";

/** How to look for a Node's server. */
export type Target = { readonly kind: "id"; readonly id: string } | { readonly kind: "name"; readonly name: string };

type NoTarget = Extract<Lookup<never>, { kind: "foreign" | "unclear" }>;

export const formatProviderID = (serverID: string, region = ""): string => `openstack://${region}/${serverID}`;

export function targetOf({ name, providerID }: NodeIdentity, region: string | undefined): Target | NoTarget {
  if (!providerID) return { kind: "name", name };
  const shown = `providerID ${JSON.stringify(providerID)}`;
  const [, scheme = "openstack", rest = ""] = /^(?:([^/]+):\/\/)?(.*)$/s.exec(providerID) ?? [];
  if (scheme.trim().toLowerCase() !== "openstack") {
    return { kind: "foreign", reason: `${shown} belongs to another provider` };
  }
  // Nova would answer 404 for a mangled ID, and a live server would pass for deleted.
  const [, named, id] = /^([^/]*)\/([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/i.exec(rest) ?? [];
  if (id === undefined || scheme !== "openstack") {
    const fix = "register the Node again with openstack:///<server ID>, or with none";
    return { kind: "unclear", reason: `${shown} is malformed; ${fix}` };
  }
  if (named && named !== region) {
    const ours = region ? `berth serves ${region}` : "cloud.conf sets no region";
    return { kind: "foreign", reason: `${shown} is in region ${named}, and ${ours}` };
  }
  return { kind: "id", id: id.toLowerCase() };
}
