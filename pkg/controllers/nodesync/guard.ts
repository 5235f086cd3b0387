import { covers, type GuardPolicy } from "../../config/berth/node-sync.ts";
import { isKeyName, isKeyPrefix } from "../../config/kube-names.ts";

/** What a bare name is put under. */
export const OWN_PREFIX = "node.berth-ccm.dev";
export const TAG_PREFIX = "tag.berth-ccm.dev";
const ROLE_PREFIX = "node-role.kubernetes.io";

/** A place on a Node that holds one value. Only a taint has an effect. */
export interface Slot {
  readonly kind: "label" | "annotation" | "taint";
  readonly key: string;
  readonly effect?: string | undefined;
}

export function isQualifiedKey(key: string): boolean {
  const [prefix = "", name = "", surplus] = key.split("/");
  return surplus === undefined && isKeyPrefix(prefix) && isKeyName(name);
}

/** Why berth may neither set nor remove this, with the fix. `asTag` opens the prefix that only tags may use. */
export function refusal({ kind, key, effect }: Slot, policy: GuardPolicy, asTag: boolean): string | undefined {
  const [prefix = "", name = ""] = key.split("/");
  if (kind === "label" && prefix === ROLE_PREFIX) {
    return policy.allowedRoles.includes(name) ? undefined : `the role ${name} is not among nodeSync.allowedRoles`;
  }
  const isOwn = prefix === OWN_PREFIX || (asTag && kind === "label" && prefix === TAG_PREFIX);
  if (!isOwn && !policy.allowedPrefixes.some((entry) => covers(entry, prefix))) {
    return `the prefix ${prefix} is not among nodeSync.allowedPrefixes; use one that is, or none`;
  }
  return effect === "NoExecute" && !policy.allowNoExecute
    ? "NoExecute evicts running pods; use NoSchedule, or set nodeSync.allowNoExecute"
    : undefined;
}
