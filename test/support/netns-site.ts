import got from "got";
import { Gateways } from "../../pkg/loadbalancer/agents/gateways.ts";
import type { Backends, Frontend } from "../../pkg/wire/table.ts";
import { defer } from "./cleanup.ts";
import { testEnvironment } from "./environment.ts";
import { connect, createNetns } from "./netns.ts";
import { startGatewayIn } from "./netns-gateway.ts";
import { ask, startBackend } from "./netns-traffic.ts";
import { until } from "./process.ts";

export const v4 = { family: "IPv4", address: "10.100.0.1", front: "10.1.0.", back: "10.2.0.", subnet: 24, host: 32 };
export const v6 = { family: "IPv6", address: "fd64::1", front: "fd01::", back: "fd02::", subnet: 64, host: 128 };
export const DROPPED = { timeoutMs: 500 };

const on = (side: "front" | "back", ...hosts: number[]) =>
  [v4, v6].flatMap((net) => hosts.map((host) => `${net[side]}${host}/${net.subnet}`));

export const endpoints = (...pairs: [string, number][]): Backends => ({
  kind: "endpoints",
  endpoints: pairs.map(([address, port]) => ({ address, port })),
});

export type Site = Awaited<ReturnType<typeof createSite>>;

/**
 * Clients .2 and .3, one gateway with these settings, and backends .10 to .12, in both families. The backends have no
 * route to the clients, so only masqueraded connections work.
 */
export async function createSite(settings: object) {
  const client = await createNetns("client");
  const host = await createNetns("gateway", { forwarding: true });
  const backend = await createNetns("backend");
  const frontLink = await connect(client, on("front", 2, 3), host, on("front", 1));
  await connect(host, on("back", 1), backend, on("back", 10, 11, 12));
  for (const { front } of [v4, v6]) await client.route("default", `${front}1`);
  const [gateway] = await Promise.all([
    startGatewayIn(host, { settings }),
    startBackend(backend, [8080, 8081, 30_080]),
  ]);

  function controller(frontends: Frontend[]) {
    const secret = { kind: "file", path: gateway.secretFile } as const;
    const gateways = new Gateways({ agents: [gateway], secret, tokenLifetimeMs: 60_000 }, testEnvironment(), "one");
    gateways.setService("a/web", frontends);
    const stopping = new AbortController();
    const running = gateways.run(stopping.signal);
    return { gateways, stopController: defer(() => (stopping.abort(), running)) };
  }

  const site = {
    client,
    host,
    backend,
    frontLink,
    gateway,
    ...controller([]),
    startController: (...frontends: Frontend[]) => void Object.assign(site, controller(frontends)),
    /** Resolves once these are the frontends of Service a/web at the gateway. */
    serve: async (...frontends: Frontend[]) => {
      site.gateways.setService("a/web", frontends);
      await until("the gateway to accept a/web", () => site.gateways.delivery("a/web").accepted === 1);
    },
    /** With three backends, one goes unseen in 60 connections less than once in ten billion runs. */
    answers: async (address: string, port: number) =>
      [...new Set(await ask(client, address, port, { times: 60 }))].sort(),
    reaches: async (address: string, port: number, from: string) =>
      (await ask(client, address, port, { from, ...DROPPED })).join() !== "silence",
    metrics: () => got(`${gateway.url}/metrics`).text(),
  };
  return site;
}
