import type { Change } from "../../../../cloudprovider/forecast.ts";
import type { Cluster } from "../../../../cloudprovider/provider.ts";
import type { FloatingIP, Port, SecurityGroup, SecurityGroupRule } from "../../../../openstack/neutron.ts";
import type { Listener, Monitor, Pool } from "../../../../openstack/octavia-shapes.ts";
import { some } from "../../../../runtime/some.ts";
import { markIn } from "../../marks.ts";
import type { Balancer } from "../balancers.ts";
import { socketOf } from "../plan.ts";
import { isMarked } from "../security-groups/ownership.ts";
import { openingOf } from "../security-groups/rules.ts";
import { describeTenants } from "../sharing.ts";
import { markedBy, tenantsOf } from "../tenancy.ts";
import type { SeenMember, Tree } from "../trees.ts";
import { type Edit, isNew } from "./draft.ts";
import type { DraftNeutron } from "./neutron.ts";
import type { DraftOctavia } from "./octavia.ts";
import { editsBetween, only, told, type Wording } from "./wording.ts";

const MEMBERS_SHOWN = 3;

const target = ({ address, protocol_port }: SeenMember): string =>
  `${address.includes(":") ? `[${address}]` : address}:${protocol_port}`;

function roster(members: readonly SeenMember[]): string {
  return members.length > 0 ? `members ${some(members.map(target), MEMBERS_SHOWN)}` : "no members";
}

const LISTENER: Wording<Listener> = {
  kind: "listener",
  about: ({ protocol, protocol_port }) => `${protocol}/${protocol_port}`,
};

/** The members of a pool that comes or goes are told with it. */
function ofTree({ before, after }: Edit<Tree>): Change[] {
  const branches = (tree: Tree | undefined) => tree?.branches.map((branch) => ({ ...branch, id: branch.listener.id }));
  const loose: Wording<Pool> = { kind: "pool", about: ({ name }) => `${name}, which no listener uses` };
  const changes = editsBetween(branches(before), branches(after)).flatMap(({ id, before: old, after: now }) => {
    const listener = now?.listener ?? old?.listener;
    const of = listener ? `of ${socketOf(listener)}` : "";
    const stays = old?.pool !== undefined && old.pool.id === now?.pool?.id;
    const membersOf = (pool: Pool) => (pool === now?.pool ? now.members : (old?.members ?? []));
    const pool: Wording<Pool> = {
      kind: "pool",
      about: (one) => (stays ? of : `${of}, ${one.protocol}, ${one.lb_algorithm}, ${roster(membersOf(one))}`),
    };
    const monitor: Wording<Monitor> = { kind: "monitor", about: ({ type }) => `${of}, ${type}` };
    const member: Wording<SeenMember> = { kind: "member", about: (one) => `${of}, ${one.name} at ${target(one)}` };
    return [
      ...told({ id, before: old?.listener, after: now?.listener }, LISTENER),
      ...editsBetween(listed(old?.pool), listed(now?.pool)).flatMap((edit) => told(edit, pool)),
      ...(stays ? editsBetween(old.members, now?.members) : []).flatMap((edit) => told(edit, member)),
      ...editsBetween(listed(old?.monitor), listed(now?.monitor)).flatMap((edit) => told(edit, monitor)),
    ];
  });
  return [...changes, ...editsBetween(before?.loosePools, after?.loosePools).flatMap((edit) => told(edit, loose))];
}

const listed = <T>(item: T | undefined): T[] => (item ? [item] : []);

const FLOATING_IP: Wording<FloatingIP> = {
  kind: "floating IP",
  name: ({ floating_ip_address }) => floating_ip_address,
  about: ({ id, floating_network_id }) => (isNew(id) ? `from the network ${floating_network_id}` : ""),
  isMarked: ({ description }) => markIn(description) !== undefined,
  except: ["fixed_ip_address"],
};

function ofFloatingIP(edit: Edit<FloatingIP>): Change[] {
  const { before, after } = edit;
  const lost = ({ description }: FloatingIP) =>
    `the address is given up for good; it was ${JSON.stringify(description)}`;
  if (!after) return told(edit, { ...FLOATING_IP, about: lost });
  if (!before || before.port_id === after.port_id) return told(edit, FLOATING_IP);
  const move = after.port_id === null ? "is detached" : "is attached to the load balancer";
  return told(edit, { ...FLOATING_IP, about: () => move });
}

function describeRule(rule: SecurityGroupRule): string {
  const opening = openingOf({ ...rule, remote_group_id: null });
  if (!opening) return `${rule.direction}, ${rule.ethertype}, ${rule.protocol ?? "any protocol"}`;
  const source = rule.remote_group_id ? `the group ${rule.remote_group_id}` : opening.cidr;
  return `${opening.protocol}/${opening.port} from ${source}`;
}

function ofGroup(edit: Edit<SecurityGroup>, cluster: Cluster): Change[] {
  const { before, after } = edit;
  const group = told(edit, {
    kind: "security group",
    about: ({ name }) => name,
    isMarked: (one) => isMarked(cluster, one),
    except: ["security_group_rules"],
  });
  if (!after) return group;
  const about = (rule: SecurityGroupRule): string => `${describeRule(rule)}, in ${after.name}`;
  const rules = editsBetween(before?.security_group_rules, after.security_group_rules);
  return [...group, ...rules.flatMap((rule) => told(rule, { kind: "security group rule", about }))];
}

/** A Node's port has a group for each Service, so only those that come and go are named. */
function ofPort({ id, before, after }: Edit<Port>): Change[] {
  if (!before || !after) return [];
  const group = (one: string): string => (isNew(one) ? "the new security group" : `the security group ${one}`);
  const edits = [
    ...only(after.security_groups, before.security_groups).map((one) => `gets ${group(one)}`),
    ...only(before.security_groups, after.security_groups).map((one) => `loses ${group(one)}`),
    ...only(before.tags, after.tags).map((tag) => `loses the tag ${tag}`),
  ];
  const addresses = after.fixed_ips.map(({ ip_address }) => ip_address).join(", ");
  return edits.length > 0
    ? [{ action: "change", kind: "port", name: id, detail: [addresses, ...edits].join("; ") }]
    : [];
}

/** What has been written to the drafts since the last call. `remarks` say more of a load balancer, by its ID. */
export function takeCloudChanges(
  { octavia, neutron }: { readonly octavia: DraftOctavia; readonly neutron: DraftNeutron },
  cluster: Cluster,
  remarks: ReadonlyMap<string, string>,
): Change[] {
  const about = (one: Balancer): string => {
    const tenants = tenantsOf(one);
    const shared = tenants.length > 1 ? `shared by ${describeTenants(tenants)}` : "";
    return [`${one.name} at ${one.vip_address}`, shared, remarks.get(one.id)].filter(Boolean).join(", ");
  };
  const balancer = { kind: "load balancer", about, isMarked: (one: Balancer) => markedBy(one, cluster) === "us" };
  return [
    ...octavia.balancers.takeEdits().flatMap((edit) => told(edit, balancer)),
    ...octavia.children.takeEdits().flatMap(ofTree),
    ...neutron.floatingIPs.takeEdits().flatMap(ofFloatingIP),
    ...neutron.groups.takeEdits().flatMap((edit) => ofGroup(edit, cluster)),
    ...neutron.ports.takeEdits().flatMap(ofPort),
  ];
}
