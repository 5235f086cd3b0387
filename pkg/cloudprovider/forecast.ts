/** One thing that berth would do. */
export interface Change {
  /** To adopt is to take over what a predecessor made, and to mark it. */
  readonly action: "adopt" | "create" | "change" | "delete";
  /** Such as `floating IP`, `listener` or `Node`. */
  readonly kind: string;
  /** What to look it up by: an ID, an address or a name. Empty if it has none yet. */
  readonly name: string;
  /** What would be different, and why if that is not plain. */
  readonly detail: string;
}

/** What berth would do for the sake of one object. */
export interface Forecast {
  /** Absent for what belongs to no object, such as a leftover in the cloud. */
  readonly subject?: { readonly kind: string; readonly namespace?: string | undefined; readonly name: string };
  /** Empty if all is as it should be. */
  readonly changes: readonly Change[];
  /** What berth would refuse, wait for or not honour, and what cannot be known beforehand. */
  readonly warnings: readonly string[];
  /** berth may do more than `changes` tell, deletions included. A warning says why that is not known. */
  readonly incomplete?: true;
}
