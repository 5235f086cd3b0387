import pLimit from "p-limit";
import type { CCM } from "../../test/support/ccm.ts";
import { until } from "../../test/support/process.ts";
import type { Stack } from "./stack.ts";

export const SERVICES = 1000;

/** All want port 80, so each needs an address. */
export async function submitServices({ kube }: Stack) {
  const names = Array.from({ length: SERVICES }, (_, index) => `service-${index}`);
  await pLimit(8).map(names, (name) => kube.createService(name));
}

/** Starts a watch, and gives the function that waits until it has shown an address for each. */
export async function followAddresses({ cluster }: Stack) {
  const addresses = new Set<string>();
  (await cluster.watch("/api/v1/services")).on("change", ({ status }) => {
    for (const { ip } of status.loadBalancer.ingress ?? []) addresses.add(ip);
  });
  return (ccm: CCM) => {
    const allServed = () => {
      if (!ccm.running) throw new Error(`berth-ccm ended after ${addresses.size} addresses`);
      return addresses.size === SERVICES;
    };
    return until("every Service to get an address", allServed, { timeoutMs: 600_000 });
  };
}
