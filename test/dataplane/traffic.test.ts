import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { frontend } from "../support/agent-fixtures.ts";
import { createSite, DROPPED, endpoints, type Site, v4, v6 } from "../support/netns-site.ts";
import { ask, startBackend } from "../support/netns-traffic.ts";

let site: Site;
let client: Site["client"],
  host: Site["host"],
  gateway: Site["gateway"],
  serve: Site["serve"],
  answers: Site["answers"];
beforeAll(async () => {
  site = await createSite({ healthChecks: { enabled: false } });
  ({ client, host, gateway, serve, answers } = site);
});

describe.each([v4, v6])("$family", ({ address, front, back, subnet, host: single }) => {
  const one = endpoints([`${back}10`, 8080]);

  test("connections spread over the nodes of the family, and follow the list", async () => {
    site.gateways.setNodes([v4, v6].flatMap((net) => [`${net.back}10`, `${net.back}11`]));
    await serve(frontend(80, { address }));
    expect(await answers(address, 80)).toEqual([`${back}10 30080`, `${back}11 30080`]);
    site.gateways.setNodes([`${back}11`, `${back}12`]);
    await expect.poll(() => answers(address, 80)).toEqual([`${back}11 30080`, `${back}12 30080`]);
  });

  test("TCP and UDP on one port go to their own endpoints", async () => {
    await serve(
      frontend(53, { address, backends: endpoints([`${back}10`, 8080], [`${back}11`, 8081]) }),
      frontend(53, { address, protocol: "UDP", backends: endpoints([`${back}12`, 8081]) }),
    );
    expect(await answers(address, 53)).toEqual([`${back}10 8080`, `${back}11 8081`]);
    expect(await ask(client, address, 53, { protocol: "UDP" })).toEqual([`${back}12 8081`]);
  });

  test("a sticky client keeps its backend", async () => {
    const nodes = [10, 11, 12].map((last) => `${back}${last}`);
    site.gateways.setNodes(nodes);
    const backends = endpoints(...nodes.map((node): [string, number] => [node, 8080]));
    await serve(frontend(80, { address, sticky: true }), frontend(81, { address, sticky: true, backends }));
    expect(await answers(address, 80)).toEqual([expect.stringMatching(/ 30080$/)]);
    expect(await answers(address, 81)).toEqual([expect.stringMatching(/ 8080$/)]);
  });

  test("a port with no backend refuses connections", async () => {
    site.gateways.setNodes([]);
    await serve(frontend(80, { address }), frontend(53, { address, protocol: "UDP", backends: endpoints() }));
    expect(await answers(address, 80)).toEqual(["refused"]);
    expect(await ask(client, address, 53, { protocol: "UDP" })).toEqual(["refused"]);
  });

  test("source ranges admit only the clients that they name", async () => {
    const limited = (port: number, ...sourceRanges: string[]) =>
      frontend(port, { address, backends: one, sourceRanges });
    const page = [`${back}10 8080`];
    const otherFamily = address === v4.address ? "::/0" : "0.0.0.0/0";
    await serve(limited(80, `${front}2/${single}`), limited(81), limited(82, otherFamily));
    expect(await ask(client, address, 80, { from: `${front}2` })).toEqual(page);
    const shutOut = [80, 81, 82].map((port) => ask(client, address, port, { from: `${front}3`, ...DROPPED }));
    expect((await Promise.all(shutOut)).flat()).toEqual(["silence", "silence", "silence"]);
    await serve(limited(80, `${front}2/${single}`, `${front}0/${subnet}`), limited(81, "::/0", "0.0.0.0/0"));
    for (const port of [80, 81]) expect(await ask(client, address, port, { from: `${front}3` })).toEqual(page);
  });

  test("a policy admits only its clients, within the source ranges, and apart from other Services' ports", async () => {
    const admitting = (port: number, allowed?: string[], sourceRanges?: string[]) => {
      const backends = { kind: "endpoints", endpoints: [{ address: `${back}10`, port: 8080, allowed }] } as const;
      return frontend(port, { address, backends, sourceRanges });
    };
    const [near, both] = [`${front}2/${single}`, `${front}2/${single - 1}`];
    const neighbours = [`${front}0/${single - 1}`, `${front}4/${single - 2}`];
    await serve(admitting(80, [near]), admitting(81), admitting(82, neighbours), admitting(83, [both], [near]));
    const reach = (last: number) =>
      Promise.all([80, 81, 82, 83].map((port) => site.reaches(address, port, `${front}${last}`)));
    await expect.poll(() => reach(2)).toEqual([true, true, false, true]);
    await expect.poll(() => reach(3)).toEqual([false, true, false, false]);
    await serve(admitting(80, [both]), admitting(81, []), admitting(82), admitting(83, [both]));
    await expect.poll(() => reach(3)).toEqual([true, false, true, true]);
  });

  test("backends with different policies each get only their own clients", async () => {
    const limited = [
      { address: `${back}10`, port: 8080, allowed: [`${front}2/${single}`] },
      { address: `${back}11`, port: 8080, allowed: [`${front}0/${subnet}`] },
    ];
    await serve(frontend(53, { address, protocol: "UDP", backends: { kind: "endpoints", endpoints: limited } }));
    const seen = async (from: string) =>
      new Set(await ask(client, address, 53, { protocol: "UDP", from, times: 30, timeoutMs: 100 }));
    await expect.poll(() => seen(`${front}2`)).toEqual(new Set([`${back}10 8080`, `${back}11 8080`]));
    expect(await seen(`${front}3`)).toEqual(new Set([`${back}11 8080`, "silence"]));
  });

  test("a UDP flow leaves a backend that is removed, and others stay", async () => {
    const udp = (port: number, last: number) =>
      frontend(port, { address, protocol: "UDP", backends: endpoints([`${back}${last}`, 8080]) });
    const flow = async (port: number) => (await ask(client, address, port, { protocol: "UDP", fromPort: 4000 })).join();
    await serve(udp(60, 10), udp(61, 10));
    expect([await flow(60), await flow(61)]).toEqual([`${back}10 8080`, `${back}10 8080`]);
    await serve(udp(60, 11), udp(61, 10));
    await expect.poll(() => flow(60)).toBe(`${back}11 8080`);
    expect(await host.run("conntrack", "-L", "-p", "udp", "--orig-dst", address)).toContain("dport=61");
    await serve(udp(61, 10));
    await expect.poll(() => flow(60)).toBe("refused");
  });

  test("a port that no Service has is refused, also when the host holds the address and listens", async () => {
    await serve(frontend(80, { address, backends: one }));
    expect(await ask(client, address, 2222)).toEqual(["refused"]);
    await host.ip("address", "add", `${address}/${single}`, "dev", site.frontLink);
    const listener = await startBackend(host, [2222]);
    onTestFinished(async () => {
      await listener.stop();
      await host.ip("address", "delete", `${address}/${single}`, "dev", site.frontLink);
      await client.ip("route", "delete", address);
    });
    // On the link, so that the client has to find the address by ARP or neighbour discovery.
    await client.ip("route", "add", address, "dev", site.frontLink);
    expect(await ask(client, address, 80)).toEqual([`${back}10 8080`]);
    for (const protocol of ["TCP", "UDP"] as const) {
      expect(await ask(client, address, 2222, { protocol })).toEqual(["refused"]);
      expect(await ask(client, `${front}1`, 2222, { protocol })).toEqual([`${front}1 2222`]);
    }
    expect(await ask(client, `${front}1`, 2222)).toEqual([`${front}1 2222`]);
    await site.backend.route(`${address}/${single}`, `${back}1`);
    expect(await ask(host, `${back}10`, 8080, { from: address })).toEqual([`${back}10 8080`]);
  });

  test("a removed Service is no longer forwarded", async () => {
    await serve(frontend(80, { address, backends: one }));
    expect(await ask(client, address, 80)).toEqual([`${back}10 8080`]);
    await serve();
    expect(await ask(client, address, 80, DROPPED)).toEqual([expect.stringMatching(/^(E\w+UNREACH|silence)$/)]);
  });
});

const web = (last: number) => frontend(80, { backends: endpoints([`10.2.0.${last}`, 8080]) });
const page = async () => (await ask(client, v4.address, 80)).join();

test("a batch that no longer fits the kernel's rules is followed by the whole table", async () => {
  await serve(web(10));
  await host.nft("flush map inet berth backend4");
  await serve(web(11));
  expect(await page()).toBe("10.2.0.11 8080");
});

test("rules that a firewall reload removed come back unasked, and other tables are left alone", async () => {
  await serve(web(10));
  await host.nft("flush ruleset\nadd table inet host");
  await expect.poll(() => host.run("nft", "list", "tables")).toBe("table inet host\ntable inet berth\n");
  expect(await page()).toBe("10.2.0.10 8080");
});

test("traffic outlives the agent, and a reboot restores it with no controller", async () => {
  await serve(web(12));
  await site.stopController();
  expect(await gateway.program.stop()).toEqual({ code: 0, signal: null });
  expect(await page()).toBe("10.2.0.12 8080");
  await host.nft("flush ruleset");
  await gateway.start();
  expect(await page()).toBe("10.2.0.12 8080");
  site.startController(web(11));
  await expect.poll(page).toBe("10.2.0.11 8080");
});
