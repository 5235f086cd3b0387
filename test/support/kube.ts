import { onTestFinished } from "vitest";
import { type ClientOptions, KubeClient } from "../../pkg/kube/client.ts";
import { loadConnection } from "../../pkg/kube/connection.ts";
import type { Cluster } from "./cluster.ts";
import { testEnvironment } from "./environment.ts";
import { startRelay } from "./relay.ts";

/** berth's own client for one test, under the shipped RBAC and behind a relay of its own. */
export async function connectAsBerth(cluster: Cluster, options?: ClientOptions) {
  const env = testEnvironment();
  const relay = await startRelay(cluster.url);
  const client = new KubeClient(await loadConnection({ master: relay.url }, cluster.inClusterEnv), env, options);
  const stop = new AbortController();
  onTestFinished(() => {
    stop.abort();
    client.close();
  });
  /** How many requests with that method have been made. */
  async function requests(method: string) {
    const counted = await env.metrics.getSingleMetric("rest_client_requests_total")?.get();
    return (counted?.values ?? []).reduce((sum, { labels, value }) => sum + (labels.method === method ? value : 0), 0);
  }
  return { client, env, relay, stop, signal: stop.signal, requests, log: () => env.lines.join("\n") };
}
