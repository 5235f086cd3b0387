import { serviceAccounts } from "../../kube/accounts.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isForbidden } from "../../kube/errors.ts";
import { type Account, accountMay } from "../../kube/rights.ts";
import { type Feature, NEEDS, type Right } from "../../kube/roles.ts";
import { NEEDS as ENDPOINT_NEEDS } from "../../loadbalancer/gateway.ts";
import type { Hosted } from "../../manager/manager.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { type Checks, fail, type Outcome, pass, skipped, softened, warn } from "./check.ts";
import { runs, type Uses } from "./uses.ts";

/** Under `--use-service-account-credentials` their controllers write as Kubernetes' own accounts. */
const DELEGATED: readonly Feature[] = ["nodes", "nodeDeletion", "routes", "services"];
const READING = ["get", "list", "watch"];

export function featuresOf(hosted: Hosted, uses: Uses, securePort: boolean): Feature[] {
  const { config } = hosted;
  const needs = [
    ...(uses.gateway ? [ENDPOINT_NEEDS[uses.gateway.backendLayer]] : []),
    ...(uses.octavia ? ["local"] : []),
  ];
  const endpoints = runs(hosted, "endpoints") ? needs : [];
  const sinks = runs(hosted, "notify") ? (config.notifications?.sinks ?? []) : [];
  const events = sinks.flatMap((sink) => sink.events);
  const wanted: Readonly<Record<Feature, boolean>> = {
    clusterID: hosted.cluster.id === undefined,
    events: true,
    election: hosted.election !== undefined,
    nodes: uses.nodes,
    nodeDeletion: uses.nodeDeletion,
    routes: uses.routerID !== undefined,
    services: needs.length > 0,
    endpointSlices: endpoints.some((need) => need !== "none"),
    podBackends: endpoints.includes("pods"),
    notifications: events.some((type) => type !== "cluster.load"),
    loadReports: events.includes("cluster.load"),
    interfaces: uses.interfaces,
    podIPs: uses.podIPs,
    securePort,
    controllerAccounts: hosted.ownAccounts,
  };
  return (Object.keys(wanted) as Feature[]).filter((feature) => wanted[feature]);
}

/** Resolves to whether the account's rights can be asked about. */
export async function checkAccount(checks: Checks, kube: KubeClient, account: Account): Promise<boolean> {
  const shown = `${account.namespace}/${account.name}`;
  const exists = await checks.read("rbac", "account", async (signal) => {
    try {
      return (await kube.get(serviceAccounts, account, signal)) !== undefined;
    } catch (error) {
      if (isForbidden(error)) return "hidden";
      throw error;
    }
  });
  if (exists === undefined) return false;
  const absent = warn(
    `the ServiceAccount ${shown} does not exist yet, so its rights are not checked`,
    "install the chart or manifests/rbac.yaml, or name the account to use with --service-account",
  );
  if (exists === "hidden") checks.add("rbac", "account", skipped(`you may not see whether ${shown} exists`));
  else checks.add("rbac", "account", exists ? pass(`${shown} exists`) : absent);
  return exists !== false;
}

interface Patient {
  readonly account: Account;
  readonly hosted: Hosted;
  readonly features: readonly Feature[];
}

export async function checkRights(checks: Checks, kube: KubeClient, patient: Patient): Promise<void> {
  const { account, hosted, features } = patient;
  const { election, migration, config } = hosted;
  const places = {
    leaseNamespace: election?.lease.namespace ?? "",
    leaseNames: [election?.lease.name, migration?.leaseName].filter((name) => name !== undefined),
    ledgerNamespace: config.notifications?.ledgerNamespace ?? "",
  };
  const rightsOf = (feature: Feature): readonly Right[] => NEEDS[feature].rights(places);
  const keyOf = (right: Right) => `${right.verb} ${describe(right)}`;
  const distinct = new Map(features.flatMap(rightsOf).map((right) => [keyOf(right), right]));
  const ask = async (signal: AbortSignal) => {
    const refusal = async ([key, right]: [string, Right]) =>
      (await accountMay(kube, account, right, signal)) ? [] : key;
    return new Set((await Promise.all(Array.from(distinct, refusal))).flat());
  };
  // That the operator may not ask says nothing against berth.
  const refused = await checks.read("rbac", "rights", ask, softened);
  if (!refused) return;

  const lacking = (feature: Feature) => rightsOf(feature).filter((right) => refused.has(keyOf(right)));
  const delegates = hosted.ownAccounts && lacking("controllerAccounts").length === 0;
  const blamed = new Set<string>();
  for (const feature of features) {
    const isOwn = ({ verb }: Right) => !delegates || !DELEGATED.includes(feature) || READING.includes(verb);
    const missing = lacking(feature).filter(isOwn);
    const optional = "optional" in NEEDS[feature] || (feature === "election" && config.origin === "lbaas");
    const fresh = missing.filter((right) => !blamed.has(keyOf(right)));
    if (!optional) for (const right of missing) blamed.add(keyOf(right));
    const outcome = missing.length > 0 && fresh.length === 0 ? repeated(missing) : judge(feature, missing);
    checks.add("rbac", feature, optional ? softened(outcome) : outcome);
  }
}

const repeated = (missing: readonly Right[]): Outcome => skipped(`it too needs to ${listed(missing)}`);

function judge(feature: Feature, missing: readonly Right[]): Outcome {
  if (missing.length === 0) return pass("allowed");
  return fail(`a right is missing, so ${NEEDS[feature].cost}`, `let the account ${listed(missing)}`);
}

const listed = (rights: readonly Right[]): string =>
  Array.from(groupBy(rights, describe), ([what, some]) => `${some.map(({ verb }) => verb).join(", ")} ${what}`).join(
    "; ",
  );

/** As `kubectl auth can-i` spells it. */
function describe({ group, resource, subresource, name, namespace }: Right): string {
  const kind = [[resource, group].filter(Boolean).join("."), subresource].filter(Boolean).join("/");
  return [kind, name, namespace && `in ${namespace}`].filter(Boolean).join(" ");
}
