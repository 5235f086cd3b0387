import { canonicalAddress } from "../../../net/address.ts";
import type { MemberChange } from "./changes.ts";
import type { WantedMember } from "./model/types.ts";
import type { SeenMember } from "./trees.ts";

export const memberKey = ({ address, protocol_port }: Pick<SeenMember, "address" | "protocol_port">): string =>
  `${canonicalAddress(address) ?? address} ${protocol_port}`;

/** Members are matched by address and port, and keep the names that they have. New ones come before old ones go. */
export function memberChanges(
  poolID: string,
  present: readonly SeenMember[],
  wanted: readonly WantedMember[],
  serial: boolean,
): MemberChange[] {
  const byKey = new Map(present.map((member) => [memberKey(member), member]));
  const wantedKeys = new Set(wanted.map(memberKey));
  const single = wanted.flatMap((body): MemberChange[] => {
    const found = byKey.get(memberKey(body));
    if (!found) return [{ kind: "create member", poolID, body }];
    const monitor_port = body.monitor_port ?? null;
    if (found.monitor_port === undefined || found.monitor_port === monitor_port) return [];
    return [{ kind: "update member", poolID, id: found.id, body: { monitor_port } }];
  });
  for (const member of present) {
    if (!wantedKeys.has(memberKey(member))) single.push({ kind: "delete member", poolID, id: member.id });
  }
  if (serial || single.length === 0) return single;
  const members = wanted.map((member) => {
    const found = byKey.get(memberKey(member));
    if (!found) return member;
    return {
      ...member,
      name: found.name,
      monitor_port: member.monitor_port ?? (found.monitor_port ? null : undefined),
    };
  });
  return [{ kind: "replace members", poolID, members }];
}
