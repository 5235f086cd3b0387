import { lbaasTOML } from "../../support/lbaas-controller.ts";
import { DESCRIPTION, provisionAsLbaas, serveAsLbaas } from "../../support/lbaas-resources.ts";
import type { Scenario, Stage } from "../scenario.ts";
import { isAllocated, leadUp, serviceOwner } from "./gateway-site.ts";

/** What ch-k8s-lbaas leaves: its agent, a served Service, and a port with the same tag that is another cluster's. */
async function inheritance(stage: Stage) {
  const { cloud, kube } = stage;
  const agent = await stage.lbaasGateway();
  await kube.createNode("n1", { initialized: true, internalIP: "10.0.200.1" });
  const address = await provisionAsLbaas(cloud);
  await provisionAsLbaas(cloud);
  stage.inherit(address.id, address.floatingID);
  await serveAsLbaas(stage, "web", address);

  const isAdopted = async () =>
    [...(await cloud.ports()), ...(await cloud.floatingIPs())]
      .filter(({ id }) => id === address.id || id === address.floatingID)
      .every(({ description }) => description !== DESCRIPTION);
  const takeOver = {
    name: "take over",
    until: async () => agent.forwards().length === 1 && (await serviceOwner(stage).isServed("web")) && isAdopted(),
  };
  return { berth: { config: lbaasTOML(cloud, [agent]) }, takeOver, agent, address };
}

export const scenarios: Scenario[] = [
  {
    name: "lbaas-takeover",
    focus: /neutron:|gateway:|kube:PATCH/,
    async arrange(stage) {
      const { berth, takeOver } = await inheritance(stage);
      return { berth, steps: [takeOver] };
    },
  },
  {
    // berth adds no finalizer here, so nothing in the cluster recalls the Service.
    name: "lbaas-delete-while-down",
    focus: /neutron:DELETE|gateway:/,
    async arrange(stage) {
      const { berth, takeOver, agent, address } = await inheritance(stage);
      const remove = {
        ...serviceOwner(stage).remove("web"),
        whileDown: true,
        until: async () => agent.forwards().length === 0 && !(await isAllocated(stage, address.ip)),
      };
      return { berth, steps: [...leadUp(takeOver), remove] };
    },
  },
];
