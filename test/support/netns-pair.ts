import { Gateways } from "../../pkg/loadbalancer/agents/gateways.ts";
import type { Frontend } from "../../pkg/wire/table.ts";
import { frontend } from "./agent-fixtures.ts";
import { defer } from "./cleanup.ts";
import { testEnvironment } from "./environment.ts";
import { createNetns } from "./netns.ts";
import { createLan } from "./netns-failover.ts";
import { startBackend } from "./netns-traffic.ts";
import { until } from "./process.ts";

/** A client, a backend and two hosts for gateways, all on 10.1.0.0/16 and fd01::/64. */
export async function createPairNetwork() {
  const lan = await createLan();
  async function member(role: string, last: number, forwarding = false) {
    const netns = await createNetns(role, { forwarding });
    return { netns, ...(await lan.join(netns, [`10.1.0.${last}/16`, `fd01::${last}/64`])) };
  }
  const [client, backend, ...hosts] = await Promise.all([
    member("client", 2),
    member("backend", 3),
    member("gateway", 4, true),
    member("gateway", 5, true),
  ]);
  await startBackend(backend.netns, [8080, 8081]);
  return { client: client.netns, hosts };
}

/** Port 80 of the address, forwarded to that network's backend. */
export function toBackend(address: string, port = 8080): Frontend {
  const endpoints = [{ address: address.includes(":") ? "fd01::3" : "10.1.0.3", port }];
  return frontend(80, { address, backends: { kind: "endpoints", endpoints } });
}

/** berth-ccm's side for one gateway alone, so that each can be updated in its own time. */
export function controllerOf(gateway: { url: string; secretFile: string }) {
  const secret = { kind: "file", path: gateway.secretFile } as const;
  const gateways = new Gateways({ agents: [gateway], secret, tokenLifetimeMs: 60_000 }, testEnvironment(), "one");
  const stopping = new AbortController();
  let running: Promise<void> | undefined;
  return {
    /** Resolves once the gateway has accepted these. Nothing is pushed before the first call. */
    async serve(frontends: Frontend[], nodes: readonly string[] = []) {
      gateways.setNodes(nodes);
      gateways.setService("a/web", frontends);
      running ??= gateways.run(stopping.signal);
      await until("the gateway to accept the table", () => gateways.delivery("a/web").accepted === 1, {
        intervalMs: 10,
      });
    },
    stop: defer(() => (stopping.abort(), running)),
  };
}
