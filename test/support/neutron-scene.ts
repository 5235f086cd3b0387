import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { beforeAll, beforeEach } from "vitest";
import { PlanExecutor } from "../../pkg/runtime/executor.ts";
import { clientOf, contractCloud } from "../contract/contract.ts";
import { startCloud } from "./cloud.ts";
import { testEnvironment } from "./environment.ts";
import { serviceView } from "./views.ts";

/**
 * One project for the file, and a cluster of its own for each test. Plain ports stand in for VIPs and Nodes. It runs on
 * the simulator, or with BERTH_CONTRACT_CLOUD=lab on the lab, unless it `changesCloud` for every project.
 */
export function useNeutronScene({ changesCloud = false } = {}) {
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const scene = {
    signal,
    cloud: undefined,
    cluster: { name: "prod", id: "" },
    /** What Kubernetes holds, by key. */
    services: new Map(),
    /** What a newly started berth-ccm gives its parts. */
    context() {
      const env = testEnvironment();
      const services = () => [...scene.services.values()];
      return { ...env, cloud: clientOf(scene.cloud), cluster: scene.cluster, plans: new PlanExecutor(env), services };
    },
    /** Creates a Service, or edits it. */
    service(key: string, fields = {}) {
      const service = { ...(scene.services.get(key) ?? serviceView(key, [80], { uid: randomUUID() })), ...fields };
      scene.services.set(key, service);
      return service;
    },
    async port(fields = {}) {
      const { network: network_id, subnet: subnet_id } = scene.cloud.ids;
      const port = await scene.cloud.create("neutron", "port", { network_id, fixed_ips: [{ subnet_id }], ...fields });
      return { portID: port.id, address: port.fixed_ips[0].ip_address };
    },
    /** The calls to Neutron since the last time, as in `PUT ports`. */
    calls: () =>
      scene.cloud.calls
        .splice(0)
        .filter(({ service }) => service === "neutron")
        .map(({ method, path }) => `${method} ${path.split("/")[1]}`),
  };
  beforeAll(async () => void (scene.cloud = await (changesCloud ? startCloud("simulator") : contractCloud())));
  beforeEach(() => {
    scene.cluster = { name: "prod", id: randomUUID() };
    scene.services.clear();
    scene.cloud.clearFaults();
    scene.cloud.clearCalls();
  });
  return scene;
}
