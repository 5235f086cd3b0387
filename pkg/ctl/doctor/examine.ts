import { NO_CLUSTER_CIDR } from "../../controllers/route/controller.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Account } from "../../kube/rights.ts";
import { probeGateways } from "../../loadbalancer/agents/probe.ts";
import type { Hosted } from "../../manager/manager.ts";
import type { Session } from "../session.ts";
import { type Check, Checks, pass, worded } from "./check.ts";
import { checkClocks, type Reading } from "./clocks.ts";
import { CLOUD_AREAS, checkCloud } from "./cloud.ts";
import { checkClusterID, checkPolicies, reachCluster } from "./cluster.ts";
import { judgeGateway } from "./gateways.ts";
import { checkAccount, checkRights, featuresOf } from "./rbac.ts";
import { runs, type Uses, usesOf } from "./uses.ts";

/** What the flags say beyond the session's settings. */
export interface DoctorOptions {
  readonly account: Account;
  readonly securePort: boolean;
  readonly configureRoutes: boolean;
}

interface Visit {
  readonly checks: Checks;
  readonly session: Session;
  readonly hosted: Hosted;
  readonly uses: Uses;
  readonly kube: KubeClient | undefined;
}

/** Makes every check whose ground holds, side by side, and says of the others why they were skipped. */
export async function examine(session: Session, options: DoctorOptions): Promise<Check[]> {
  const { terminal, signal } = session.given;
  const { account, securePort, configureRoutes } = options;
  const checks = new Checks(signal);
  terminal.progress("Checking the configuration and the cluster");
  const [hosted, kube] = await Promise.all([checkConfig(checks, session), reachCluster(checks, session)]);
  if (!kube) checks.skip(["rbac"], "the cluster could not be asked");
  const hasPolicies = hosted?.provider.name === "openstack" && (runs(hosted, "interfaces") || runs(hosted, "ippool"));
  const [clusterID, hasAccount, policies = []] = await Promise.all([
    kube ? checkClusterID(checks, session) : session.given.clusterID,
    kube && checkAccount(checks, kube, account),
    kube && hasPolicies ? checkPolicies(checks, kube) : undefined,
  ]);
  if (!hosted) {
    checks.skip(
      [...(hasAccount ? (["rbac"] as const) : []), "login", ...CLOUD_AREAS, "gateways"],
      "the configuration is not valid",
    );
    checkClocks(checks, kube?.skewMs, []);
    return checks.all;
  }

  terminal.progress("Checking the rights, the cloud and the gateways");
  const uses = usesOf(hosted, configureRoutes, policies);
  if (uses.routerID !== undefined && hosted.tuning.clusterCIDRs.length === 0)
    checks.add("config", "routes", worded("fail", NO_CLUSTER_CIDR, ""));
  const visit = { checks, session, hosted, uses, kube };
  const [ofCloud, ofGateways] = await Promise.all([
    visitCloud(visit),
    visitGateways(visit, clusterID),
    kube &&
      hasAccount &&
      checkRights(checks, kube, { account, hosted, features: featuresOf(hosted, uses, securePort) }),
  ]);
  checkClocks(checks, kube?.skewMs, [...ofCloud, ...ofGateways]);
  return checks.all;
}

async function checkConfig(checks: Checks, session: Session): Promise<Hosted | undefined> {
  const settings = await checks.read("config", "flags and files", () => session.settings());
  if (!settings) return undefined;
  const { options, warnings } = settings;
  checks.add("config", "flags and files", pass(`valid, for the ${options.provider.name} provider`));
  for (const warning of warnings)
    checks.add("config", "flags and files", worded("warn", warning, "correct or remove it"));
  return options;
}

async function visitCloud({ checks, session, hosted: { provider, config }, uses, kube }: Visit): Promise<Reading[]> {
  const { openstack } = config;
  if (provider.name !== "openstack" || !openstack) {
    checks.skip(["login"], `the ${provider.name} provider uses no OpenStack`);
    return [];
  }
  const login = await checks.read("login", "keystone", async (signal) => {
    const cloud = await session.openstack();
    return cloud && { cloud, projectID: await cloud.projectID(signal) };
  });
  if (!login) {
    checks.skip(CLOUD_AREAS, "the login failed");
    return [];
  }
  checks.add("login", "keystone", pass(`logged in to the project ${login.projectID}`));
  await checkCloud({ checks, ...login, config, openstack, uses, kube });
  return [{ subject: "keystone", aheadMs: login.cloud.skewMs("keystone") }];
}

async function visitGateways(
  { checks, session, uses: { gateway } }: Visit,
  clusterID: string | undefined,
): Promise<Reading[]> {
  if (!gateway) return [];
  const { tokenLifetimeMs } = gateway;
  const probes = await probeGateways(gateway, session.env.clock, session.given.signal);
  for (const probe of probes) {
    for (const outcome of judgeGateway(probe, clusterID)) checks.add("gateways", probe.url, outcome);
  }
  return probes.map(({ url, clockAheadMs }) => ({ subject: url, aheadMs: clockAheadMs, tokenLifetimeMs }));
}
