import { interfacePolicies, nodeInterfaceSets } from "../../apis/resources.ts";
import type { Cluster } from "../../cloudprovider/provider.ts";
import type { Config } from "../../config/config.ts";
import { retainedSlotsOf } from "../../controllers/interfaces/policy/wanted.ts";
import { involvesLoadBalancer } from "../../controllers/service/host.ts";
import { recordOf } from "../../controllers/service/record.ts";
import { serviceView } from "../../controllers/service/view.ts";
import { readyCondition } from "../../controllers/service/writer.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { nodes, type Resource, services } from "../../kube/resources.ts";
import { readClusterID } from "../../manager/cluster-id.ts";
import type { Census } from "../../providers/openstack/orphans/claims.ts";
import { targetOf } from "../../providers/openstack/provider-id.ts";
import { listIfInstalled } from "../installed.ts";
import { checkIdentity, type Identity, type Witness } from "./identity.ts";

/** Reads all that can claim a cloud resource, in every namespace. Rejects if any list fails. */
export async function takeCensus(
  kube: KubeClient,
  cluster: Cluster,
  { openstack, gateway }: Config,
  signal: AbortSignal,
): Promise<Census & Identity> {
  const list = async <T extends KubeObject>(kind: Resource<T>) => (await kube.list(kind, signal)).items;
  const [ownID, allServices, allNodes, sets, policies] = await Promise.all([
    readClusterID(kube, signal),
    list(services),
    list(nodes),
    listIfInstalled(kube, nodeInterfaceSets, signal),
    listIfInstalled(kube, interfacePolicies, signal),
  ]);
  const serverOf = ({ spec: { providerID } }: { readonly spec: { readonly providerID?: string } }): string[] => {
    const target = targetOf({ name: "", providerID }, openstack?.auth.region);
    return target.kind === "id" ? [target.id] : [];
  };
  const nodeServers = new Set(allNodes.flatMap(serverOf));
  const witnesses: Witness[] = [
    ...allServices.flatMap((service) => {
      const record = recordOf(service);
      if (!record) return [];
      // Another controller gives a copied Service an address too. That may cast doubt, but only berth's condition proves.
      const isVouched = record.cluster !== cluster.id || readyCondition(service)?.status === "True";
      return { clusterID: record.cluster, served: isVouched && Boolean(service.status.loadBalancer?.ingress?.length) };
    }),
    ...(sets ?? []).map((set) => ({
      clusterID: set.spec.clusterID,
      served: serverOf(set).some((id) => nodeServers.has(id)),
    })),
  ];
  return {
    cluster,
    ...checkIdentity(cluster.id, ownID, witnesses),
    services: allServices.filter(involvesLoadBalancer).map(serviceView),
    serverIDs: new Set([...nodeServers, ...(sets ?? []).flatMap(serverOf)]),
    named: [
      ...(sets ?? []).flatMap(({ spec }) => spec.interfaces.map(({ portID }) => portID)),
      ...(gateway?.agents.flatMap(({ portID }) => portID ?? []) ?? []),
      ...(gateway?.additionalAddressPairs ?? []),
    ],
    retainedSlots: sets && policies && retainedSlotsOf(policies),
  };
}
