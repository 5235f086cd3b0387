import type { GuardPolicy } from "../../config/berth/node-sync.ts";
import { admit } from "../nodesync/admit.ts";
import type { Additions, Subject } from "./protocol.ts";

export interface Extended {
  readonly subject: Subject;
  /** Why some additions were left out. They quote the answer. */
  readonly problems: readonly string[];
}

const source = "its answer";

/** Adds what the guard admits. A hook only adds: a label or taint that is there keeps its value. */
export function extend(subject: Subject, additions: Additions, policy: GuardPolicy): Extended {
  const admitted = admit(
    [
      ...Object.entries(additions.labels).map(([key, value]) => ({ kind: "label" as const, key, value, source })),
      ...additions.taints.map((taint) => ({ kind: "taint" as const, ...taint, source })),
    ],
    policy,
  );
  const problems = admitted.rejections.map(({ message }) => message);
  const taken = (what: string): void => void problems.push(`The Node already has the ${what} with another value.`);

  for (const [key, value] of Object.entries(admitted.labels)) {
    if ((subject.labels[key] ?? value) !== value) taken(`label ${key}`);
  }
  const taints = [...subject.taints];
  for (const taint of admitted.taints) {
    const present = taints.find(({ key, effect }) => key === taint.key && effect === taint.effect);
    if (!present) taints.push(taint);
    else if ((present.value ?? "") !== (taint.value ?? "")) taken(`taint ${taint.key}:${taint.effect}`);
  }
  return { subject: { ...subject, labels: { ...admitted.labels, ...subject.labels }, taints }, problems };
}
