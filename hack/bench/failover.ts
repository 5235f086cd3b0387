import { setTimeout as sleep } from "node:timers/promises";
import { holds, startFailoverGateway } from "../../test/support/netns-failover.ts";
import { controllerOf, createPairNetwork, toBackend } from "../../test/support/netns-pair.ts";
import { ask, watchOutage } from "../../test/support/netns-traffic.ts";
import { until } from "../../test/support/process.ts";
import type { Benchmark } from "./figures.ts";

const CUTS = 7;
const addressAt = (index: number) => `10.1.${1 + Math.floor(index / 250)}.${1 + (index % 250)}`;

export const failover: Benchmark = {
  name: "failover",
  about: "a client's longest time without a connection when the master gateway is cut off",
  needsRoot: true,
  async run() {
    const { client, hosts } = await createPairNetwork();
    const members = await Promise.all(
      hosts.map(async (host, index) => {
        const gateway = await startFailoverGateway(host.netns, { priority: 100 + index });
        return { ...host, controller: controllerOf(gateway) };
      }),
    );

    async function figure(count: number) {
      const addresses = Array.from({ length: count }, (_, index) => addressAt(index));
      // keepalived works through its file in order, so this address is the last to move.
      const last = addresses.toSorted()[count - 1];
      for (const { controller } of members) await controller.serve(addresses.map((address) => toBackend(address)));
      const serves = async () => (await ask(client, last, 80, { timeoutMs: 200 })).join().endsWith(" 8080");
      const samples: number[] = [];
      while (samples.length < CUTS) {
        const master = await until("one gateway to be master", async () => {
          const held = await Promise.all(members.map(({ netns }) => holds(netns, last)));
          return held[0] !== held[1] && members[held.indexOf(true)];
        });
        // A backup forwards too, so a client that still knew its link address would not notice the cut.
        await client.ip("neighbour", "flush", "all");
        await until("the address to work", serves);
        const outage = await watchOutage(client, last, 80);
        await master.cut();
        // Asking starts a process, which would compete with the takeover for the processor.
        await sleep(1000);
        await until("the backup to take over", serves);
        samples.push(await outage.stop());
        await master.mend();
      }
      const what = `Failover with ${count.toLocaleString("en")} ${count === 1 ? "address" : "addresses"}`;
      return { what, unit: "ms", samples, target: 500 };
    }
    return [await figure(1), await figure(1000)];
  },
};
