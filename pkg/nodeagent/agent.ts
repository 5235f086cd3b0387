import { setMaxListeners } from "node:events";
import { Gauge } from "prom-client";
import type { LinkStatus, NodeInterfaceSet } from "../apis/node-interface-set.ts";
import { fieldManagers, nodeInterfaceSets } from "../apis/resources.ts";
import type { KubeClient } from "../kube/client.ts";
import { isConflict, isNotFound } from "../kube/errors.ts";
import { Informer } from "../kube/informer.ts";
import type { Check } from "../observability/health.ts";
import type { Environment } from "../runtime/environment.ts";
import { ReconcileLoop } from "../runtime/loop.ts";
import { done, type Outcome, wait } from "../runtime/outcome.ts";
import type { CniPaths } from "./cni/service.ts";
import type { HostRoots } from "./devices/device.ts";
import { Devices } from "./devices/devices.ts";
import { Keeper } from "./keeper.ts";
import type { ConfiguratorParts } from "./links/configurator.ts";
import { monitorHost } from "./links/monitor.ts";
import { PoolService } from "./pool/service.ts";
import { fingerprint } from "./report.ts";

export interface AgentParts extends ConfiguratorParts {
  readonly nodeName: string;
  readonly client: KubeClient;
  readonly roots: HostRoots;
  readonly cni: CniPaths;
}

const RESYNC_MS = 30_000;
/** Lets a burst of changes share a pass, and udev rename a new link before it is brought up. */
const SETTLE_MS = 250;
/** Far longer than the deadlines of a pass's commands and requests allow. */
const STUCK_MS = 10 * 60_000;
const PHASES = ["Missing", "Configured", "Released", "Failed"] as const;

/** Runs a pass whenever the Node's set, the host or a device changes, and writes the outcome to the set's status. */
export class NodeAgent {
  readonly #parts: AgentParts;
  readonly #env: Environment;
  readonly #sets: Informer<NodeInterfaceSet>;
  readonly #loop: ReconcileLoop;
  readonly #devices: Devices;
  readonly #pool: PoolService;
  readonly #keeper: Keeper;
  readonly #links: Gauge<"phase">;
  #passBegan: number | undefined;
  #unready: string | undefined = "the Node's set has not been read yet";

  readonly checks: readonly Check[] = [
    { name: "pass", affects: "readiness", problem: () => this.#unready },
    {
      name: "progress",
      affects: "liveness",
      problem: () =>
        this.#env.clock.monotonic() - (this.#passBegan ?? Infinity) > STUCK_MS ? "a pass is stuck" : undefined,
    },
  ];

  constructor(parts: AgentParts, env: Environment) {
    const { client, nodeName, roots } = parts;
    this.#parts = parts;
    this.#env = env;
    this.#sets = new Informer(
      client,
      { ...nodeInterfaceSets, only: { fieldSelector: `metadata.name=${nodeName}` } },
      env,
    );
    const reconcile = (_key: string, signal: AbortSignal) => this.#reconcile(signal);
    const backoff = { initialMs: SETTLE_MS, maxMs: RESYNC_MS };
    this.#loop = new ReconcileLoop({ name: "links", workers: 1, reconcile, backoff }, env);
    const wake = () => this.#loop.add(nodeName);
    this.#devices = new Devices({ roots, wake }, env);
    this.#pool = new PoolService({ ...parts, wake }, env);
    this.#keeper = new Keeper({ ...parts, devices: this.#devices, pool: this.#pool }, env);
    this.#links = new Gauge({
      name: "berth_node_links",
      help: "The entries of the Node's set, by the phase of their link.",
      labelNames: ["phase"],
      registers: [env.metrics],
    });
  }

  /** Runs until the signal aborts, and leaves the host as it is: a restart must not interrupt traffic. */
  async run(signal: AbortSignal): Promise<void> {
    const { nodeName } = this.#parts;
    // Every watch and loop waits on it, and there are more of them than Node takes for a leak.
    setMaxListeners(0, signal);
    this.#sets.onChange(() => this.#loop.add(nodeName));
    this.#loop.add(nodeName);
    const onLine = (line: string) => {
      if (this.#keeper.concerns(line)) this.#loop.addAfter(nodeName, SETTLE_MS);
    };
    await Promise.all([
      this.#sets.run(signal),
      this.#loop.run(signal),
      this.#devices.run(signal),
      this.#pool.run(signal),
      monitorHost(onLine, this.#env, signal),
    ]);
  }

  async #reconcile(signal: AbortSignal): Promise<Outcome> {
    await this.#sets.synced(signal);
    const set = this.#sets.get(this.#parts.nodeName);
    this.#passBegan = this.#env.clock.monotonic();
    try {
      const links = await this.#keeper.pass(set, signal);
      for (const phase of PHASES) this.#links.set({ phase }, links.filter((link) => link.phase === phase).length);
      const outcome = set ? await this.#report(set, links, signal) : done;
      this.#unready = undefined;
      this.#loop.addAfter(this.#parts.nodeName, RESYNC_MS);
      return outcome;
    } catch (error) {
      this.#unready = "the last pass failed; see the log";
      throw error;
    } finally {
      this.#passBegan = undefined;
    }
  }

  async #report(set: NodeInterfaceSet, links: readonly LinkStatus[], signal: AbortSignal): Promise<Outcome> {
    const known = new Set(set.status?.links?.map(fingerprint));
    const news = links.filter((link) => !known.has(fingerprint(link)));
    if (news.length === 0 && links.length === known.size) return done;
    // With the version, a report cannot land on a spec other than the one that it is about.
    const body = { metadata: { resourceVersion: set.metadata.resourceVersion }, status: { links } };
    const patch = { type: "merge", subresource: "status", fieldManager: fieldManagers.agent, body } as const;
    try {
      this.#sets.observe(await this.#parts.client.patch(nodeInterfaceSets, set.metadata, patch, signal));
    } catch (error) {
      if (isConflict(error) || isNotFound(error)) return wait(RESYNC_MS, "the watch has yet to bring the set's change");
      throw error;
    }
    for (const { slot, name, phase, reason, message } of news) {
      this.#env.log[phase === "Failed" ? "warn" : "info"]("Reported a link", {
        slot,
        name,
        phase,
        reason,
        why: message,
      });
    }
    return done;
  }
}
