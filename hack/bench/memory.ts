import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Benchmark } from "./figures.ts";
import { startStack } from "./stack.ts";

const STARTS = 3;
const IDLE_SECONDS = 15;

const residentMiB = (pid: number) =>
  Number(/^VmRSS:\s*(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;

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
        let peak = 0;
        for (let second = 0; second < IDLE_SECONDS; second++) {
          await sleep(1000);
          peak = Math.max(peak, residentMiB(ccm.pid));
        }
        peaks.push(peak);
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
