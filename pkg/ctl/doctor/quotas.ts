import type { Usage } from "../../openstack/neutron.ts";
import { fail, type Outcome, pass, skipped, softened, warn } from "./check.ts";
import { makesPorts, managesGroups, octaviaFloats, type Site } from "./site.ts";

const LOW = { count: 3, share: 0.1 };

const QUOTAS = [
  { subject: "ports", resource: "port", option: "--ports", isUsed: makesPorts },
  {
    subject: "floating IPs",
    resource: "floatingip",
    option: "--floating-ips",
    isUsed: (site: Site) => site.uses.gateway?.floatingIPs === true || octaviaFloats(site),
  },
  { subject: "security groups", resource: "security_group", option: "--secgroups", isUsed: managesGroups },
  {
    subject: "security group rules",
    resource: "security_group_rule",
    option: "--secgroup-rules",
    isUsed: managesGroups,
  },
];

export async function checkNeutronQuotas(site: Site, extensions: ReadonlySet<string>): Promise<void> {
  const { checks, cloud, projectID } = site;
  const quotas = QUOTAS.filter(({ isUsed }) => isUsed(site));
  if (quotas.length === 0) return;
  if (!extensions.has("quota_details"))
    return checks.add("quotas", "neutron", skipped("it does not tell what is used"));
  // berth-ccm never reads them, so a cloud that hides them does it no harm.
  const all = await checks.read("quotas", "neutron", (signal) => cloud.neutron.usage(projectID, signal), softened);
  if (!all) return;
  for (const { subject, resource, option } of quotas) {
    const usage = all[resource];
    checks.add("quotas", subject, usage ? judgeHeadroom(usage, `quota set ${option}`) : skipped("neutron has none"));
  }
}

/** `command` is the part of the `openstack` command that raises the limit. */
export function judgeHeadroom({ limit, used, reserved }: Usage, command: string): Outcome {
  const taken = used + reserved;
  if (limit < 0) return pass(`${taken} used, with no limit`);
  const detail = `${taken} of ${limit} used`;
  const fix = `delete what berthctl orphans finds, or have the limit raised: openstack ${command} N PROJECT`;
  if (taken >= limit) return fail(`${detail}, so berth can create none`, fix);
  return limit - taken < Math.max(LOW.count, limit * LOW.share) ? warn(detail, fix) : pass(detail);
}
