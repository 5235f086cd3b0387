import { type CCM, startCCM } from "../../support/ccm.ts";
import { logTail, until } from "../../support/process.ts";
import type { Site } from "./site.ts";
import { PROBE } from "./usage.ts";

const REPLICAS = 2;

/** A leader under the default Lease exits when the API server is away for 10 s. Under this one it sits that out. */
export const PATIENT_LEASE = ["--leader-elect-lease-duration=150s", "--leader-elect-renew-deadline=120s"];

async function leads(ccm: CCM) {
  const { body } = await ccm.get("/metrics");
  return /^leader_election_master_status\{.*\} 1$/m.test(body);
}

/** Does for berth-ccm what its Deployment would. */
export class Replicas {
  running: CCM[] = [];
  #flags: readonly string[] = [];
  readonly #deployment: Site["deployment"];

  constructor({ deployment }: Site) {
    this.#deployment = deployment;
  }

  /** Starts the missing replicas, and describes each that had ended by itself. */
  async replenish() {
    const ended = this.running.filter((ccm) => !ccm.running);
    this.running = this.running.filter((ccm) => ccm.running);
    const args = [...this.#deployment.args, "--authorization-always-allow-paths=/metrics", ...this.#flags];
    const env = { NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ""} ${PROBE}` };
    while (this.running.length < REPLICAS) {
      this.running.push(await startCCM({ ...this.#deployment, args, env, leaderElect: true }));
    }
    return Promise.all(ended.map(async (ccm) => ({ ...(await ccm.exited), log: logTail(ccm, 10) })));
  }

  async leader() {
    for (const ccm of this.running) {
      // One that is just exiting leads nothing, and `replenish` reports it.
      if (await leads(ccm).catch(() => false)) return ccm;
    }
    return undefined;
  }

  async stop(ccm: CCM, signal: NodeJS.Signals) {
    this.running = this.running.filter((other) => other !== ccm);
    await ccm.stop(signal);
  }

  /** Replaces every replica, and resolves to the new leader once its caches are full. */
  async redeploy(flags: readonly string[]) {
    await Promise.all(this.running.map((ccm) => this.stop(ccm, "SIGTERM")));
    this.#flags = flags;
    await this.replenish();
    const slowly = { timeoutMs: 180_000, intervalMs: 500 };
    const leader = await until("a replica to lead", () => this.leader(), slowly);
    await until("the leader to be ready", async () => (await leader.get("/readyz")).ok, slowly);
    return leader;
  }
}
