/** How a Node points to its machine: by `providerID` if it has one, otherwise by name. */
export interface NodeIdentity {
  readonly name: string;
  readonly providerID?: string | undefined;
}

export interface NodeAddress {
  readonly type: "InternalIP" | "ExternalIP" | "Hostname" | "InternalDNS" | "ExternalDNS";
  readonly address: string;
}

/**
 * Something that a machine asks to have on its Node, as its owner wrote it: berth validates and guards it. A key without
 * a prefix gets berth's own. `source` completes "The label from …" in a Warning.
 */
export type NodeEntry =
  | { readonly kind: "label" | "annotation"; readonly key: string; readonly value: string; readonly source: string }
  | {
      readonly kind: "taint";
      readonly key: string;
      readonly value: string;
      readonly effect: string;
      readonly source: string;
    }
  | { readonly kind: "tag"; readonly name: string };

/** A machine that exists. A stopped, paused or shelved one exists too. */
export interface Instance {
  readonly providerID: string;
  readonly shutDown: boolean;
  /** All that it asks for, so an empty list removes what was synced. Absent means unknown, and changes nothing. */
  readonly entries?: readonly NodeEntry[] | undefined;
}

/** What a Node shows of its machine. A fact that the cloud does not give is left out. */
export interface InstanceDetails extends Instance {
  /** In order of preference, and in the same order for an unchanged machine. */
  readonly addresses: readonly NodeAddress[];
  /** `instanceType`, `zone` and `region` are valid label values. */
  readonly instanceType?: string | undefined;
  readonly zone?: string | undefined;
  readonly region?: string | undefined;
}

/** An answer from the cloud. "Could not ask" is never one of these: it is thrown. */
export type Lookup<T extends Instance> =
  | { readonly kind: "found"; readonly instance: T }
  /** The cloud itself says that there is no such machine. */
  | { readonly kind: "missing" }
  /** The Node belongs to another provider or region, so this cloud knows nothing of it. */
  | { readonly kind: "foreign"; readonly reason: string }
  /** The providerID is malformed, or several machines have the name. `reason` includes the fix. */
  | { readonly kind: "unclear"; readonly reason: string };

/** Every machine that the credentials can see, from one complete listing. */
export interface Inventory {
  find(node: NodeIdentity): Lookup<Instance>;
}

export interface Instances {
  /** Whether instances come with `entries`. Without it, Nodes are not synced. */
  readonly offersEntries?: boolean | undefined;

  /**
   * Everything that a Node shows. The answer is at most `maxAgeMs` old, and 0 asks for one read after this call.
   * Callers that ask together share their cloud calls.
   */
  describe(
    node: NodeIdentity,
    options: { readonly maxAgeMs: number; readonly known?: readonly NodeAddress[] },
    signal: AbortSignal,
  ): Promise<Lookup<InstanceDetails>>;

  /** Asks the cloud about this one machine, now. */
  probe(node: NodeIdentity, signal: AbortSignal): Promise<Lookup<Instance>>;

  /** The cloud's own word for the machine's state, if it said one in the last `maxAgeMs`. This never asks. */
  knownStatus?(node: NodeIdentity, maxAgeMs: number): string | undefined;

  /** A listing that began at most `maxAgeMs` ago. A listing that fails part-way throws. */
  inventory(maxAgeMs: number, signal: AbortSignal): Promise<Inventory>;
}
