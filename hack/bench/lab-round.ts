import type { Cluster } from "../../test/support/cluster.ts";
import { objects } from "../../test/support/objects.ts";
import { until } from "../../test/support/process.ts";

const PATIENTLY = { timeoutMs: 600_000 };

export async function secondsOf(work: () => Promise<unknown>) {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

/** Submits and removes a benchmark's Services, and follows them on one watch, which leaves the CPU to the lab. */
export async function serviceRounds(cluster: Cluster) {
  const kube = objects(cluster);
  const shown = new Map<string, { address: string; at: number }>();
  (await cluster.watch("/api/v1/services")).on("change", ({ metadata: { name }, status }, type) => {
    const address = status.loadBalancer.ingress?.[0]?.ip;
    if (type === "DELETED") shown.delete(name);
    else if (address && !shown.has(name)) shown.set(name, { address, at: performance.now() });
  });

  return {
    /** One after another, as `kubectl apply` does. Both times are in seconds from sending the first. */
    async serve(names: readonly string[], optionsOf: (index: number) => Parameters<typeof kube.createService>[1]) {
      const began = performance.now();
      for (const [index, name] of names.entries()) await kube.createService(name, optionsOf(index));
      const submitted = (performance.now() - began) / 1000;
      await until("every Service to show an address", () => names.every((name) => shown.has(name)), PATIENTLY);
      const sightings = names.map((name) => shown.get(name));
      const served = (Math.max(...sightings.map(({ at }) => at)) - began) / 1000;
      return { submitted, served, addresses: new Set(sightings.map(({ address }) => address)).size };
    },
    async remove(names: readonly string[]) {
      for (const name of names) await kube.deleteService(name);
      await until("every Service to be gone", () => !names.some((name) => shown.has(name)), PATIENTLY);
    },
  };
}
