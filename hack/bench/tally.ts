import { columns } from "../script.ts";

/** Shows where the calls went, and gives their number. */
export function tally(calls: readonly { method: string; path: string; service: string }[]) {
  const counts = new Map<string, number>();
  for (const { service, method, path } of calls) {
    const kind = `${service} ${method} ${path.replaceAll(/[0-9a-f-]{32,36}/g, "{id}")}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
  }
  for (const line of columns([...counts].map(([kind, count]) => [kind, String(count)]))) console.error(`  ${line}`);
  return [calls.length];
}
