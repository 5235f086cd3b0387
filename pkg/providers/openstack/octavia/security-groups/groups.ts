import { RefusedError } from "../../../../cloudprovider/errors.ts";
import type { LoadBalancedService, Notice } from "../../../../cloudprovider/loadbalancer.ts";
import type { PlanStep } from "../../../../cloudprovider/provider.ts";
import { familyOf } from "../../../../net/address.ts";
import { ApiError, isNotFound } from "../../../../openstack/errors.ts";
import type { SecurityGroup, SecurityGroupRule } from "../../../../openstack/neutron.ts";
import { Snapshot } from "../../../../runtime/snapshot.ts";
import { translating } from "../../errors.ts";
import { CachedList } from "../../cached-list.ts";
import type { NeutronContext } from "../neutron-context.ts";
import { mayUseOctavia } from "../tenancy.ts";
import { type Member, MemberPorts, type Seat } from "./member-ports.ts";
import { groupDescription, groupName, groupsOf, isMarked, leftovers } from "./ownership.ts";
import { type GroupPlan, planGroup, warningsFor } from "./plan.ts";
import { type Opening, openingsFor } from "./rules.ts";

export interface GroupRequest {
  readonly service: LoadBalancedService;
  /** `manage-security-groups`. */
  readonly managed: boolean;
  readonly memberSubnetID: string | undefined;
  /** Every selected Node, with or without endpoints. */
  readonly members: readonly Member[];
  /** Members see the client's own address, as they do with OVN. */
  readonly preservesClientIP: boolean;
}

/** One security group for each Service, which opens its node ports on its members. */
export class SecurityGroups {
  readonly #context: NeutronContext;
  readonly #groups: CachedList<SecurityGroup>;
  readonly #ports: MemberPorts;
  /** By subnet. A subnet's range never changes. */
  readonly #ranges = new Map<string, Snapshot<string>>();

