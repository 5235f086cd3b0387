import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Cluster } from "./cluster.ts";
import { tempDir, until } from "./process.ts";

const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const ACCOUNTS = "/api/v1/namespaces/kube-system/serviceaccounts";

export interface Rule {
  readonly apiGroups: string[];
  readonly resources: string[];
  readonly verbs: string[];
}

/** A ServiceAccount in kube-system with a ClusterRole of the same name. Each `name` can be made once in a cluster. */
export async function createAccount(cluster: Cluster, name: string, rules: Rule[]) {
  const { api } = cluster;
  const account = { namespace: "kube-system", name };
  await api("POST", ACCOUNTS, { metadata: account });

  /** Binds one more ClusterRole, and waits until its first rule has taken effect. */
  async function grant(role: string, granted: Rule[]) {
    await api("POST", `${RBAC}/clusterroles`, { metadata: { name: role }, rules: granted });
    await api("POST", `${RBAC}/clusterrolebindings`, {
      metadata: { name: role },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: role },
      subjects: [{ kind: "ServiceAccount", ...account }],
    });
    const [{ apiGroups, resources, verbs }] = granted;
    const [resource, subresource] = resources[0].split("/");
    const resourceAttributes = { group: apiGroups[0], resource, subresource, verb: verbs[0] };
    const spec = { user: `system:serviceaccount:kube-system:${name}`, resourceAttributes };
    const review = () => api("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec });
    await until(`the role ${role} to take effect`, async () => (await review()).status.allowed);
  }
  await grant(name, rules);

  const folder = tempDir();
  cpSync(cluster.inClusterEnv.BERTH_SERVICE_ACCOUNT_DIR, folder, { recursive: true });
  const { status } = await api("POST", `${ACCOUNTS}/${name}/token`, { spec: { expirationSeconds: 86_400 } });
  writeFileSync(join(folder, "token"), status.token);
  /** `env` is what its Pod would find. */
  return { env: { ...cluster.inClusterEnv, BERTH_SERVICE_ACCOUNT_DIR: folder }, grant };
}

const core = (resources: string, verbs: string): Rule => ({
  apiGroups: [""],
  resources: resources.split(" "),
  verbs: verbs.split(" "),
});

/**
 * An account with the role that OCCM is deployed with: no reviews, EndpointSlices or Pods, and no `get` on Services.
 * The `older` copy also lacks services/status. Pass its `env` to `startCCM`.
 */
export function occmAccount(cluster: Cluster, { older = false } = {}) {
  return createAccount(cluster, older ? "cloud-controller-manager-older" : "cloud-controller-manager", [
    core("nodes", "get list watch update patch delete"),
    core(older ? "nodes/status" : "nodes/status services/status", "patch"),
    core("services", "list watch patch update"),
    core("events", "create patch update"),
    core("serviceaccounts", "get create"),
    core("serviceaccounts/token", "create"),
    core("configmaps secrets endpoints persistentvolumes", "get list watch"),
    { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["get", "create", "update"] },
  ]);
}
