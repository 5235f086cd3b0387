import pLimit from "p-limit";
import { until } from "../../test/support/process.ts";
import type { Benchmark } from "./figures.ts";
import { startStack } from "./stack.ts";

const SERVICES = 1000;

export const burst: Benchmark = {
  name: "burst",
  about: `from submitting ${SERVICES} Services that each need an address until all show one`,
  async run() {
    const { cluster, cloud, kube, startBerth, populate } = await startStack();
    await cloud.setQuota({ port: -1, floatingip: -1 });
    await startBerth();
    await populate({ nodes: 3, services: 0 });
    cloud.clearCalls();

    const began = performance.now();
    const seconds = () => (performance.now() - began) / 1000;
    const servedAfter = new Map<string, number>();
    (await cluster.watch("/api/v1/services")).on("change", ({ metadata: { name }, status }) => {
      if (status.loadBalancer.ingress && !servedAfter.has(name)) servedAfter.set(name, seconds());
    });
    const names = Array.from({ length: SERVICES }, (_, index) => `burst-${index}`);
    await pLimit(8).map(names, (name) => kube.createService(name));
    const reference = [seconds()];
    await until("every Service to get an address", () => servedAfter.size === SERVICES, { timeoutMs: 600_000 });

    const times = [...servedAfter.values()];
    return [
      { what: `The first of ${SERVICES} new addresses shows`, unit: "s", samples: times.slice(0, 1) },
      { what: "The last of them shows", unit: "s", samples: times.slice(-1), reference, target: 300 },
      { what: "Cloud calls for them", unit: "calls", samples: [cloud.calls.length] },
    ];
  },
};
