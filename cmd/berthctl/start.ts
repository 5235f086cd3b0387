import { setMaxListeners } from "node:events";
import { ConfigError } from "../../pkg/config/error.ts";
import { version } from "../../pkg/config/flags/version.ts";
import { explainFailure } from "../../pkg/ctl/failure.ts";
import { Session } from "../../pkg/ctl/session.ts";
import { Terminal } from "../../pkg/ctl/terminal.ts";
import { loadConnection } from "../../pkg/kube/connection.ts";
import { ConnectionError } from "../../pkg/kube/errors.ts";
import { createLogger, silentLogger } from "../../pkg/observability/logger.ts";
import { nameProblems } from "../berth-ccm/conflicts.ts";
import { readHosted } from "../berth-ccm/settings.ts";
import type { Order } from "./command.ts";
import { EXIT } from "./exit.ts";

/** Carries out one command, and resolves to the exit code. */
export async function start(order: Order): Promise<number> {
  const terminal = new Terminal(process, process.env);
  const fail = (code: number, ...problems: readonly string[]): number => {
    for (const problem of problems) terminal.remark(`error: ${problem}`);
    return code;
  };
  // Node would print the error's properties too, and a failed request's hold its credentials.
  process.on("uncaughtException", (error) => process.exit(fail(EXIT.unanswered, explainFailure(error))));
  const problems = [...order.problems, ...nameProblems(order.flags)];
  if (problems.length > 0) return fail(EXIT.badInput, ...problems);

  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => stop.abort());
  const session = openSession(order, terminal, stop.signal);
  try {
    return EXIT[await order.run(session)];
  } catch (error) {
    if (stop.signal.aborted) return fail(EXIT.interrupted, "interrupted");
    if (error instanceof ConfigError) return fail(EXIT.badInput, ...error.problems);
    if (error instanceof ConnectionError) return fail(EXIT.badInput, error.message);
    return fail(EXIT.unanswered, explainFailure(error));
  } finally {
    terminal.endProgress();
    stop.abort();
    session.close();
  }
}

export function openSession({ flags, createsControllers }: Order, terminal: Terminal, signal: AbortSignal): Session {
  const userAgent = `berthctl/${version}`;
  // Only the route controller cannot do without --cluster-cidr.
  const routes = flags["configure-cloud-routes"] && (createsControllers || flags["cluster-cidr"] !== undefined);
  const hosted = { ...flags, "configure-cloud-routes": routes, "user-agent": [...flags["user-agent"], userAgent] };
  return new Session({
    terminal,
    signal,
    log: flags.v > 0 ? createLogger({ format: flags["logging-format"], verbosity: flags.v }) : silentLogger,
    output: flags.output,
    namespace: flags.namespace,
    userAgent,
    clusterName: flags["cluster-name"],
    clusterID: flags["cluster-id"],
    isConfigured: (flags["cloud-config"] ?? flags.config) !== undefined,
    readSettings: () => readHosted(hosted, [], process.env),
    loadConnection: () => loadConnection(flags, process.env),
  });
}
