import { POLICIES, POOLS, SETS } from "../../support/interface-api.ts";
import type { Stage } from "../scenario.ts";
import { machine, register } from "./node-machines.ts";

const SELECTED = { labels: { pool: "storage" } };

/** Tells of every link what an agent would that does as its set says. */
async function reportLinks({ api }: Stage, set) {
  const links = set.spec.interfaces.map(({ slot, portID, state }) => {
    return { slot, portID, phase: state === "Present" ? "Configured" : "Released" };
  });
  const gist = (all = []) => all.map(({ slot, portID, phase }) => `${slot} ${portID} ${phase}`).join();
  if (gist(links) === gist(set.status?.links)) return;
  await api("PATCH", `${SETS}/${set.metadata.name}/status`, { status: { links } });
}

/** The Node `worker` with its agent, the network `storage`, and what a user does with a policy of that name. */
export async function interfaceSite(stage: Stage, entry: object = {}) {
  const { api, cloud, kube } = stage;
  const { id: network_id } = await cloud.create("neutron", "network", { name: "storage" });
  const addressing = { network_id, ip_version: 4, cidr: "10.20.0.0/24", enable_dhcp: false };
  const subnet = await cloud.create("neutron", "subnet", addressing);
  const server = await machine(stage, "worker", SELECTED);
  const only = async (collection: string) => (await api("GET", collection)).items[0];

  const site = {
    server,
    set: () => only(SETS),
    policy: () => only(POLICIES),
    pool: () => only(POOLS),
    ports: () => cloud.list("neutron", "ports", `network_id=${network_id}`),

    createPolicy: () =>
      api("POST", POLICIES, {
        apiVersion: "berth-ccm.dev/v1alpha1",
        kind: "InterfacePolicy",
        metadata: { name: "storage" },
        spec: {
          nodeSelector: { matchLabels: SELECTED.labels },
          interfaces: [{ name: "data", subnet: { id: subnet.id }, ...entry }],
        },
      }),
    deletePolicy: () => api("DELETE", `${POLICIES}/storage`),
    /** As someone does who will not wait for berth. */
    forceDeletePolicy: async () => {
      await site.deletePolicy();
      await api("PATCH", `${POLICIES}/storage`, { metadata: { finalizers: null } });
    },

    registerNode: () => register(stage, "worker", server, SELECTED),
    /** Also deletes what the Node owns, as Kubernetes' garbage collector does. */
    deleteNode: async () => {
      await kube.deleteNode("worker");
      for (const collection of [SETS, POOLS]) await api("DELETE", collection);
    },

    /** The ID of the network's one port, once the server has it and the set and the policy say so. */
    attachedPort: async (): Promise<string | undefined> => {
      const [set, policy, [port, another]] = await Promise.all([site.set(), site.policy(), site.ports()]);
      const isReady = (object) =>
        !object?.metadata.deletionTimestamp &&
        object?.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True");
      const isUp = isReady(set) && isReady(policy) && !another && port?.device_id === server.id;
      return isUp && set.spec.interfaces[0].portID === port.id ? port.id : undefined;
    },
  };

  stage.actor(async () => {
    const set = await site.set();
    if (set && (await kube.getNode("worker"))) await reportLinks(stage, set);
  });
  return site;
}
