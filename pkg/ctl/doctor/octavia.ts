import { featuresOf } from "../../providers/openstack/octavia/model/features.ts";
import { fail, type Outcome, pass, skipped, warn } from "./check.ts";
import { judgeHeadroom } from "./quotas.ts";
import { type Site, weightOf } from "./site.ts";

export async function checkOctavia(site: Site): Promise<void> {
  const { checks, cloud, projectID, openstack } = site;
  const { octavia } = cloud;
  const weigh = weightOf(site, "octavia");
  const read = async (signal: AbortSignal) => {
    const version = await octavia.version(signal);
    // Anyone may read the version. This shows that the user has Octavia's role.
    const used = (await octavia.loadBalancers.list({ project_id: projectID }, signal)).length;
    checks.add("features", "octavia", judgeVersion(version));
    return used;
  };
  const used = await checks.read("features", "octavia", read, weigh);
  if (used === undefined) return checks.add("quotas", "load balancers", skipped("octavia could not be asked"));

  const { provider } = openstack.loadBalancer;
  const headroom = async (signal: AbortSignal) =>
    judgeHeadroom(
      { used, reserved: 0, limit: await octavia.limit(projectID, signal) },
      "loadbalancer quota set --loadbalancer",
    );
  const enabled = async (signal: AbortSignal) => judgeProvider(provider ?? "", await octavia.providers(signal));
  await Promise.all([
    checks.run("quotas", "load balancers", headroom, weigh),
    provider && checks.run("features", "octavia provider", enabled, weigh),
  ]);
}

function judgeVersion(version: string): Outcome {
  const { tags, allowedCIDRs } = featuresOf(version, undefined);
  if (allowedCIDRs) return pass(`has API version ${version}`);
  const lacking = tags ? "source ranges" : "source ranges or tags, which sharing needs";
  return warn(`API version ${version} has no ${lacking}`, "serve the Services that need them from gateways");
}

function judgeProvider(provider: string, enabled: readonly string[]): Outcome {
  if (enabled.includes(provider)) return pass(`${provider} is enabled`);
  return fail(`${provider} is not enabled`, `set lb-provider to one of ${enabled.join(", ")}`);
}
