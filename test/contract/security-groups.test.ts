import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { addNetwork, clientOf, contractCloud, idsOf, outcome, signal } from "./contract.ts";

let cloud;
let neutron;
let network_id;
beforeAll(async () => {
  cloud = await contractCloud({ bare: true });
  ({ neutron } = clientOf(cloud));
  ({ network_id } = await addNetwork(cloud, "10.1.0.0/24"));
});

const newGroup = (name = "group") => neutron.securityGroups.create({ name }, signal);
const rulesOf = async ({ id }) => (await neutron.securityGroups.list({ id }, signal))[0].security_group_rules;
const addRule = ({ id }, fields = {}) => {
  const rule = { direction: "ingress", ethertype: "IPv4", protocol: "TCP", port_range_min: 80, port_range_max: 80 };
  return neutron.securityGroupRules.create({ security_group_id: id, ...rule, ...fields }, signal);
};

describe("a security group", () => {
  test("begins with two rules that let everything out, and lists carry its rules", async () => {
    const group = await newGroup();
    expect(group.security_group_rules).toMatchObject([0, 1].map(() => ({ direction: "egress", protocol: null })));
    const rule = await addRule(group, { remote_ip_prefix: "10.1.0.0/24", description: "mine" });
    expect(rule).toMatchObject({ protocol: "tcp", remote_group_id: null });
    for (const { id } of [...group.security_group_rules, group.security_group_rules[0]]) {
      await neutron.securityGroupRules.delete(id, {}, signal);
    }
    expect(await rulesOf(group)).toEqual([rule]);
  });

  test("refuses a rule that it has, however it is spelt, and one of mixed families", async () => {
    const group = await newGroup();
    await addRule(group);
    const twin = addRule(group, { protocol: "tcp", remote_ip_prefix: "0.0.0.0/0", description: "other" });
    expect(await outcome(twin)).toBe("409 SecurityGroupRuleExists");
    expect(await outcome(addRule(group, { remote_ip_prefix: "fd00::/64" }))).toBe(
      "400 SecurityGroupRuleParameterConflict",
    );
  });

  test("cannot go while a port has it, and then takes along the rules that admit it", async () => {
    const [group, other] = [await newGroup(), await newGroup()];
    await addRule(other, { remote_group_id: group.id });
    const { id, security_groups } = await neutron.ports.create({ network_id }, signal);
    expect(security_groups).toEqual(idsOf(await neutron.securityGroups.list({ name: "default" }, signal)));
    await neutron.ports.update(id, { security_groups: [...security_groups, group.id] }, {}, signal);
    expect(idsOf(await neutron.ports.list({ security_groups: group.id }, signal))).toEqual([id]);
    const remove = () => outcome(neutron.securityGroups.delete(group.id, {}, signal));
    expect(await remove()).toBe("409 SecurityGroupInUse");

    await neutron.ports.update(id, { security_groups }, {}, signal);
    expect([await remove(), await remove()]).toEqual(["ok", "ok"]);
    expect(await rulesOf(other)).toHaveLength(2);
  });

  test("does not fit a port without port security", async () => {
    const security_groups = [(await newGroup()).id];
    const fields = { network_id, port_security_enabled: false };
    const refused = neutron.ports.create({ ...fields, security_groups }, signal);
    expect(await outcome(refused)).toBe("400 PortSecurityAndIPRequiredForSecurityGroups");
    const { id } = await neutron.ports.create(fields, signal);
    const update = neutron.ports.update(id, { security_groups }, {}, signal);
    expect(await outcome(update)).toBe("400 PortSecurityAndIPRequiredForSecurityGroups");
  });

  test("is refused past the quota of groups or of rules", async () => {
    const group = await newGroup();
    onTestFinished(() => cloud.setQuota({ security_group: -1, security_group_rule: -1 }));
    await cloud.setQuota({ security_group: 1 });
    expect(await outcome(newGroup())).toBe("409 OverQuota");
    await cloud.setQuota({ security_group: -1, security_group_rule: 1 });
    expect([await outcome(addRule(group)), await outcome(newGroup())]).toEqual(["409 OverQuota", "409 OverQuota"]);
  });
});
