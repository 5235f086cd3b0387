import { ApiError } from "../../../../openstack/errors.ts";
import {
  type FloatingIP,
  type FloatingIPBody,
  floatingIP,
  type Port,
  type SecurityGroup,
  type SecurityGroupRuleBody,
  securityGroup,
  securityGroupRule,
} from "../../../../openstack/neutron.ts";
import type { OpenStack } from "../../../../openstack/openstack.ts";
import type { Cloud } from "../cloud.ts";
import { DraftCollection } from "./collection.ts";
import { newID, once } from "./draft.ts";

const UNSET = {
  protocol: null,
  port_range_min: null,
  port_range_max: null,
  remote_ip_prefix: null,
  remote_group_id: null,
};

/** Neutron as the passes would leave it. */
export class DraftNeutron {
  readonly floatingIPs: DraftCollection<FloatingIP>;
  readonly groups: DraftCollection<SecurityGroup>;
  readonly ports: DraftCollection<Port>;
  /** Where only Neutron could tell how a write ends, what was assumed. */
  readonly assumptions = new Set<string>();
  readonly calls: Cloud["neutron"];

  constructor(cloud: OpenStack) {
    const { networks, subnets, ports, floatingIPs, securityGroups } = cloud.neutron;
    this.floatingIPs = new DraftCollection(cloud, floatingIPs);
    this.groups = new DraftCollection(cloud, securityGroups);
    this.ports = new DraftCollection(cloud, ports);
    const allSubnets = once((_, signal) => subnets.list({}, signal));
    this.calls = {
      networks,
      subnets: {
        list: (filter, signal) =>
          Object.keys(filter).length > 0 ? subnets.list(filter, signal) : allSubnets("", signal),
        get: (id, signal) => subnets.get(id, signal),
      },
      ports: {
        // Any other filter looks for an address, and no pass changes those.
        list: (filter, signal) => ("project_id" in filter ? this.ports.list(signal) : ports.list(filter, signal)),
        get: (id, signal) => this.ports.find(id, signal),
        update: (id, { security_groups }, _, signal) => this.ports.update(id, { security_groups }, signal),
        replaceTags: async (id, tags, signal) => {
          await this.ports.update(id, { tags }, signal);
        },
      },
      floatingIPs: {
        list: async ({ floating_ip_address: address }, signal) => {
          const all = await this.floatingIPs.list(signal);
          return address === undefined ? all : all.filter((one) => one.floating_ip_address === address);
        },
        create: async (body) => this.#allocate(body),
        update: (id, body, _, signal) =>
          this.floatingIPs.update(id, body.port_id === null ? { ...body, fixed_ip_address: null } : body, signal),
        delete: async (id) => this.floatingIPs.write(id, undefined),
      },
      securityGroups: {
        list: (_, signal) => this.groups.list(signal),
        create: async (body) => this.groups.put(securityGroup.parse({ ...body, id: newID() })),
        update: (id, body, _, signal) => this.groups.update(id, body, signal),
        delete: async (id) => this.groups.write(id, undefined),
      },
      securityGroupRules: { create: async (body) => this.#addRule(body), delete: async (id) => this.#deleteRule(id) },
    };
  }

  /** A port that is deleted lets go of its floating IPs. */
  async vacate(portID: string, signal: AbortSignal): Promise<void> {
    for (const one of await this.floatingIPs.list(signal)) {
      if (one.port_id === portID) this.floatingIPs.put({ ...one, port_id: null, fixed_ip_address: null });
    }
  }

  #allocate(body: FloatingIPBody): FloatingIP {
    if (body.floating_ip_address === undefined) {
      return this.floatingIPs.put(floatingIP.parse({ ...body, id: newID(), floating_ip_address: "a new floating IP" }));
    }
    this.assumptions.add(
      `berth would ask Neutron for ${body.floating_ip_address}, which becomes the Service's address if that is granted; this plan assumes not, as by default only administrators may choose`,
    );
    throw new ApiError("only administrators may choose an address", { service: "neutron", status: 403 });
  }

  #addRule(body: SecurityGroupRuleBody) {
    const rule = securityGroupRule.parse({ ...UNSET, ...body, id: newID() });
    const group = this.groups.get(rule.security_group_id);
    if (group) this.groups.put({ ...group, security_group_rules: [...group.security_group_rules, rule] });
    return rule;
  }

  #deleteRule(id: string): void {
    const group = this.groups.all().find(({ security_group_rules }) => security_group_rules.some((r) => r.id === id));
    if (group)
      this.groups.put({ ...group, security_group_rules: group.security_group_rules.filter((r) => r.id !== id) });
  }
}
