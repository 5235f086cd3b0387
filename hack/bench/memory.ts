import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../test/support/process.ts";
import type { Benchmark } from "./figures.ts";
import { startGatewayStack } from "./gateway-stack.ts";
import { startStack } from "./stack.ts";

const STARTS = 3;
export const IDLE_SECONDS = 15;
const CHANGES = 20;

const residentMiB = (pid: number) =>
  Number(/^VmRSS:\s*(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;

export async function idlePeak(pid: number) {
  let peak = 0;
  for (let second = 0; second < IDLE_SECONDS; second++) {
    await sleep(1000);
    peak = Math.max(peak, residentMiB(pid));
  }
  return peak;
}

export const idleMemory: Benchmark = {
  name: "memory",
  about: `the most that berth-ccm holds in ${IDLE_SECONDS} idle seconds, with 10 Nodes and 10 Services`,
  async run() {
    const { startBerth, populate } = await startStack();
    const first = await startBerth();
    await populate({ nodes: 10, services: 10 });
    await first.stop();

    async function sample(credentials: "in-cluster" | "kubeconfig") {
      const peaks: number[] = [];
      while (peaks.length < STARTS) {
        const ccm = await startBerth(credentials);
        peaks.push(await idlePeak(ccm.pid));
        await ccm.stop();
      }
      return peaks;
    }
    return [
      { what: "Idle memory, in-cluster credentials", unit: "MiB", samples: await sample("in-cluster"), target: 110 },
      { what: "Idle memory, kubeconfig", unit: "MiB", samples: await sample("kubeconfig") },
    ];
  },
};

export const agentMemory: Benchmark = {
  name: "agent-memory",
  about: `the most that berth-gateway holds in ${IDLE_SECONDS} seconds after ${CHANGES} changes, with 1,000 ports`,
  needsRoot: true,
  async run() {
    const { gateway, growTo, moveProbe, probeAnswers } = await startGatewayStack();
    await growTo(1000);
    const samples: number[] = [];
    while (samples.length < STARTS) {
      await gateway.program.stop();
      await gateway.start();
      for (let change = 0; change < CHANGES; change++) {
        await moveProbe();
        await until("the probe to answer", probeAnswers);
      }
      samples.push(await idlePeak(gateway.program.pid));
    }
    return [{ what: "Memory of a gateway with 1,000 ports", unit: "MiB", samples, target: 80 }];
  },
};
