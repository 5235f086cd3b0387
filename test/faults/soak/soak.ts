import { setTimeout as sleep } from "node:timers/promises";
import type { CCM } from "../../support/ccm.ts";
import { Checker } from "../checker/checker.ts";
import { Churn } from "./churn.ts";
import { type Dice, seededDice } from "./dice.ts";
import { readSite, versionsOf } from "./reading.ts";
import { PATIENT_LEASE, Replicas } from "./replicas.ts";
import { CLUSTER_ID, type Site } from "./site.ts";
import { unmet } from "./unmet.ts";
import { measure, type Usage } from "./usage.ts";
import { Weather } from "./weather.ts";

const TICK_MS = 1000;
const EVERY = { weather: 4000, sample: 15_000, upheaval: 35_000, upheavalUnderOneLeader: 100_000 };
/** A leader that cannot renew its Lease exits by design, at most this long after the API server is back. */
const LEASE_LOSS_MS = 30_000;
const SETTLE_MS = 5 * 60_000;
/** Longer than the resync periods that the site sets. */
const PASS_MS = 25_000;

/** Each call tells whether another period has passed. */
function periodically(ms: number) {
  let last = performance.now();
  return () => {
    const due = performance.now() - last >= ms;
    if (due) last = performance.now();
    return due;
  };
}

/** One loop makes each change and then reads the result, so the checker always knows which changes were not berth's. */
export class Soak {
  readonly problems: string[] = [];
  readonly counts = new Map<string, number>();
  readonly weather: Weather;
  readonly #checker = new Checker();
  readonly #site: Site;
  readonly #churn: Churn;
  readonly #replicas: Replicas;
  readonly #dice: Dice;
  readonly #say: (line: string) => void;
  readonly #weatherIsDue = periodically(EVERY.weather);
  #reported = 0;
  #apiServerBackAt = -Infinity;

  constructor(site: Site, seed: string, say: (line: string) => void) {
    this.#site = site;
    this.#say = say;
    this.#dice = seededDice(`${seed}/faults`);
    this.#churn = new Churn(site, seededDice(`${seed}/churn`));
    this.#replicas = new Replicas(site);
    this.weather = new Weather(site.cloud);
  }

  async start() {
    this.#checker.observe(await readSite(this.#site), "scenario");
    await this.#replicas.redeploy([]);
  }

  /** Leaders come and go. */
  async changeLeaders(ms: number) {
    const [kill, stop] = [() => this.#endLeader("SIGKILL"), () => this.#endLeader("SIGTERM")];
    const upheavals = [kill, () => this.#restartApiServer(), kill, stop, kill, () => this.#rebuildGateway()];
    await this.#churnFor(ms, upheavals, EVERY.upheaval, async () => {
      for (const { code, signal, log } of await this.#replicas.replenish()) {
        const expected = code === 1 && performance.now() - this.#apiServerBackAt < LEASE_LOSS_MS;
        if (expected) this.#count("exits after an API server restart");
        else this.#fail(`berth-ccm ended by itself (${code ?? signal})\n${log}`);
      }
    });
  }

  /** One process leads throughout. Resolves to what it used over that time. */
  async keepLeader(ms: number): Promise<Usage[]> {
    const leader = await this.#replicas.redeploy(PATIENT_LEASE);
    const samples: Usage[] = [];
    const sampleIsDue = periodically(EVERY.sample);
    const upheavals = [() => this.#restartApiServer(), () => this.#rebuildGateway()];
    await this.#churnFor(ms, upheavals, EVERY.upheavalUnderOneLeader, async () => {
      if (sampleIsDue()) samples.push(await this.#sample(leader));
    });
    return samples;
  }

