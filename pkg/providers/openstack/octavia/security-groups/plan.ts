import type { Notice } from "../../../../cloudprovider/loadbalancer.ts";
import type { Port, SecurityGroup, SecurityGroupRule } from "../../../../openstack/neutron.ts";
import { some } from "../../../../runtime/some.ts";
import type { Member, Seat } from "./member-ports.ts";
import { compareRules, inTreeRules, type Opening } from "./rules.ts";

export interface Observed {
  readonly group: SecurityGroup;
  /** It is a predecessor's, and not marked yet. */
  readonly inherited: boolean;
  /** All of the project's. */
  readonly groups: readonly SecurityGroup[];
  /** The ports that have the group. */
  readonly bearers: readonly Port[];
}

export interface GroupPlan {
  readonly open: readonly Opening[];
  readonly close: readonly SecurityGroupRule[];
  readonly join: readonly Port[];
  readonly leave: readonly Port[];
  /** Rules in other groups. */
  readonly remnants: readonly SecurityGroupRule[];
}

const SHOWN = 5;

/** Neutron refuses such a port a group, and lets everything reach it. */
const isUnfiltered = ({ port }: Seat): boolean => port.port_security_enabled === false;

export function planGroup(
  { group, inherited, groups, bearers }: Observed,
  openings: readonly Opening[],
  seats: readonly Seat[],
): GroupPlan {
  const { missing, surplus } = compareRules(group.security_group_rules, openings);
  const wanted = new Map(seats.filter((seat) => !isUnfiltered(seat)).map(({ port }) => [port.id, port]));
  return {
    open: missing,
    close: surplus,
    join: [...wanted.values()].filter((port) => !port.security_groups.includes(group.id)),
    leave: bearers.filter(({ id }) => !wanted.has(id)),
    remnants: inherited ? inTreeRules(groups, group.id) : [],
  };
}

function named(members: readonly Member[]): string {
  const names = members.map(({ node }) => node).sort();
  return some(names, SHOWN);
}

/** `guardsSources`: the group is all that enforces the Service's source ranges. */
export function warningsFor(seats: readonly Seat[], unseated: readonly Member[], guardsSources: boolean): Notice[] {
  const unfiltered = guardsSources ? seats.filter(isUnfiltered).map(({ member }) => member) : [];
  const warnings: Notice[] = [];
  if (unseated.length > 0) {
    const message = `no port of the project has the member address of ${named(unseated)}; open the node ports there yourself, or check member-subnet-id`;
    warnings.push({ reason: "SecurityGroupNotApplied", message });
  }
  if (unfiltered.length > 0) {
    const message = `port security is off on ${named(unfiltered)}, so any client reaches the Service there; turn it on`;
    warnings.push({ reason: "LoadBalancerSourceRangesIgnored", message });
  }
  return warnings;
}
