export interface Check {
  readonly name: string;
  /** A failed `liveness` check asks for a restart. A failed `readiness` check only says "not yet". */
  readonly affects: "liveness" | "readiness";
  /** What is wrong, or undefined. Anyone may read it, so it holds no address and no error text. */
  problem(): string | undefined;
}

export const HEALTH_PATHS: readonly string[] = ["/healthz", "/livez", "/readyz"];

export const checksOn = (path: string, checks: readonly Check[]): Check[] =>
  checks.filter(({ affects }) => affects === "liveness" || path === "/readyz");

/** The answer on one of the health paths, in the form that Kubernetes' components give it. */
export function healthReport(
  checks: readonly Check[],
  { pathname, searchParams }: URL,
): { readonly status: number; readonly body: string } {
  const excluded = searchParams.getAll("exclude");
  const results = checksOn(pathname, checks).map((check) => ({
    name: check.name,
    problem: excluded.includes(check.name) ? undefined : check.problem(),
  }));
  const healthy = results.every(({ problem }) => problem === undefined);
  if (healthy && !searchParams.has("verbose")) return { status: 200, body: "ok" };

  const lines = results.map(({ name, problem }) =>
    problem ? `[-]${name} failed: ${problem}` : `[+]${name}${excluded.includes(name) ? " excluded:" : ""} ok`,
  );
  const verdict = `${pathname.slice(1)} check ${healthy ? "passed" : "failed"}`;
  return { status: healthy ? 200 : 500, body: `${[...lines, verdict].join("\n")}\n` };
}