  /** Without faults berth must settle, a new leader must write nothing, and all must go that is then given up. */
  async finish() {
    this.weather.clear();
    await this.#settle();
    await this.#checkOneMorePass();
    for (const service of this.#churn.services) await this.#look(await this.#churn.delete(service));
    for (const node of this.#churn.nodes) await this.#churn.label(node, false);
    await this.#settle();
    this.#checker.finish();
    this.#reportViolations();
  }

  async #churnFor(ms: number, upheavals: (() => Promise<void>)[], upheavalMs: number, supervise: () => Promise<void>) {
    const end = performance.now() + ms;
    const upheavalIsDue = periodically(Math.min(upheavalMs, ms / 4));
    for (let turn = 0; performance.now() < end; ) {
      if (this.#weatherIsDue()) this.weather.change(this.#dice);
      const announced = await this.#churn.change();
      this.#count("turns of churn");
      if (upheavalIsDue()) {
        // It strikes while berth is at work on the change.
        await sleep(this.#dice.below(300));
        await upheavals[turn++ % upheavals.length]();
      }
      await supervise();
      await sleep(TICK_MS);
      await this.#look(announced);
    }
  }

  /** All that has changed is put down to berth, but for what is `announced`. */
  async #look(announced: readonly string[] = []) {
    const withdraw = this.#checker.announce(...announced);
    this.#checker.observe(await readSite(this.#site), { berth: CLUSTER_ID });
    withdraw();
    this.#count("readings checked");
    this.#reportViolations();
    await this.#churn.reportLinks(this.#objects.filter(({ kind }) => kind === "NodeInterfaceSet"));
  }

  get #objects() {
    return this.#checker.state.clusters[CLUSTER_ID].objects;
  }

  async #sample(leader: CCM) {
    const [ended] = await this.#replicas.replenish();
    if (ended) throw new Error(`berth-ccm ended by itself (${ended.code ?? ended.signal})\n${ended.log}`);
    const usage = await measure(leader);
    const { liveMiB, residentMiB, descriptors } = usage;
    this.#say(`${liveMiB.toFixed(1)} MiB live, ${residentMiB.toFixed(0)} MiB resident, ${descriptors} descriptors`);
    return usage;
  }

  async #endLeader(signal: NodeJS.Signals) {
    const leader = await this.#replicas.leader();
    if (!leader) return;
    await this.#replicas.stop(leader, signal);
    this.#note(`leaders ended by ${signal}`);
  }

  async #restartApiServer() {
    await this.#site.cluster.restartApiServer();
    this.#apiServerBackAt = performance.now();
    this.#note("API server restarts");
  }

  async #rebuildGateway() {
    await this.#dice.pick(this.#site.gateways).restart();
    this.#note("gateways rebuilt");
  }

  /** Waits until all is as asked for and berth has written nothing for a whole pass. */
  async #settle() {
    const deadline = performance.now() + SETTLE_MS;
    const missing = () => unmet(this.#checker.state, this.#churn, this.#site);
    for (;;) {
      const pending = [...(await this.#writesDuring(() => this.#lookFor(PASS_MS))), ...missing()];
      if (pending.length === 0) return this.#say("settled");
      if (performance.now() > deadline) return this.#fail(`berth did not settle: ${pending.join("; ")}`);
    }
  }

  async #checkOneMorePass() {
    const writes = await this.#writesDuring(async () => {
      await this.#replicas.redeploy([]);
      await this.#lookFor(PASS_MS);
    });
    this.#checker.finish({ writes });
    this.#reportViolations();
  }

  async #lookFor(ms: number) {
    for (const end = performance.now() + ms; performance.now() < end; await sleep(TICK_MS)) await this.#look();
  }

  async #writesDuring(work: () => Promise<void>) {
    const { cloud } = this.#site;
    const before = new Set(versionsOf(this.#objects));
    cloud.clearCalls();
    await work();
    const calls = cloud.writes().map(({ service, method, path }) => `${service} ${method} ${path}`);
    return [...calls, ...versionsOf(this.#objects).filter((version) => !before.has(version))];
  }

  #reportViolations() {
    const { violations } = this.#checker;
    for (const { rule, message } of violations.slice(this.#reported)) this.#fail(`${rule}: ${message}`);
    this.#reported = violations.length;
  }

  #fail(problem: string) {
    this.problems.push(problem);
    this.#say(`PROBLEM ${problem}`);
  }

  #count(what: string) {
    this.counts.set(what, (this.counts.get(what) ?? 0) + 1);
  }

  #note(what: string) {
    this.#count(what);
    this.#say(`${what}: ${this.counts.get(what)}`);
  }
}
