import { beforeAll, describe, expect, test } from "vitest";
import { Gateways } from "../../pkg/loadbalancer/agents/gateways.ts";
import type { Backends, Frontend } from "../../pkg/wire/table.ts";
import { frontend } from "../support/agent-fixtures.ts";
import { defer } from "../support/cleanup.ts";
import { testEnvironment } from "../support/environment.ts";
import { connect, createNetns, type Netns } from "../support/netns.ts";
import { type GatewayProgram, startGatewayIn } from "../support/netns-gateway.ts";
import { ask, startBackend } from "../support/netns-traffic.ts";

const v4 = { family: "IPv4", address: "10.100.0.1", front: "10.1.0.", back: "10.2.0.", subnet: 24, host: 32 };
const v6 = { family: "IPv6", address: "fd64::1", front: "fd01::", back: "fd02::", subnet: 64, host: 128 };
const on = (side: "front" | "back", ...hosts: number[]) =>
  [v4, v6].flatMap((net) => hosts.map((host) => `${net[side]}${host}/${net.subnet}`));
const DROPPED = { timeoutMs: 500 };

let client: Netns;
let host: Netns;
let gateway: GatewayProgram;
let gateways: Gateways;
let stopController: () => Promise<void>;

function startController(...frontends: Frontend[]) {
  const secret = { kind: "file", path: gateway.secretFile } as const;
  gateways = new Gateways({ agents: [gateway], secret, tokenLifetimeMs: 60_000 }, testEnvironment(), "one");
  gateways.setService("a/web", frontends);
  const stopping = new AbortController();
  const running = gateways.run(stopping.signal);
  stopController = defer(() => (stopping.abort(), running));
}

// The backends have no route to the client, so only masqueraded connections work.
beforeAll(async () => {
  client = await createNetns("client");
  host = await createNetns("gateway", { forwarding: true });
  const backend = await createNetns("backend");
  await connect(client, on("front", 2, 3), host, on("front", 1));
  await connect(host, on("back", 1), backend, on("back", 10, 11, 12));
  for (const { front } of [v4, v6]) await client.route("default", `${front}1`);
  [gateway] = await Promise.all([startGatewayIn(host), startBackend(backend, [8080, 8081, 30_080])]);
  startController();
});

async function serve(...frontends: Frontend[]) {
  gateways.setService("a/web", frontends);
  await expect
    .poll(() => gateways.delivery("a/web"), { interval: 10 })
    .toEqual({ accepted: 1, agents: 1, problems: [] });
}

const endpoints = (...pairs: [string, number][]): Backends => ({
  kind: "endpoints",
  endpoints: pairs.map(([address, port]) => ({ address, port })),
});

/** With three backends, one goes unseen in 60 connections less than once in ten billion runs. */
const answers = async (address: string, port: number, from?: string) =>
  [...new Set(await ask(client, address, port, { times: 60, from }))].sort();

describe.each([v4, v6])("$family", ({ address, front, back, subnet, host: single }) => {
  const one = endpoints([`${back}10`, 8080]);

  test("connections spread over the nodes of the family, and follow the list", async () => {
    gateways.setNodes([v4, v6].flatMap((net) => [`${net.back}10`, `${net.back}11`]));
    await serve(frontend(80, { address }));
    expect(await answers(address, 80)).toEqual([`${back}10 30080`, `${back}11 30080`]);
    gateways.setNodes([`${back}11`, `${back}12`]);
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
    gateways.setNodes(nodes);
    const backends = endpoints(...nodes.map((node): [string, number] => [node, 8080]));
    await serve(frontend(80, { address, sticky: true }), frontend(81, { address, sticky: true, backends }));
    expect(await answers(address, 80)).toEqual([expect.stringMatching(/ 30080$/)]);
    expect(await answers(address, 81)).toEqual([expect.stringMatching(/ 8080$/)]);
  });

  test("a port with no backend refuses connections", async () => {
    gateways.setNodes([]);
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
  await stopController();
  expect(await gateway.program.stop()).toEqual({ code: 0, signal: null });
  expect(await page()).toBe("10.2.0.12 8080");
  await host.nft("flush ruleset");
  await gateway.start();
  expect(await page()).toBe("10.2.0.12 8080");
  startController(web(11));
  await expect.poll(page).toBe("10.2.0.11 8080");
});
