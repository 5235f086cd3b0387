import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 150_000;

const byPort = (a, b) => a.protocol_port - b.protocol_port || a.protocol.localeCompare(b.protocol);

/** A project's load balancers, as a person would read and change them by hand. */
export function balancerActions({ api, must, create, list }, { ids, provisioning }) {
  /** Resolves to the load balancer once it is no longer `PENDING_*`, or to undefined once it is gone. */
  async function settled(id: string) {
    const deadline = Date.now() + PATIENCE_MS;
    for (;;) {
      provisioning?.finish();
      const { status, body } = await api("octavia", "GET", `/loadbalancers/${id}`);
      if (status === 404) return undefined;
      if (status === 200 && !body.loadbalancer.provisioning_status.startsWith("PENDING_")) return body.loadbalancer;
      if (Date.now() > deadline) throw new Error(`load balancer ${id} is stuck: ${JSON.stringify(body)}`);
      await sleep(300);
    }
  }

  /** One write below or to a load balancer, with the waits before and after. Resolves to the reply's body. */
  async function changeLoadBalancer(id: string, method: string, path: string, body?) {
    await settled(id);
    const reply = await must("octavia", method, path, body);
    await settled(id);
    return reply;
  }

  /** A pool that goes meanwhile has no members. */
  async function membersOf({ id }) {
    const members = await list("octavia", `pools/${id}/members`).catch(async (error) => {
      if ((await api("octavia", "GET", `/pools/${id}`)).status === 404) return [];
      throw error;
    });
    return members.sort((a, b) => a.name.localeCompare(b.name) || a.address.localeCompare(b.address));
  }

  /**
   * Every load balancer, whole. `listeners` are in order of port, each with its `pool`; a pool has its `members`, in
   * order of name, and its `monitor`. `pools` also holds those that no listener uses.
   */
  async function loadBalancers() {
    const kinds = ["loadbalancers", "listeners", "pools", "healthmonitors"];
    const [balancers, listeners, bare, monitors] = await Promise.all(kinds.map((kind) => list("octavia", kind)));
    const monitorOf = (pool) => monitors.find(({ id }) => id === pool.healthmonitor_id);
    const pools = await Promise.all(
      bare.map(async (pool) => ({ ...pool, members: await membersOf(pool), monitor: monitorOf(pool) })),
    );
    const withPool = (listener) => ({ ...listener, pool: pools.find(({ id }) => id === listener.default_pool_id) });
    return balancers.map((balancer) => {
      const own = (child) => child.loadbalancers[0].id === balancer.id;
      return { ...balancer, listeners: listeners.filter(own).sort(byPort).map(withPool), pools: pools.filter(own) };
    });
  }

  return {
    loadBalancers,
    settled,
    changeLoadBalancer,
    /** On the project's subnet unless `fields` places it. Resolves to it once it is `ACTIVE` or in `ERROR`. */
    async createLoadBalancer(fields = {}) {
      const placed = ["vip_subnet_id", "vip_network_id", "vip_port_id"].some((key) => key in fields);
      const place = placed ? {} : { vip_subnet_id: ids.subnet };
      return settled((await create("octavia", "loadbalancer", { ...place, ...fields })).id);
    },
    async deleteLoadBalancer(id: string) {
      if (await settled(id)) await changeLoadBalancer(id, "DELETE", `/loadbalancers/${id}?cascade=true`);
    },
  };
}
