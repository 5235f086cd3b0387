import { canonicalCIDR, familyOf } from "../../../pkg/net/address.ts";
import type { Kind } from "./collection.ts";
import { malformed, neutronError } from "./errors.ts";
import type { Neutron } from "./neutron.ts";

const FAMILIES = ["IPv4", "IPv6"];

/** What a rule matches, with the values that match everything. */
const MATCH = {
  direction: null,
  ethertype: "IPv4",
  protocol: null,
  port_range_min: null,
  port_range_max: null,
  remote_ip_prefix: null,
  remote_group_id: null,
};

/** Made when the project first needs it. It counts against the quota, but is never refused. */
export function defaultGroup(neutron: Neutron, caller) {
  const found = neutron.securityGroups.where("project_id", caller.projectID).find(({ name }) => name === "default");
  if (found) return found;
  const exempt = { ...caller, exempt: true };
  const group = neutron.securityGroups.create({ name: "default", description: "Default security group" }, exempt);
  for (const ethertype of FAMILIES) {
    const rule = { security_group_id: group.id, direction: "ingress", ethertype, remote_group_id: group.id };
    neutron.securityGroupRules.create(rule, exempt);
  }
  return group;
}

export const securityGroupKind = (neutron: Neutron): Kind => ({
  singular: "security_group",
  title: "Security Group",
  createOnly: [],
  writable: ["name"],
  readOnly: [],
  create({ name = "" }, caller) {
    neutron.quotas.admit(neutron.securityGroupRules, caller, FAMILIES.length);
    return { name, stateful: true, security_group_rules: [] };
  },
  created({ id }, caller) {
    for (const ethertype of FAMILIES) {
      neutron.securityGroupRules.create({ security_group_id: id, direction: "egress", ethertype }, caller);
    }
  },
  // Rules of other groups that admit this one go with it.
  remove({ id }) {
    if ([...neutron.ports.items.values()].some((port) => port.security_groups.includes(id))) {
      throw neutronError(409, "SecurityGroupInUse", `Security Group ${id} in use.`);
    }
    for (const key of ["security_group_id", "remote_group_id"]) {
      for (const rule of neutron.securityGroupRules.where(key, id)) neutron.securityGroupRules.remove(rule);
    }
  },
});

function checkRule({ direction, ethertype, protocol, port_range_min, port_range_max, ...remote }) {
  const { remote_ip_prefix: prefix, remote_group_id } = remote;
  if (!["ingress", "egress"].includes(direction) || !FAMILIES.includes(ethertype)) {
    throw malformed("Invalid input for direction or ethertype.");
  }
  if (prefix && remote_group_id) {
    const message = "Only remote_ip_prefix or remote_group_id may be provided.";
    throw neutronError(400, "SecurityGroupMultipleRemoteEntites", message);
  }
  if (prefix && !canonicalCIDR(prefix)) throw neutronError(400, "InvalidCIDR", `Invalid CIDR ${prefix} given.`);
  if (prefix && familyOf(prefix.split("/")[0]) !== ethertype) {
    const message = `Conflicting value ethertype ${ethertype} for CIDR ${prefix}`;
    throw neutronError(400, "SecurityGroupRuleParameterConflict", message);
  }
  if (!protocol && (port_range_min ?? port_range_max) !== null) {
    const message = "Must also specify protocol if port range is given.";
    throw neutronError(400, "SecurityGroupProtocolRequiredWithPorts", message);
  }
}

/** A prefix of everything is the same as none. */
const identityOf = (rule) =>
  JSON.stringify(Object.keys(MATCH).map((key) => (["0.0.0.0/0", "::/0"].includes(rule[key]) ? null : rule[key])));

export const securityGroupRuleKind = (neutron: Neutron): Kind => ({
  singular: "security_group_rule",
  title: "Security Group Rule",
  createOnly: ["security_group_id", ...Object.keys(MATCH)],
  writable: [],
  readOnly: [],
  indexed: ["security_group_id", "remote_group_id"],
  create(fields, caller) {
    const group = neutron.securityGroups.get(fields.security_group_id, caller);
    const rule = { ...MATCH, ...fields, protocol: fields.protocol?.toLowerCase() ?? null };
    checkRule(rule);
    if (rule.remote_group_id) neutron.securityGroups.get(rule.remote_group_id, caller);
    const twin = group.security_group_rules.find((other) => identityOf(other) === identityOf(rule));
    if (twin) {
      throw neutronError(409, "SecurityGroupRuleExists", `Security group rule already exists. Rule id is ${twin.id}.`);
    }
    return rule;
  },
  created(rule) {
    const group = neutron.securityGroups.items.get(rule.security_group_id);
    neutron.securityGroups.change(group, { security_group_rules: [...group.security_group_rules, rule] });
  },
  remove(rule) {
    const group = neutron.securityGroups.items.get(rule.security_group_id);
    const security_group_rules = group.security_group_rules.filter((other) => other !== rule);
    neutron.securityGroups.change(group, { security_group_rules });
  },
});

/** The groups that a port has after a write. `port` is undefined for a create. */
export function groupsOfPort(neutron: Neutron, port, { security_groups: asked, ...after }, caller) {
  // Octavia's group is on a VIP port without being visible to the port's owner.
  for (const id of asked ?? []) if (!port?.security_groups.includes(id)) neutron.securityGroups.get(id, caller);
  if (after.port_security_enabled) {
    const kept = asked ?? port?.security_groups;
    if (kept) return [...new Set(kept)].sort();
    return after.device_owner.startsWith("network:") ? [] : [defaultGroup(neutron, caller).id];
  }
  if (asked?.length > 0) {
    const message = "Port security must be enabled and port must have an IP address in order to use security groups.";
    throw neutronError(400, "PortSecurityAndIPRequiredForSecurityGroups", message);
  }
  if (!asked && port?.security_groups.length > 0) {
    const message = "Port has security group associated. Cannot disable port security until it is removed.";
    throw neutronError(409, "PortSecurityPortHasSecurityGroup", message);
  }
  return [];
}
