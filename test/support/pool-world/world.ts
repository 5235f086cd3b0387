import { setImmediate } from "node:timers/promises";
import type { Scaler } from "../../../pkg/apis/node-network-config.ts";
import { EMPTY_LEDGER } from "../../../pkg/nodeagent/pool/ledger.ts";
import type { Census } from "../../../pkg/nodeagent/pool/pods.ts";
import type { Logger } from "../../../pkg/observability/logger.ts";
import { manualClock } from "../manual-clock.ts";
import { keyOf } from "../pool-scene.ts";
import { Calls, type Fate, InjectedFault, type Run } from "./calls.ts";
import { type Outside, startAgent, startController } from "./programs.ts";
import { ConfigRecord, PortRecord } from "./records.ts";

interface Pod {
  /** The container ID of its latest sandbox. */
  sandbox: string;
  reports?: string | undefined;
}

const silent: Logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => silent };

/** One Node's pool with both real programs, in one process. Nothing happens but by a call of one of these methods. */
export class PoolWorld {
  readonly clock = manualClock();
  readonly outside: Outside;
  readonly pods = new Map<string, Pod>();
  /** How often a sandbox got an address. */
  granted = 0;
  agent: ReturnType<typeof startAgent>;
  controller: ReturnType<typeof startController>;
  readonly #agentRuns: Run[] = [];
  #queuedDels: string[] = [];
  #sandboxes = 0;

  constructor(scaler: Scaler, subnetSize: number) {
    this.outside = {
      env: { log: silent, clock: this.clock },
      calls: new Calls(),
      config: new ConfigRecord(),
      port: new PortRecord(subnetSize),
      scaler,
      disk: EMPTY_LEDGER,
      running: new Map(),
      errors: [],
    };
    this.agent = startAgent(this.outside, () => this.#census());
    this.controller = startController(this.outside);
  }

  /** Gives the pod a new sandbox, in place of any that it has. */
  startPod(name: string, { hearsReply = true, sendsDel = true } = {}): void {
    const reports = this.pods.get(name)?.reports;
    this.stopPod(name, { sendsDel });
    const sandbox = `sandbox-${++this.#sandboxes}`;
    this.pods.set(name, { sandbox, reports });
    this.agent.pool.add(keyOf(sandbox), { pod: name, netns: sandbox }, new AbortController().signal).then(
      (answer) => {
        if (answer.kind !== "leased" || !hearsReply || this.pods.get(name)?.sandbox !== sandbox) return;
        this.outside.running.set(sandbox, answer.address);
        this.granted++;
      },
      (error) => this.#note(error),
    );
  }

  stopPod(name: string, { sendsDel = true } = {}): void {
    const sandbox = this.pods.get(name)?.sandbox;
    if (sandbox === undefined) return;
    this.pods.delete(name);
    this.outside.running.delete(sandbox);
    if (sendsDel) this.#del(sandbox);
  }

  /** The kubelet writes the pods' status. */
  report(): void {
    for (const pod of this.pods.values()) pod.reports = this.outside.running.get(pod.sandbox) ?? pod.reports;
  }

  crashAgent({ damagesFile = false } = {}): void {
    this.outside.calls.crash(this.agent.run);
    this.#agentRuns.push(this.agent.run);
    if (damagesFile) {
      this.outside.disk = "damaged";
      // The one limit on lateness: a lost agent's last write does not outlast the next one's wait after such damage.
      this.outside.calls.expire(this.#agentRuns);
    }
    this.agent = startAgent(this.outside, () => this.#census());
    for (const sandbox of this.#queuedDels.splice(0)) this.#del(sandbox);
  }

  crashController(): void {
    this.outside.calls.crash(this.controller.run);
    this.controller = startController(this.outside);
  }

  /** Finishes one pending call, and lets the programs run until they wait again. */
  async step(pick: number, fate: Fate): Promise<void> {
    this.outside.calls.step(pick, fate);
    await setImmediate();
    this.#verify();
  }

  async flush(): Promise<void> {
    do await this.step(0, "works");
    while (this.outside.calls.size > 0);
  }

  /** One pass of each program, with no fault and no lag. */
  async calmRound(): Promise<void> {
    for (const program of [this.controller, this.agent]) {
      this.agent.watch(0);
      program.pass();
      await this.flush();
    }
  }

  #verify(): void {
    const { running, port, disk, errors } = this.outside;
    if (errors.length > 0) throw errors[0];
    const inUse = [...running.values()];
    const twice = inUse.find((address, index) => inUse.indexOf(address) !== index || address === port.get().hostIP);
    if (twice) throw new Error(`${twice} is leased twice`);
    const leased = disk === "damaged" ? [] : disk.leases.map(({ address }) => address);
    const removed = [...inUse, ...leased].find((address) => !port.addresses.includes(address));
    if (removed) throw new Error(`${removed} is leased, but not on the port`);
  }

  #del(sandbox: string): void {
    this.#queuedDels.push(sandbox);
    this.agent.pool.del(keyOf(sandbox)).then(
      () => (this.#queuedDels = this.#queuedDels.filter((other) => other !== sandbox)),
      (error) => this.#note(error),
    );
  }

  #note(error: unknown): void {
    if (!(error instanceof InjectedFault)) this.outside.errors.push(error);
  }

  #census(): Census {
    const reported = [...this.pods].flatMap(([pod, { reports }]) => (reports ? [{ pod, address: reports }] : []));
    return { count: this.pods.size, reported };
  }
}
