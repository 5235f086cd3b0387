import type { NodeInterfaceSet, SetInterface } from "../apis/node-interface-set.ts";
import { macOf } from "./links/match.ts";

/** An entry that the agent serves, and the UID of the set that listed it last. */
export interface Duty {
  readonly entry: SetInterface;
  readonly setUID: string;
}

/** As long as the controller waits for a Node to come back. */
export const ADOPTED_GRACE_MS = 10 * 60_000;

/**
 * The set's entries, followed by the remembered ones that it does not list.
 *
 * An entry that has left its own set is released. If the set itself is gone or is a new one, that says nothing of the
 * NIC, which stays in service: the controller will list it again, or detach it. It never detaches an adopted one, so
 * that is released once it has gone unlisted for the grace period.
 */
export function dutiesOf(
  set: NodeInterfaceSet | undefined,
  remembered: readonly Duty[],
  unlistedForMs: (entry: SetInterface) => number,
): Duty[] {
  const listed = set?.spec.interfaces.map((entry) => ({ entry, setUID: set.metadata.uid })) ?? [];
  const unlisted = remembered
    .filter(({ entry: old }) => !listed.some(({ entry }) => entry.slot === old.slot || macOf(entry) === macOf(old)))
    .map(({ entry, setUID }): Duty => {
      const overdue = entry.origin === "Adopted" && unlistedForMs(entry) >= ADOPTED_GRACE_MS;
      return { setUID, entry: setUID === set?.metadata.uid || overdue ? { ...entry, state: "Releasing" } : entry };
    });
  return [...listed, ...unlisted];
}
