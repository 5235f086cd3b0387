import { onTestFinished } from "vitest";
import { Gateways } from "../../pkg/loadbalancer/agents/gateways.ts";
import { systemClock } from "../../pkg/runtime/clock.ts";
import { testEnvironment } from "./environment.ts";
import { until } from "./process.ts";

/** Heartbeats and retries come 20 times as fast. Deadlines keep their length, so that load fails no test. */
export const brisk = {
  ...systemClock,
  after: (ms: number, callback: () => void) => systemClock.after(ms <= 3000 ? ms / 20 : ms, callback),
};

/** The agents' client by itself, with no cluster. `start` runs it until the test ends. */
export function controller(
  agents: { url: string; secretFile?: string }[],
  { clock = brisk, secretFile = agents[0].secretFile, caFile = "", cluster = "one", lbaasAgents = false } = {},
) {
  const env = testEnvironment(clock);
  const secret = { kind: "file", path: secretFile } as const;
  const gateways = new Gateways(
    { agents, secret, tokenLifetimeMs: 60_000, caFile: caFile || undefined, lbaasAgents },
    env,
    cluster,
  );
  const told: string[] = [];
  gateways.onDelivery((key) => told.push(key));
  return Object.assign(gateways, {
    told,
    log: env.lines,
    start() {
      const stopping = new AbortController();
      const running = gateways.run(stopping.signal);
      const stop = () => (stopping.abort(), running);
      onTestFinished(stop);
      return stop;
    },
    delivered: (key: string, count = agents.length) =>
      until(`${key} to be accepted`, () => gateways.delivery(key).accepted === count, { intervalMs: 2 }),
    async pushes(kind: string, result = "accepted") {
      const metric = await env.metrics.getSingleMetric("berth_agent_pushes_total")?.get();
      return metric?.values.find(({ labels }) => labels.kind === kind && labels.result === result)?.value ?? 0;
    },
  });
}
