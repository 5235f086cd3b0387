import type { Berth, Stage, Step } from "../scenario.ts";

export const WEB = "web";
export const NODE_PORT = 30_080;
export const HTTP = { port: 80, nodePort: NODE_PORT };
export const HTTPS = { port: 443, nodePort: 30_443 };

/** One Node with a server, and berth with only the service controller. `conf` is added to `[LoadBalancer]`. */
export async function octaviaScene({ cloud, kube }: Stage, conf = "") {
  const server = await cloud.createServer("node-1");
  await kube.createNode("node-1", { providerID: server.providerID, internalIP: server.address, initialized: true });
  const berth: Berth = { flags: ["--controllers=service"], cloudConf: cloud.cloudConf(conf) };
  const balancers = async () =>
    (await cloud.list("octavia", "loadbalancers")).filter(
      ({ description }) => description.includes(` default/${WEB} `) && description.endsWith(" cluster kubernetes"),
    );

  /** Whether berth calls the Service ready, and one idle load balancer listens on just these ports. */
  async function serves(ports: readonly number[], name = WEB) {
    const { conditions = [] } = (await kube.getService(name)).status;
    if (!conditions.some(({ status }) => status === "True")) return false;
    const [balancer, ...others] = await balancers();
    if (balancer?.provisioning_status !== "ACTIVE" || others.length > 0) return false;
    const { listeners } = (await cloud.loadBalancers()).find(({ id }) => id === balancer.id);
    const working = listeners.filter(({ pool }) => pool?.members.length > 0);
    return String(working.map(({ protocol_port }) => protocol_port)) === String(ports);
  }

  const isGone = async () => !(await kube.getService(WEB)) && (await balancers()).length === 0;

  /** As someone does who will not wait for berth. */
  async function forceDelete() {
    await kube.patchService(WEB, { metadata: { finalizers: null } });
    await kube.deleteService(WEB);
  }

  const create = (options = {}): Step => ({
    name: "create",
    act: () => kube.createService(WEB, { ports: [HTTP], ...options }),
    until: () => serves([80]),
  });
  const remove: Step = { name: "delete", act: () => kube.deleteService(WEB), until: isGone };
  return { server, berth, balancers, serves, isGone, forceDelete, create, remove };
}

export const leadUp = (step: Step): Step => ({ ...step, unfaulted: true });