  constructor(context: NeutronContext) {
    const { cloud, clock } = context;
    this.#context = context;
    this.#ports = new MemberPorts(context);
    this.#groups = new CachedList(clock, async (signal) => {
      try {
        return await cloud.neutron.securityGroups.list({ project_id: await cloud.projectID(signal) }, signal);
      } catch (error) {
        // This Neutron has no security groups.
        if (isNotFound(error, "HTTPNotFound")) return [];
        throw error;
      }
    });
  }

  /** Costs no call if nothing is to change, with the option on or off. */
  async ensure(request: GroupRequest, signal: AbortSignal): Promise<{ readonly warnings: readonly Notice[] }> {
    if (!request.managed) await this.release(request.service, signal);
    // With no member, the ports are unknown, and what was open stays open.
    if (!request.managed || request.members.length === 0) return { warnings: [] };
    return { warnings: await translating(this.#converge(request, signal)) };
  }

  async release(service: LoadBalancedService, signal: AbortSignal): Promise<void> {
    const { own } = groupsOf(this.#context.cluster, service, await translating(this.#groups.all(signal)));
    await translating(this.#remove(own, signal));
  }

  /** Lists anew, so that the next passes find what was changed by hand, and deletes what was left over. */
  async resync(signal: AbortSignal): Promise<void> {
    const { cluster, services } = this.#context;
    this.#ports.expire();
    const groups = await translating(this.#groups.refresh(signal));
    await translating(this.#remove(leftovers(cluster, services().filter(mayUseOctavia), groups), signal));
  }

  async #converge(request: GroupRequest, signal: AbortSignal): Promise<readonly Notice[]> {
    const { service, members, memberSubnetID, preservesClientIP } = request;
    const { cluster } = this.#context;
    const groups = await this.#groups.all(signal);
    const { own, foreign } = groupsOf(cluster, service, groups);
    if (foreign[0] && !own[0]) {
      const message = `the security group ${foreign[0].id} has this Service's name and another cluster's mark; set --cluster-id to the ID in its description, or delete it`;
      throw new RefusedError("ForeignSecurityGroup", message);
    }
    const { seats, unseated } = await this.#ports.locate(members, memberSubnetID, signal);
    const warnings = warningsFor(seats, unseated, preservesClientIP && service.sourceRanges !== undefined);
    if (seats.length === 0) return warnings;
    const openings = openingsFor(service, await this.#balancerRanges(memberSubnetID, seats, signal), preservesClientIP);
    const group = own[0] ?? (await this.#create(service, signal));
    const bearers = await this.#ports.bearing(group.id, signal);
    const plan = planGroup({ group, inherited: !isMarked(cluster, group), groups, bearers }, openings, seats);
    await this.#execute(group, this.#steps(service, group, plan), signal);
    await this.#remove(own.slice(1), signal);
    return warnings;
  }

  /** The member subnet's range, and for members of a family that it lacks, their own subnets'. */
  async #balancerRanges(
    memberSubnetID: string | undefined,
    seats: readonly Seat[],
    signal: AbortSignal,
  ): Promise<string[]> {
    const given = memberSubnetID ? [await this.#range(memberSubnetID, signal)] : [];
    const rest = seats.filter(({ member }) => !given.map(familyOf).includes(familyOf(member.address)));
    const subnets = new Set(rest.map(({ subnetID }) => subnetID));
    return [...given, ...(await Promise.all([...subnets].map((id) => this.#range(id, signal))))];
  }

  #range(subnetID: string, signal: AbortSignal): Promise<string> {
    const { cloud, clock } = this.#context;
    const range =
      this.#ranges.get(subnetID) ??
      new Snapshot(clock, async (shared) => {
        const subnet = await cloud.neutron.subnets.get(subnetID, shared);
        if (subnet) return subnet.cidr;
        throw new RefusedError(
          "SubnetNotFound",
          `Neutron shows no subnet ${JSON.stringify(subnetID)}; correct member-subnet-id`,
        );
      });
    this.#ranges.set(subnetID, range);
    return range.get(Infinity, signal);
  }

  async #create(service: LoadBalancedService, signal: AbortSignal): Promise<SecurityGroup> {
    const { cloud, cluster, log } = this.#context;
    const body = { name: groupName(service), description: groupDescription(cluster, service) };
    const group = await this.#groups.put(cloud.neutron.securityGroups.create(body, signal));
    log.info("Created a security group", { service: service.key, group: group.id });
    return group;
  }

  #steps(
    service: LoadBalancedService,
    group: SecurityGroup,
    { open, close, join, leave, remnants }: GroupPlan,
  ): PlanStep[] {
    const { cloud, cluster } = this.#context;
    const inherited = !isMarked(cluster, group);
    const rules: PlanStep[] = [];
    if (open.length + close.length > 0)
      rules.push({ name: "set the rules", run: (signal) => this.#setRules(group, open, close, signal) });
    // The in-tree provider's rules open the Service's own ports to everyone, and must never reach a Node.
    const joins = join.map((port) => this.#ports.step("add", group.id, port, inherited ? namesOf(rules) : []));
    const steps = [...rules, ...joins, ...leave.map((port) => this.#ports.step("remove", group.id, port))];
    if (!inherited) return steps;
    // The mark comes last, because it says that nothing of a predecessor's is left.
    const adopt = async (signal: AbortSignal): Promise<void> => {
      for (const { id } of remnants) await cloud.neutron.securityGroupRules.delete(id, {}, signal);
      const description = groupDescription(cluster, service);
      await this.#groups.put(cloud.neutron.securityGroups.update(group.id, { description }, {}, signal));
    };
    return [...steps, { name: "adopt", needs: namesOf(steps), run: adopt }];
  }

  /** Opens before it closes, so that no client is cut off. Egress rules go first, to make room in the quota. */
  async #setRules(
    group: SecurityGroup,
    open: readonly Opening[],
    close: readonly SecurityGroupRule[],
    signal: AbortSignal,
  ): Promise<void> {
    const { securityGroupRules } = this.#context.cloud.neutron;
    const closing = async (direction: string): Promise<void> => {
      for (const rule of close) if (rule.direction === direction) await securityGroupRules.delete(rule.id, {}, signal);
    };
    const rules = group.security_group_rules.filter((rule) => !close.includes(rule));
    await closing("egress");
    for (const { protocol, port, cidr } of open) {
      const where = { security_group_id: group.id, direction: "ingress", ethertype: familyOf(cidr) };
      const body = { ...where, protocol, port_range_min: port, port_range_max: port, remote_ip_prefix: cidr };
      try {
        rules.push(await securityGroupRules.create(body, signal));
      } catch (error) {
        if (!(error instanceof ApiError && error.kind === "SecurityGroupRuleExists")) throw error;
        this.#groups.doubt();
      }
    }
    await closing("ingress");
    this.#groups.set({ ...group, security_group_rules: rules });
  }

  async #remove(groups: readonly SecurityGroup[], signal: AbortSignal): Promise<void> {
    const { cloud, log } = this.#context;
    for (const group of groups) {
      const leaves = (await this.#ports.bearing(group.id, signal)).map((port) =>
        this.#ports.step("remove", group.id, port),
      );
      // Neutron takes the rules that name the group out of other groups too.
      const run = (limited: AbortSignal) =>
        this.#groups.drop(group.id, cloud.neutron.securityGroups.delete(group.id, {}, limited));
      await this.#execute(group, [...leaves, { name: "delete", needs: namesOf(leaves), run }], signal);
      log.info("Deleted a security group", { group: group.id, name: group.name });
    }
  }

  async #execute({ name }: SecurityGroup, steps: readonly PlanStep[], signal: AbortSignal): Promise<void> {
    if (steps.length === 0) return;
    try {
      await this.#context.plans.execute({ name: `security group ${name}`, steps }, signal);
    } catch (error) {
      this.#groups.doubt();
      this.#ports.expire();
      throw error;
    }
  }
}

const namesOf = (steps: readonly PlanStep[]): string[] => steps.map(({ name }) => name);
