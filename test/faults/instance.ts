import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { Registry } from "prom-client";
import { stringify } from "yaml";
import { program } from "../../cmd/berth-ccm/flags.ts";
import { readSettings } from "../../cmd/berth-ccm/settings.ts";
import { readCommandLine } from "../../pkg/config/flags/command-line.ts";
import { type ManagerOptions, runManager } from "../../pkg/manager/manager.ts";
import { tempFile } from "../support/process.ts";
import type { ApiServer } from "./api-server.ts";
import type { Request } from "./calls.ts";
import type { StageClock } from "./clock.ts";
import type { Journal } from "./journal.ts";
import { enclose, outside } from "./network.ts";
import type { Berth } from "./scenario.ts";
import type { Known, Watch } from "./watch.ts";

/**
 * Long enough for the clock's longest stride. The retry period, which is what bounds how long a deposed leader goes
 * on, keeps its default.
 */
const ELECTION = ["--leader-elect-lease-duration=150s", "--leader-elect-renew-deadline=140s"];
const NEED_CRDS = ["interfaces", "ippool"];

/** One cluster's berth-ccm, as configured. */
export interface Deployment {
  readonly cluster: string;
  readonly server: ApiServer;
  readonly options: ManagerOptions;
}

/** Reads the flags and files as the program does. */
export async function configure(berth: Berth, { cluster, server, cloud, crds }): Promise<Deployment> {
  const { config, flags = [] } = berth;
  const isTOML = typeof config === "string";
  const cloudConf = berth.cloudConf ?? (isTOML ? undefined : cloud.cloudConf());
  const configFile = config && (isTOML ? tempFile("config.toml", config) : tempFile("berth.yaml", stringify(config)));
  const given = readCommandLine(program, [
    ...(cloudConf ? [`--cloud-config=${tempFile("cloud.conf", cloudConf)}`] : []),
    ...(configFile ? [`--config=${configFile}`] : []),
    `--cluster-id=${cluster}`,
    "--secure-port=0",
    ...ELECTION,
    ...flags,
  ]);
  if (given.kind === "answer") throw new Error(`${flags.join(" ")} does not start berth-ccm`);
  const { options } = await readSettings(given, [], server.cluster.inClusterEnv);
  // An earlier replay may have installed the CRDs.
  const controllers = options.controllers.filter(({ alias }) => crds || !NEED_CRDS.includes(alias));
  return { cluster, server, options: { ...options, controllers, serving: {} } };
}

/** A request that waits for the stage to carry it. */
export interface Pending {
  readonly request: Request;
  readonly response: ServerResponse;
}

/** One run of berth-ccm, in this process. It reaches nothing but through `take`, so to ignore it is to kill it. */
export class Instance {
  readonly name: string;
  readonly deployment: Deployment;
  readonly #pending: Pending[] = [];
  readonly #arrived: Pending[] = [];
  readonly watches: Watch[] = [];
  /** What the latest list of each collection held. */
  readonly known = new Map<string, Known>();
  /** The paths of the Leases that it has taken. */
  readonly leases = new Set<string>();
  state: "running" | "paused" | "dead" = "running";
  /** Called each time it takes or renews a Lease. */
  onLease: (() => void) | undefined;
  readonly #clock: StageClock;
  readonly #death = new AbortController();

  constructor(name: string, deployment: Deployment, clock: StageClock) {
    this.name = name;
    this.deployment = deployment;
    this.#clock = clock;
  }

  /** Settles only if berth-ccm would exit. */
  run(journal: Journal) {
    const within = enclose((request, response) => outside(() => this.#receive(request, response)));
    const env = { log: journal.logger(this.name), clock: this.#clock.of(this, within), metrics: new Registry() };
    return within(() => runManager(this.deployment.options, env, new AbortController().signal));
  }

  get isWaiting() {
    return this.#pending.length + this.#arrived.length > 0;
  }

  /** The oldest request. Those that came together are put in order of `rank`, since a file read decided theirs. */
  take(rank: (request: Request) => number) {
    this.#pending.push(...this.#arrived.splice(0).sort((a, b) => rank(a.request) - rank(b.request)));
    return this.#pending.shift();
  }

  putBack(pending: Pending) {
    this.#pending.unshift(pending);
  }

  pause() {
    this.state = "paused";
    this.#clock.stop(this);
  }

  resume() {
    if (this.state !== "paused") return;
    this.state = "running";
    this.#clock.resume(this);
  }

  kill() {
    this.state = "dead";
    this.#clock.stop(this);
    for (const watch of this.watches) watch.close();
    this.#death.abort();
  }

  /** Calls back once the instance has stopped waiting for the answer. */
  whenAbandoned(response: ServerResponse, action: () => void) {
    void Promise.race([once(response, "close"), once(this.#death.signal, "abort")]).then(action);
  }

  #receive(incoming: IncomingMessage, response: ServerResponse) {
    const { method, url: target, headers } = incoming;
    let body = "";
    incoming
      .setEncoding("utf8")
      .on("data", (chunk) => (body += chunk))
      .on("error", () => {})
      .on("end", () => this.#arrived.push({ request: { method, target, headers, body }, response }));
  }
}
