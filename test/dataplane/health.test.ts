import { beforeAll, describe, expect, test } from "vitest";
import { frontend } from "../support/agent-fixtures.ts";
import { createSite, endpoints, type Site, v4, v6 } from "../support/netns-site.ts";
import { ask, startBackend } from "../support/netns-traffic.ts";

let site: Site;
beforeAll(async () => {
  site = await createSite({ healthChecks: { interval: "200ms" } });
});

const metric = (line: string) => expect.poll(site.metrics).toContain(`berth_gateway_${line}\n`);
const down = (count: number) => metric(`service_backends{service="a/web",state="down"} ${count}`);

describe.each([v4, v6])("$family", ({ address, back }) => {
  const pages = (port: number) => expect.poll(() => site.answers(address, port));

  test("a killed backend leaves rotation with its UDP flows, and returns when it is well", async () => {
    const mortal = await startBackend(site.backend, [9000]);
    const both = endpoints([`${back}10`, 8080], [`${back}11`, 9000]);
    const udp = frontend(80, { address, protocol: "UDP", backends: both });
    const flow = async () => (await ask(site.client, address, 80, { protocol: "UDP", fromPort: 4000 })).join();
    await site.serve({ ...udp, backends: endpoints([`${back}11`, 9000]) });
    expect(await flow()).toBe(`${back}11 9000`);
    await site.serve(frontend(80, { address, backends: both }), udp);
    await pages(80).toEqual([`${back}10 8080`, `${back}11 9000`]);

    await mortal.stop();
    await down(1);
    await pages(80).toEqual([`${back}10 8080`]);
    await expect.poll(flow).toBe(`${back}10 8080`);
    const revived = await startBackend(site.backend, [9000]);
    await pages(80).toEqual([`${back}10 8080`, `${back}11 9000`]);
    await revived.stop();
  });

  test("a health port decides in place of the backend's own, and if all fail all stay", async () => {
    const health = await startBackend(site.backend, [9100]);
    const backends = endpoints([`${back}10`, 8080], [`${back}11`, 8080]);
    await site.host.nft(blocking(`${back}11`, "tcp dport 9100 drop"));
    await site.serve(frontend(80, { address, backends, healthPort: 9100 }));
    await down(1);
    await pages(80).toEqual([`${back}10 8080`]);
    await health.stop();
    await down(2);
    await pages(80).toEqual([`${back}10 8080`, `${back}11 8080`]);
    await site.host.nft("delete table inet fault");
  });

  test("a silent node leaves every Service, while a node port that all refuse costs no node its place", async () => {
    site.gateways.setNodes([`${back}10`, `${back}11`, `${back}12`]);
    await site.serve(frontend(81, { address, backends: { kind: "nodes", port: 30_081 } }), frontend(80, { address }));
    await site.host.nft(blocking(`${back}10`, "drop"));
    await metric('nodes{state="down"} 1');
    await pages(80).toEqual([`${back}11 30080`, `${back}12 30080`]);
    await site.host.nft("delete table inet fault");
    await pages(80).toEqual([`${back}10 30080`, `${back}11 30080`, `${back}12 30080`]);
    site.gateways.setNodes([]);
  });
});

/** Keeps the gateway's probes from a backend, and lets forwarded traffic pass. */
const blocking = (address: string, rest: string) => `table inet fault {
  chain output { type filter hook output priority 0; ${address.includes(":") ? "ip6" : "ip"} daddr ${address} ${rest}; }
}`;

test("a Service's connections are counted over its ports, across changes of backends and a lost table", async () => {
  const web = (...pairs: [string, number][]) => [
    frontend(80, { backends: endpoints(...pairs) }),
    frontend(53, { address: v6.address, protocol: "UDP", backends: endpoints(["fd02::10", 8080]) }),
  ];
  await site.serve();
  await site.serve(...web(["10.2.0.10", 8080]));
  await ask(site.client, v4.address, 80, { times: 3 });
  await ask(site.client, v6.address, 53, { protocol: "UDP" });
  await site.serve(...web(["10.2.0.10", 8080], ["10.2.0.11", 8080]));
  await ask(site.client, v4.address, 80, { times: 2 });
  await metric('service_connections_total{service="a/web"} 6');
  await site.host.nft("flush ruleset");
  await site.serve(...web(["10.2.0.12", 8080]));
  await ask(site.client, v4.address, 80);
  await metric('service_connections_total{service="a/web"} 7');
});
