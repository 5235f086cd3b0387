import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ApiFailure, type Cluster } from "./cluster.ts";
import { repository } from "./paths.ts";
import { tempDir, until } from "./process.ts";

export const POLICIES = "/apis/berth-ccm.dev/v1alpha1/interfacepolicies";
export const SETS = "/apis/berth-ccm.dev/v1alpha1/nodeinterfacesets";
export const POOLS = "/apis/berth-ccm.dev/v1alpha1/nodenetworkconfigs";

const AGENT_ACCOUNT = "/api/v1/namespaces/kube-system/serviceaccounts/berth-node";

/** Installs the shipped CRDs, and the agent's role and admission policy, and waits until the kinds are served. */
export async function installInterfaceAPI({ kubectl, api }: Cluster): Promise<void> {
  const files = ["crds", "node/admission.yaml", "node/rbac.yaml"].flatMap((file) => [
    "-f",
    repository("manifests", file),
  ]);
  await kubectl("apply", "--server-side", "--validate=false", ...files);
  const served = (collection: string) =>
    api("GET", collection).catch((error) => {
      if (!(error instanceof ApiFailure)) throw error;
    });
  for (const collection of [POLICIES, SETS, POOLS]) await until(`${collection} to be served`, () => served(collection));
}

/** What the API server says in refusing a request, or "accepted". */
export async function answerTo(request: Promise<unknown>): Promise<string> {
  try {
    await request;
    return "accepted";
  } catch (error) {
    if (!(error instanceof ApiFailure)) throw error;
    return `${error.status} ${JSON.parse(error.message.slice(error.message.indexOf("{"))).message}`;
  }
}

/** A token of the agent's ServiceAccount. That of a Node, or of a Pod on one, names the Node. */
export async function agentToken({ api }: Cluster, boundTo?: { kind: "Node" | "Pod"; name: string }): Promise<string> {
  const spec = { expirationSeconds: 86_400, boundObjectRef: boundTo && { apiVersion: "v1", ...boundTo } };
  return (await api("POST", `${AGENT_ACCOUNT}/token`, { spec })).status.token;
}

/** The environment of that Node's agent in its Pod. The Node must exist, and the token dies with it. */
export async function agentPodEnv(cluster: Cluster, nodeName: string) {
  const folder = tempDir();
  cpSync(cluster.inClusterEnv.BERTH_SERVICE_ACCOUNT_DIR, folder, { recursive: true });
  writeFileSync(join(folder, "token"), await agentToken(cluster, { kind: "Node", name: nodeName }));
  return { ...cluster.inClusterEnv, BERTH_SERVICE_ACCOUNT_DIR: folder, NODE_NAME: nodeName };
}
