import type { InterfaceEntry, InterfacePolicy } from "../../../apis/interface-policy.ts";
import type { PortPlacement } from "../../../cloudprovider/interfaces.ts";
import type { Node } from "../../../kube/objects.ts";

/** One NIC that a policy asks of a Node. */
export interface WantedSlot {
  /** `<policy>/<entry>/<n>`. */
  readonly slot: string;
  readonly policy: string;
  readonly entry: InterfaceEntry;
  /** What the entry's references stand for in the cloud. */
  readonly resolved: PortPlacement;
  /** The entry's, or else the network's. */
  readonly mtu: number;
}

export interface Wanted {
  /** By the policy's name, then in the policy's own order. */
  readonly slots: readonly WantedSlot[];
  /** The policies that are invalid or not yet resolved. Whatever a Node has of these stays exactly as it is. */
  readonly frozen: ReadonlySet<string>;
  /**
   * The slots that ask to be the Node's pool, the oldest policy's first. Those of frozen policies keep their place, so
   * that it does not matter which policy the cloud answers first.
   */
  readonly pools: readonly string[];
}

/** What the policies ask of each Node. */
export interface Wants {
  /** Makes no call. A policy has its finalizer before any of its slots shows here. */
  wantedOn(node: Node): Wanted;
  /** Runs a pass that may create ports. The policies that it was given keep their finalizers until it has ended. */
  during<T>(node: Node, pass: (wanted: Wanted) => Promise<T>): Promise<T>;
  /** Names each Node that a change of a policy may concern. A Node's own changes are not reported. */
  onChange(listener: (nodeName: string) => void): void;
}

export const slotsOf = (policy: string, { name, count }: InterfaceEntry): string[] =>
  Array.from({ length: count }, (_, index) => `${policy}/${name}/${index}`);

export const retainedSlotsOf = (policies: Iterable<InterfacePolicy>): Set<string> =>
  new Set(
    [...policies].flatMap(({ metadata, spec }) =>
      spec.interfaces.flatMap((entry) => (entry.deletionPolicy === "Retain" ? slotsOf(metadata.name, entry) : [])),
    ),
  );

/** Policies of the same second keep their order. */
export function poolSlotsOf(policies: readonly InterfacePolicy[]): string[] {
  const created = ({ metadata }: InterfacePolicy) => Date.parse(metadata.creationTimestamp ?? "");
  return [...policies]
    .sort((a, b) => created(a) - created(b))
    .flatMap(({ metadata, spec }) =>
      spec.interfaces.flatMap((entry) => (entry.podIPs ? slotsOf(metadata.name, entry) : [])),
    );
}

export const policyOf = (slot: string): string => slot.replace(/\/.*/s, "");
