import type { InterfaceEntry, InterfacePolicy } from "../../../apis/interface-policy.ts";
import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { Interfaces, PortPlacement } from "../../../cloudprovider/interfaces.ts";
import { isKeyName, isKeyPrefix } from "../../../config/kube-names.ts";
import type { Node } from "../../../kube/objects.ts";
import { selects } from "../../../kube/selector.ts";
import { poolSlotsOf, slotsOf, type Wanted, type WantedSlot } from "./wanted.ts";

/** The message names the field, the value and the fix. */
export interface Flaw {
  readonly reason: string;
  readonly message: string;
}

/** Whether one generation of a policy fits the cloud. */
export type Verdict =
  | { readonly kind: "valid"; readonly slots: readonly WantedSlot[] }
  | { readonly kind: "invalid"; readonly flaws: readonly [Flaw, ...Flaw[]] }
  /** The cloud could not be asked. */
  | { readonly kind: "unknown" };

/** Finds all that the API server cannot see to be wrong. Throws if the cloud cannot be asked. */
export async function judge(
  policy: InterfacePolicy,
  cloud: Pick<Interfaces, "resolve">,
  signal: AbortSignal,
): Promise<Verdict> {
  const { name } = policy.metadata;
  const entries = await Promise.all(
    policy.spec.interfaces.map(async (entry) => ({ entry, resolved: await resolve(entry, cloud, signal) })),
  );
  const flaws = selectorFlaws(policy);
  const slots: WantedSlot[] = [];
  for (const { entry, resolved } of entries) {
    const found = resolved instanceof RefusedError ? [resolved] : misfits(entry, resolved);
    for (const { reason, message } of [...found, ...deviceFlaws(entry, policy)]) {
      flaws.push({ reason, message: `spec.interfaces[${entry.name}]: ${message}` });
    }
    if (resolved instanceof RefusedError) continue;
    const mtu = entry.mtu ?? resolved.mtu;
    slots.push(...slotsOf(name, entry).map((slot) => ({ slot, policy: name, entry, resolved, mtu })));
  }
  const [first, ...others] = flaws;
  return first ? { kind: "invalid", flaws: [first, ...others] } : { kind: "valid", slots };
}

/** What the policies ask of a Node. One without a valid verdict is frozen. */
export function wantedBy(
  policies: Iterable<InterfacePolicy>,
  node: Node,
  verdictOn: (policy: InterfacePolicy) => Verdict | undefined,
): Wanted {
  const slots: WantedSlot[] = [];
  const frozen = new Set<string>();
  const selecting: InterfacePolicy[] = [];
  const byName = (a: InterfacePolicy, b: InterfacePolicy) => (a.metadata.name < b.metadata.name ? -1 : 1);
  for (const policy of [...policies].sort(byName)) {
    if (policy.metadata.deletionTimestamp) continue;
    const verdict = verdictOn(policy);
    const selected = selects(policy.spec.nodeSelector, node.metadata.labels);
    if (selected) selecting.push(policy);
    if (verdict?.kind !== "valid") frozen.add(policy.metadata.name);
    else if (selected) slots.push(...verdict.slots);
  }
  return { slots, frozen, pools: poolSlotsOf(selecting) };
}

async function resolve(
  { network, subnet, securityGroups }: InterfaceEntry,
  cloud: Pick<Interfaces, "resolve">,
  signal: AbortSignal,
): Promise<PortPlacement | RefusedError> {
  try {
    return await cloud.resolve({ network, subnet, securityGroups }, signal);
  } catch (error) {
    if (error instanceof RefusedError) return error;
    throw error;
  }
}

function misfits({ mtu, podIPs, portSecurity, securityGroups = [] }: InterfaceEntry, network: PortPlacement): Flaw[] {
  const flaws: Flaw[] = [];
  if (mtu !== undefined && mtu > network.mtu) {
    flaws.push({
      reason: "MTUTooLarge",
      message: `mtu is ${mtu}, but network ${network.networkID} carries at most ${network.mtu}; lower mtu or remove it`,
    });
  }
  if (securityGroups.length > 0 && !(portSecurity ?? network.portSecurity)) {
    flaws.push({
      reason: "PortSecurityDisabled",
      message: `securityGroups need port security, which is off on network ${network.networkID}; set portSecurity: true or remove securityGroups`,
    });
  }
  if (podIPs && network.subnet?.family === "IPv6") {
    flaws.push({
      reason: "SubnetNotIPv4",
      message: `podIPs needs an IPv4 subnet, and ${network.subnetID} is IPv6; name another, in an entry with a new name`,
    });
  }
  return flaws;
}

/** A pod that asks for a resource must get the same kind of device whichever one the kubelet picks. */
function deviceFlaws({ device }: InterfaceEntry, { spec }: InterfacePolicy): Flaw[] {
  const first = device && spec.interfaces.find((entry) => entry.device?.resourceName === device.resourceName);
  if (!first || first.device?.kind === device.kind) return [];
  const message = `device.resourceName ${device.resourceName} names another kind of device in entry ${first.name}; give each kind its own name`;
  return [{ reason: "ResourceNameConflict", message }];
}

function isLabelKey(key: string): boolean {
  const slash = key.indexOf("/");
  return isKeyName(key.slice(slash + 1)) && (slash < 0 || isKeyPrefix(key.slice(0, slash)));
}

/** No Node can bear a malformed label, so under `NotIn` or `DoesNotExist` a slip would select every Node. */
function selectorFlaws({ spec }: InterfacePolicy): Flaw[] {
  const { matchLabels = {}, matchExpressions = [] } = spec.nodeSelector;
  const keys = [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)];
  const values = [...Object.values(matchLabels), ...matchExpressions.flatMap((each) => each.values ?? [])];
  const flaw = (text: string, part: string): Flaw => ({
    reason: "InvalidSelector",
    message: `spec.nodeSelector: ${JSON.stringify(text)} cannot be a label's ${part}; write it as on the Nodes`,
  });
  return [
    ...keys.filter((key) => !isLabelKey(key)).map((key) => flaw(key, "key")),
    ...values.filter((value) => value !== "" && !isKeyName(value)).map((value) => flaw(value, "value")),
  ];
}
