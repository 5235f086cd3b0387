const LAST_UPDATE = /^ch_k8s_lbaas_agent_last_update_timestamp_seconds\{status="(\d+)"\} (\S+)/gm;

/** From an agent's metrics: when it last answered a push with each HTTP status, in seconds since 1970. */
export function lastUpdates(metrics: string): ReadonlyMap<string, number> {
  const all = Array.from(metrics.matchAll(LAST_UPDATE), ([, status = "", at]) => [status, Number(at)] as const);
  return new Map(all.filter(([, at]) => at > 0));
}
