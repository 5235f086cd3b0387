import { POOLS } from "../../support/interface-api.ts";
import type { Scenario, Stage } from "../scenario.ts";
import { interfaceSite } from "./interface-site.ts";
import { settled } from "./node-machines.ts";

const common = { cloud: { settleMs: 0 }, crds: true };
const berth = { flags: ["--controllers=interfaces,ippool"] };

/**
 * A Node with a pool, and its agent. That leases whatever the status offers and it has not released, as soon as a pod
 * wants an address, and keeps a released address in the spec until the status has dropped it.
 */
async function poolSite(stage: Stage) {
  const site = await interfaceSite(stage, { podIPs: { batchSize: 2, maxIPs: 8 } });
  await site.createPolicy();
  const agent = { pods: 0, size: 0, leased: [] as string[] };

  stage.actor(async () => {
    const { spec, status } = (await site.pool()) ?? {};
    if (!status?.ips) return;
    const leaving = spec.releasedIPs.filter((address) => status.ips.includes(address));
    const free = status.ips.filter((address) => !leaving.includes(address) && !agent.leased.includes(address));
    agent.leased = [...agent.leased, ...free.splice(0, agent.pods - agent.leased.length)];
    stage.leases(agent.leased);
    const releasedIPs = [...leaving, ...free.slice(agent.size - agent.leased.length)];
    if (spec.requestedIPCount === agent.size && String(spec.releasedIPs) === String(releasedIPs)) return;
    await stage.api("PATCH", `${POOLS}/worker`, { spec: { requestedIPCount: agent.size, releasedIPs } });
  });

  return {
    ...site,
    /** The oldest pods end first, so that what stays leased is not simply the lowest addresses. */
    run: (pods: number, size: number) => {
      Object.assign(agent, { pods, size, leased: agent.leased.slice(Math.max(0, agent.leased.length - pods)) });
      stage.leases(agent.leased);
    },
    /** Whether every pod has its address, and the spec, the status and the port agree. */
    serves: async () => {
      const [{ spec, status } = {}, [port]] = await Promise.all([site.pool(), site.ports()]);
      if (status?.ips?.length !== agent.size || spec.requestedIPCount !== agent.size) return false;
      const held = port.fixed_ips.map(({ ip_address }) => ip_address).sort();
      return (
        spec.releasedIPs.length === 0 &&
        String(held) === String([status.hostIP, ...status.ips].sort()) &&
        agent.leased.filter((address) => status.ips.includes(address)).length === agent.pods &&
        site.attachedPort()
      );
    },
  };
}

export const scenarios: Scenario[] = [
  {
    ...common,
    name: "pool-grow",
    lab: true,
    async arrange(stage) {
      const { run, serves } = await poolSite(stage);
      run(1, 2);
      return { berth, steps: [settled(serves), { name: "pods start", act: () => run(3, 4), until: serves }] };
    },
  },
  {
    ...common,
    name: "pool-shrink",
    focus: /neutron:PUT|kube:(GET|PATCH):\/nodenetworkconfigs/,
    async arrange(stage) {
      const { run, serves } = await poolSite(stage);
      run(4, 4);
      return {
        berth,
        steps: [
          settled(serves),
          { name: "pods end", act: () => run(1, 2), until: serves },
          { name: "new pods get the same addresses", unfaulted: true, act: () => run(4, 4), until: serves },
        ],
      };
    },
  },
  {
    ...common,
    name: "pool-node-recreated",
    focus: /kube:POST:\/node|nova:GET:\/servers\/{id}/,
    async arrange(stage) {
      const { run, serves, deleteNode, registerNode } = await poolSite(stage);
      run(2, 2);
      const step = {
        name: "while berth is down, the Node is deleted under its running pods and registers again",
        whileDown: true,
        act: () => deleteNode().then(registerNode),
        until: serves,
      };
      return { berth, steps: [settled(serves), step] };
    },
  },
];
