import * as shapes from "../../../../openstack/octavia-shapes.ts";
import type { Change, MemberChange } from "../changes.ts";
import { memberKey } from "../plan-members.ts";
import type { Branch, SeenMember, Tree } from "../trees.ts";
import { newID, updated } from "./draft.ts";

type ChildChange = Exclude<Change, { kind: `${string} load balancer` }>;

/** The fields of something that has just been made. */
export const made = (body: object) => ({ ...body, id: newID(), provisioning_status: "ACTIVE" });

const newMember = (body: shapes.MemberBody): SeenMember => shapes.member.parse(made(body));
const newPool = (body: object, { id }: shapes.Listener) => shapes.pool.parse({ ...made(body), listeners: [{ id }] });
const bare = (listener: shapes.Listener): Branch => ({ listener, pool: undefined, monitor: undefined, members: [] });

/** What a nested create makes. */
export function treeOf({ listeners = [] }: shapes.LoadBalancerBody): Tree {
  const branches = listeners.map(({ default_pool, ...body }): Branch => {
    const listener = shapes.listener.parse(made(body));
    if (!default_pool) return bare(listener);
    const { members = [], healthmonitor, ...pool } = default_pool;
    const monitor = healthmonitor && shapes.monitor.parse(made(healthmonitor));
    return { listener, pool: newPool(pool, listener), monitor, members: members.map(newMember) };
  });
  return { branches, loosePools: [] };
}

/** The tree once Octavia has carried out the change. */
export function treeAfter({ branches, loosePools }: Tree, change: ChildChange): Tree {
  if (change.kind === "create listener") {
    return { branches: [...branches, bare(shapes.listener.parse(made(change.body)))], loosePools };
  }
  if (change.kind === "delete listener") {
    return { branches: branches.filter(({ listener }) => listener.id !== change.id), loosePools };
  }
  return {
    branches: branches.map((branch) => branchAfter(branch, change)),
    loosePools: change.kind === "delete pool" ? loosePools.filter(({ id }) => id !== change.id) : loosePools,
  };
}

function branchAfter(branch: Branch, change: ChildChange): Branch {
  const { listener, pool } = branch;
  if (change.kind === "update listener" && listener.id === change.id) {
    return { ...branch, listener: updated(listener, change.body) };
  }
  if (change.kind === "create pool" && "listener_id" in change.body && listener.id === change.body.listener_id) {
    return { ...branch, pool: newPool(change.body, listener) };
  }
  return pool ? belowAfter(branch, pool, change) : branch;
}

function belowAfter(branch: Branch, pool: shapes.Pool, change: ChildChange): Branch {
  const { listener, monitor, members } = branch;
  if ("poolID" in change)
    return pool.id === change.poolID ? { ...branch, members: membersAfter(members, change) } : branch;
  switch (change.kind) {
    case "update pool":
      return pool.id === change.id ? { ...branch, pool: updated(pool, change.body) } : branch;
    case "delete pool":
      return pool.id === change.id ? bare(listener) : branch;
    case "create monitor":
      return pool.id === change.body.pool_id ? { ...branch, monitor: shapes.monitor.parse(made(change.body)) } : branch;
    case "update monitor":
      return monitor?.id === change.id ? { ...branch, monitor: updated(monitor, change.body) } : branch;
    case "delete monitor":
      return monitor?.id === change.id ? { ...branch, monitor: undefined } : branch;
    default:
      return branch;
  }
}

function membersAfter(members: readonly SeenMember[], change: MemberChange): SeenMember[] {
  switch (change.kind) {
    case "create member":
      return [...members, newMember(change.body)];
    case "update member":
      return members.map((member) => (member.id === change.id ? updated(member, change.body) : member));
    case "delete member":
      return members.filter(({ id }) => id !== change.id);
    case "replace members": {
      const present = new Map(members.map((member) => [memberKey(member), member]));
      return change.members.map((body) => {
        const found = present.get(memberKey(body));
        return found ? { ...found, monitor_port: body.monitor_port ?? null } : newMember(body);
      });
    }
  }
}
