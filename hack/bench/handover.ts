import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../test/support/process.ts";
import type { Benchmark } from "./figures.ts";
import { timed } from "./latency.ts";
import { startStack } from "./stack.ts";

const SERVICES = 100;
/** How often a standby looks at the Lease under the default flags. */
const LOOK_MS = 1000;

export const handover: Benchmark = {
  name: "handover",
  about: "from SIGTERM to the leader until the standby has given a new Service an address",
  async run({ rounds, progress }) {
    const { cluster, kube, startBerth, populate } = await startStack();
    progress(`serving ${SERVICES} Services`);
    let leader = await startBerth();
    await populate({ nodes: 3, services: SERVICES });
    const services = await cluster.watch("/api/v1/services");

    const samples: number[] = [];
    for (let round = 0; round < rounds; round++) {
      progress(`handover ${round + 1} of ${rounds}`);
      const standby = await startBerth();
      await until("the standby to see the leader", () => standby.output.includes("Standing by"));
      // The signals are spread evenly between two of the standby's looks.
      await sleep((LOOK_MS * round) / rounds);
      const name = `waiting-${round}`;
      const stopAndAsk = () => {
        process.kill(leader.pid, "SIGTERM");
        return kube.createService(name);
      };
      samples.push((await timed(services, name, ({ status }) => status.loadBalancer.ingress, stopAndAsk)) / 1000);
      await until(`the standby to say that it served ${name}`, () => standby.output.includes(`"default/${name}"`));
      await leader.exited;
      leader = standby;
    }
    return [{ what: "After SIGTERM to the leader, the standby serves", unit: "s", samples, target: 3 }];
  },
};
