import type { Instance, Inventory, Lookup, NodeIdentity } from "../../cloudprovider/instances.ts";
import type { Node } from "../../kube/objects.ts";
import { identityOf, knownProviderID } from "../node/state.ts";

/** How far the case for a server being gone has come. */
export type Stage =
  /** It has not been missing for long enough. */
  | "suspected"
  /** It has, but no server list has been asked. */
  | "overdue"
  /** The list holds no Node's server at all, as with credentials for another project. */
  | "unwitnessed"
  | "confirmed";

/** What the looks at a Node's server, since the Node was last Ready, add up to. */
export type Evidence =
  | Exclude<Lookup<Instance>, { kind: "missing" }>
  | { readonly kind: "missing"; readonly since: number; readonly stage: Stage };

export interface Look {
  readonly lookup: Lookup<Instance>;
  readonly began: number;
  readonly ended: number;
  /** A question about this server alone, or a list that does or does not hold other Nodes' servers. */
  readonly source: "probe" | "list" | "strange list";
}

/** Whether a look that begins now is far enough from the first to count as the second. */
export const isDue = (evidence: Evidence | undefined, now: number, confirmAfterMs: number): boolean =>
  evidence?.kind === "missing" && now - evidence.since >= confirmAfterMs;

/** Adds a look. Any answer but "missing" wipes the slate. */
export function weigh(previous: Evidence | undefined, look: Look, confirmAfterMs: number): Evidence {
  const { lookup, began, ended, source } = look;
  if (lookup.kind !== "missing") return lookup;
  if (previous?.kind !== "missing") return { kind: "missing", since: ended, stage: "suspected" };
  if (!isDue(previous, began, confirmAfterMs)) return previous;
  // Looks at what may be the wrong project prove nothing, so the wait starts again.
  if (source === "strange list") return { kind: "missing", since: ended, stage: "unwitnessed" };
  return { ...previous, stage: source === "list" ? "confirmed" : "overdue" };
}

/** Whether both belong to one unbroken run of looks that missed the server. */
export const continues = (earlier: Evidence | undefined, later: Evidence): boolean =>
  earlier?.kind === "missing" && later.kind === "missing" && earlier.since === later.since;

/** Names prove nothing here: another project can have servers of the same names. */
function holdsKnownServer(inventory: Inventory, nodes: Iterable<Node>): boolean {
  for (const node of nodes) {
    const providerID = knownProviderID(node);
    if (providerID && inventory.find({ name: node.metadata.name, providerID }).kind === "found") return true;
  }
  return false;
}

export const sourceOf = (inventory: Inventory, nodes: Iterable<Node>): Look["source"] =>
  holdsKnownServer(inventory, nodes) ? "list" : "strange list";

/** Without a providerID, a server is missing only if none has the Node's name and the recorded one is gone too. */
export async function locate(
  node: Node,
  find: (identity: NodeIdentity) => Lookup<Instance> | Promise<Lookup<Instance>>,
): Promise<Lookup<Instance>> {
  const identity = identityOf(node);
  const lookup = await find(identity);
  const providerID = knownProviderID(node);
  return lookup.kind === "missing" && providerID !== identity.providerID ? find({ ...identity, providerID }) : lookup;
}
