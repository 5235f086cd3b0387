import assert from "node:assert/strict";
import pLimit from "p-limit";
import { startRecordingAgent } from "../../test/support/agent.ts";
import { gatewayConfig, ready, startCCM } from "../../test/support/ccm.ts";
import type { Cloud } from "../../test/support/cloud.ts";
import { startLabScene } from "../../test/support/lab-scene.ts";
import { until } from "../../test/support/process.ts";
import { type Benchmark, median } from "./figures.ts";
import { secondsOf, serviceRounds } from "./lab-round.ts";
import { tally } from "./tally.ts";

const OWN = 30;
const SHARING = 100;

const namesOf = (round: number, length: number) => Array.from({ length }, (_, index) => `round-${round}-${index}`);

/** A real API server with one Node, a project on the lab, and a gateway that only records. */
async function startSite() {
  const [{ cluster, cloud, kube }, agent] = await Promise.all([startLabScene([]), startRecordingAgent()]);
  await kube.createNode("node-0", { initialized: true, internalIP: "10.0.200.1" });
  return {
    cloud,
    services: await serviceRounds(cluster),
    startBerth: async (portID?: string) => {
      const config = gatewayConfig(cloud, [agent], { agents: [{ url: agent.url, portID }] });
      await ready(await startCCM({ cluster, cloud, config, args: ["--controllers=service", "--v=0"] }));
      await until("berth-ccm to send its first table", () => agent.table());
    },
  };
}

/** The two calls that berth makes for an address. */
async function createAddress({ create, ids }: Cloud, name: string) {
  const description = "made directly";
  const port = await create("neutron", "port", {
    network_id: ids.network,
    name,
    description,
    fixed_ips: [{ subnet_id: ids.subnet }],
    port_security_enabled: false,
  });
  await create("neutron", "floatingip", {
    floating_network_id: ids.publicNetwork,
    description,
    port_id: port.id,
    fixed_ip_address: port.fixed_ips[0].ip_address,
  });
}

export const ownAddresses: Benchmark = {
  name: "addresses",
  about: `${OWN} Services that each need an address, against the same creates sent directly, on the OpenStack lab`,
  needsLab: true,
  async run({ rounds, progress }) {
    const { cloud, services, startBerth } = await startSite();
    await startBerth();
    const [samples, reference, calls] = [[], [], []];
    for (let round = 1; round <= rounds; round++) {
      const names = namesOf(round, OWN);
      progress(`round ${round}: direct calls`);
      reference.push(await secondsOf(() => pLimit(4).map(names, (name) => createAddress(cloud, name))));

      progress(`round ${round}: berth-ccm`);
      cloud.clearCalls();
      const { served, addresses } = await services.serve(names, () => ({ ports: [80] }));
      assert.equal(addresses, OWN);
      samples.push(served);
      calls.push(...tally(cloud.calls));
    }
    const what = `${OWN} Services get an address each`;
    return [
      { what, unit: "s", samples, reference, against: "direct calls", ratio: { atMost: 1.3 } },
      { what: "Cloud calls for them", unit: "calls", samples: calls },
    ];
  },
};

export const sharedAddress: Benchmark = {
  name: "shared-address",
  about: `${SHARING} Services on one new address, against the time to submit them, on the OpenStack lab`,
  needsLab: true,
  async run({ rounds, progress }) {
    const { cloud, services, startBerth } = await startSite();
    const gatewayPort = await cloud.create("neutron", "port", { network_id: cloud.ids.network, name: "gateway" });
    await startBerth(gatewayPort.id);
    const [samples, reference, calls] = [[], [], []];
    for (let round = 1; round <= rounds; round++) {
      const names = namesOf(round, SHARING);
      progress(`round ${round}: submitting`);
      cloud.clearCalls();
      const { submitted, served, addresses } = await services.serve(names, (index) => ({ ports: [1000 + index] }));
      assert.equal(addresses, 1);
      samples.push(served);
      reference.push(submitted);
      calls.push(...tally(cloud.calls));

      progress(`round ${round}: removing`);
      await services.remove(names);
    }
    const what = `${SHARING} Services are served on one address`;
    return [
      { what, unit: "s", samples, reference, against: "submitting them", target: 2 * median(reference) + 2 },
      { what: "Cloud calls for them", unit: "calls", samples: calls, target: 25 },
    ];
  },
};
