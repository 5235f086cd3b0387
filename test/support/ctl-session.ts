import { setMaxListeners } from "node:events";
import { PassThrough } from "node:stream";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { readArguments } from "../../cmd/berthctl/commands.ts";
import { openSession } from "../../cmd/berthctl/start.ts";
import { Terminal } from "../../pkg/ctl/terminal.ts";
import { tempFile } from "./process.ts";

/** The path of a kubeconfig with one context. */
export const kubeconfigFor = (server: string, { ca = "", token = "some-token", cluster = {} } = {}) =>
  tempFile(
    "kubeconfig",
    stringify({
      "current-context": "c",
      contexts: [{ name: "c", context: { cluster: "k", user: "u" } }],
      clusters: [{ name: "k", cluster: { server, ...(ca && { "certificate-authority-data": btoa(ca) }), ...cluster } }],
      users: [{ name: "u", user: { token } }],
    }),
  );

interface Files {
  readonly kubeconfig: string;
  readonly cloudConf?: string;
  /** The content of berth.yaml. */
  readonly config?: object;
}

/** berthctl's session for a command line, in this process, which saves a program's start. */
export function ctlSession(args: readonly string[], { kubeconfig, cloudConf, config }: Files) {
  const order = readArguments("berthctl", [
    `--kubeconfig=${kubeconfig}`,
    ...(cloudConf === undefined ? [] : [`--cloud-config=${tempFile("cloud.conf", cloudConf)}`]),
    ...(config ? [`--config=${tempFile("berth.yaml", stringify(config))}`] : []),
    ...args,
  ]);
  if (order.kind !== "order" || order.problems.length > 0) throw new Error(`bad arguments: ${JSON.stringify(order)}`);
  const [stdin, stdout, stderr] = [0, 1, 2].map(() => new PassThrough({ encoding: "utf8" }));
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const session = openSession(order, new Terminal({ stdin, stdout, stderr }, {}), stop.signal);
  onTestFinished(() => {
    stop.abort();
    session.close();
  });
  return { session, signal: stop.signal, run: () => order.run(session), printed: (): string => stdout.read() };
}

/** doctor's checks, each also as the line `result area subject: detail => fix`. */
export async function diagnosis(files: Files, ...args: string[]) {
  const { run, printed } = ctlSession(["doctor", "-o=json", ...args], files);
  const verdict = await run();
  const { checks } = JSON.parse(printed());
  const lines: string[] = checks.map(
    ({ result, area, subject, detail, fix }) => `${result} ${area} ${subject}: ${detail}${fix ? ` => ${fix}` : ""}`,
  );
  return { verdict, checks, lines, problems: lines.filter((line) => /^(fail|warn)/.test(line)) };
}
