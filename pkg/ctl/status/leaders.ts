import type { Lease } from "../../kube/objects.ts";
import type { Leader } from "./answer.ts";
import type { LeaseSighting } from "./facts.ts";
import { about, joined, problem, type Section } from "./notes.ts";

/** A renewal in the future counts too: this host's clock is then no judge. */
export const isOverdue = ({ spec: { renewTime = "", leaseDurationSeconds = 0 } }: Lease, now: number): boolean =>
  !(Math.abs(now - Date.parse(renewTime)) <= leaseDurationSeconds * 1000);

export function judgeLeaders(sightings: readonly LeaseSighting[]): Section<Leader> {
  const held = sightings.filter(({ lease }) => lease?.spec.holderIdentity);
  const existing = sightings.filter(({ lease }) => lease);
  const meant = [held, existing, sightings.slice(0, 1)].find((some) => some.length > 0) ?? [];
  return joined(sightings.filter((one) => !one.guessed || meant.includes(one)).map(judgeLeader));
}

function judgeLeader({ key, lease, live }: LeaseSighting): Section<Leader> {
  if (!lease) {
    const message = "it does not exist, so berth-ccm has never run; if that runs unelected, pass --leader-elect=false";
    return { rows: [], findings: about("Lease", key, [problem("NoLeader", message)]) };
  }
  const { holderIdentity, acquireTime: acquired, renewTime: renewed } = lease.spec;
  const holder = holderIdentity || undefined;
  const state = holder === undefined ? "Vacant" : live ? "Leading" : "Stale";
  const cause = holder === undefined ? "the last leader has left" : `${holder} has stopped renewing it`;
  const note = problem("NoLeader", `${cause}, and no other has taken over; see berth-ccm's Pods`, renewed);
  return {
    rows: [{ lease: key, state, holder, acquired, renewed }],
    findings: about("Lease", key, state === "Leading" ? [] : [note]),
  };
}
