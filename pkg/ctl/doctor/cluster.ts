import type { InterfacePolicy } from "../../apis/interface-policy.ts";
import { interfacePolicies, nodeInterfaceSets, nodeNetworkConfigs } from "../../apis/resources.ts";
import { claimOf } from "../../controllers/service/claim.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { KubeObject, Service } from "../../kube/objects.ts";
import { keyOf, type Resource, services } from "../../kube/resources.ts";
import { some } from "../../runtime/some.ts";
import { listIfInstalled } from "../installed.ts";
import type { Session } from "../session.ts";
import { type Checks, fail, type Outcome, pass, skipped, softened, worded } from "./check.ts";

export async function reachCluster(checks: Checks, session: Session): Promise<KubeClient | undefined> {
  const kube = await checks.read("cluster", "API server", () => session.kube());
  if (kube) checks.add("cluster", "API server", pass(`${(await session.connection()).server.origin} answers`));
  return kube;
}

/** Resolves to the cluster's ID. */
export async function checkClusterID(checks: Checks, session: Session): Promise<string | undefined> {
  return checks.read("cluster", "ID", async (signal) => {
    const { id } = await session.cluster();
    const { items } = await (await session.kube()).list(services, signal);
    checks.add("cluster", "ID", judgeClusterID(id, items));
    return id;
  });
}

function judgeClusterID(clusterID: string, all: readonly Service[]): Outcome {
  const strays = all.flatMap((service) => {
    const claim = claimOf(service, { clusterID, defaultBackend: "", backends: [], finalizes: false });
    return claim.kind === "refuse" && claim.reason === "ClusterIDMismatch" ? { key: keyOf(service), ...claim } : [];
  });
  const [first] = strays;
  if (!first) return pass(`${clusterID}, and no Service records another`);
  return worded("fail", `berth would not serve ${some(strays.map(({ key }) => key))}; ${first.message}`, "");
}

/** Interfaces and pools are in use once a policy asks for them. Resolves to the policies. */
export async function checkPolicies(checks: Checks, kube: KubeClient): Promise<readonly InterfacePolicy[]> {
  const read = async (signal: AbortSignal) => {
    const policies = (await listIfInstalled(kube, interfacePolicies, signal)) ?? [];
    const pools = policies.some(({ spec }) => spec.interfaces.some(({ podIPs }) => podIPs));
    const kinds: Resource<KubeObject>[] = pools ? [nodeInterfaceSets, nodeNetworkConfigs] : [nodeInterfaceSets];
    let outcome = skipped("there is none, so interfaces and pod IPs are not checked");
    if (policies.length > 0) {
      const lists = await Promise.all(kinds.map((kind) => listIfInstalled(kube, kind, signal)));
      const missing = kinds.filter((_, index) => !lists[index]).map(({ kind }) => kind);
      outcome =
        missing.length > 0
          ? fail(`there is no CRD for ${missing.join(" or ")}`, "kubectl apply -f manifests/crds")
          : pass(`${policies.length} found, and the other CRDs are installed`);
    }
    checks.add("cluster", "InterfacePolicies", outcome);
    return policies;
  };
  return (await checks.read("cluster", "InterfacePolicies", read, softened)) ?? [];
}
