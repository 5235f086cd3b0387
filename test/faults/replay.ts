import { describeError } from "../../pkg/observability/logger.ts";
import { cleanUpSince } from "../support/cleanup.ts";
import { type Call, isCloud } from "./calls.ts";
import type { State } from "./checker/checker.ts";
import { StageClock } from "./clock.ts";
import { Fleet } from "./fleet.ts";
import { configure, type Deployment } from "./instance.ts";
import { Journal } from "./journal.ts";
import { seedChance } from "./random.ts";
import { PATIENCE_MS, type Play, type Scenario, type Step } from "./scenario.ts";
import { setStage, type Venue } from "./stage.ts";
import { type Parts, Switchboard } from "./switchboard.ts";

/** How long berth must have written nothing. Longer than its slowest refresh, or than an orphaned port's grace. */
const SETTLED_MS = { plain: 6 * 60_000, crds: 16 * 60_000 };
/** The clock's jumps while a new leader looks at everything. */
const LAST_PASS_MS = [1000, 5000, 30_000, 60_000];
/** For this long after a write, the lab may still be at work on it. */
const LAB_BUSY_MS = 5000;

export interface ReplayOptions extends Pick<Parts, "point" | "tamper"> {
  /** The end state of the scenario's clean run. */
  readonly clean?: State | undefined;
}

export interface Outcome {
  /** The checker's violations, and whatever kept the scenario from its end. Each starts with the name of a rule. */
  readonly failures: readonly string[];
  /** Whether the point's call came. */
  readonly struck: boolean;
  /** Those that may be faulted. */
  readonly calls: readonly Call[];
  readonly state: State;
  readonly journal: readonly string[];
}

/** Plays a scenario once, with at most one fault. Only one replay can run in a process at a time. */
export async function replay(scenario: Scenario, venue: Venue, options: ReplayOptions = {}): Promise<Outcome> {
  const clock = new StageClock();
  const realNow = Date.now;
  const cleanUp = cleanUpSince();
  // The simulator, the gateways and the sinks tell the time by Date.now.
  Date.now = venue.lab ? () => Math.max(clock.now(), realNow()) : clock.now;
  const unseed = seedChance(scenario.name);
  try {
    const run = new Run(scenario, { ...venue, clock, ...(await setStage(scenario, venue, clock)) }, options);
    return await run.play();
  } finally {
    Date.now = realNow;
    unseed();
    await Promise.all([venue.servers.empty(), cleanUp()]);
  }
}

class Stuck extends Error {}

type Setting = Venue & Awaited<ReturnType<typeof setStage>> & { readonly clock: StageClock };

class Run {
  readonly #scenario: Scenario;
  readonly #setting: Setting;
  readonly #clean: State | undefined;
  readonly #journal: Journal;
  readonly #fleet: Fleet;
  readonly #board: Switchboard;
  #deployments: Deployment[] = [];

  constructor(scenario: Scenario, setting: Setting, { clean, ...options }: ReplayOptions) {
    const { clock, stage } = setting;
    this.#scenario = scenario;
    this.#setting = setting;
    this.#clean = clean;
    const journal = (this.#journal = new Journal(clock));
    const fleet = (this.#fleet = new Fleet(clock, journal));
    this.#board = new Switchboard({ ...setting, ...options, cloud: stage.cloud, journal, fleet });
  }

  async play(): Promise<Outcome> {
    const { stage, witness } = this.#setting;
    const { berth, steps } = await this.#scenario.arrange(stage);
    const mishaps: string[] = [];
    try {
      await witness.readAll("scenario");
      await this.#deploy(berth);
      await this.#board.rest();
      for (const step of steps) await this.#take(step);
      await this.#finish();
    } catch (error) {
      mishaps.push(error instanceof Stuck ? `stuck: ${error.message}` : `broke-off: ${describeError(error)}`);
    } finally {
      for (const instance of this.#fleet.alive) instance.kill();
    }
    const isFaulted = ({ step }: Call) => step <= steps.length && !steps[Math.max(step - 1, 0)]?.unfaulted;
    return {
      failures: [
        ...witness.checker.violations.map(({ rule, message }) => `${rule}: ${message}`),
        ...this.#fleet.exits.map((why) => `exited: ${why}`),
        ...mishaps,
      ],
      struck: this.#board.struck,
      calls: this.#board.calls.filter(isFaulted),
      state: witness.checker.state,
      journal: this.#journal.lines,
    };
  }

  /** Starts berth, as it was deployed before unless `berths` is given. */
  async #deploy(berths?: Play["berth"]) {
    const { stage, witness } = this.#setting;
    const deployment = (berth) => {
      const cluster = (berth.cluster ?? stage).id;
      return configure(berth, { ...witness.clusters.get(cluster), cluster, cloud: stage.cloud });
    };
    if (berths) this.#deployments = await Promise.all([berths].flat().map(deployment));
    for (const each of this.#deployments) this.#fleet.start(each);
    this.#board.stir();
  }

  async #take(step: Step) {
    const { clock, witness, lab } = this.#setting;
    const board = this.#board;
    const isDown = step.whileDown || step.redeploy;
    board.step++;
    this.#journal.note("STEP", `${board.step}: ${step.name}`);
    if (isDown) await this.#fleet.killAll();
    await witness.readCloud({ berth: board.lastWriter });
    await step.act?.();
    await witness.readAll("scenario");
    if (isDown) await this.#deploy(step.redeploy);
    board.stir();

    const end = clock.elapsed + (step.lastsMs ?? 0);
    await board.rest();
    for (;;) {
      await this.#react();
      if (clock.elapsed >= end && (await step.until())) return;
      if (clock.elapsed > end + PATIENCE_MS) throw new Stuck(`the step "${step.name}" does not end`);
      await board.passTime({ really: lab });
    }
  }

  /** Lets the actors and berth answer each other until neither has more to say. */
  async #react() {
    const { actors, witness, lab } = this.#setting;
    const board = this.#board;
    for (let calls = -1; actors.length > 0 && calls !== board.calls.length; ) {
      calls = board.calls.length;
      // A reading of the lab takes too long for every turn, and there actors write only to the API server.
      if (!lab) await witness.readCloud({ berth: board.lastWriter });
      for (const react of actors) await react();
      await (lab ? witness.readClusters("scenario") : witness.readAll("scenario"));
      await board.rest();
    }
  }

  /** Waits until berth has settled, and then has a new leader go over everything once more. */
  async #finish() {
    const { clock, witness, lab } = this.#setting;
    const board = this.#board;
    const settledMs = SETTLED_MS[this.#scenario.crds ? "crds" : "plain"];
    const lastStep = board.step;
    this.#journal.note("STEP", "settle");
    for (const deadline = clock.elapsed + settledMs + PATIENCE_MS; board.quietMs < settledMs; ) {
      if (clock.elapsed > deadline) throw new Stuck("berth does not stop writing");
      // What comes after the first refresh is the same again, and so no points.
      if (board.quietMs > 70_000) board.step = lastStep + 1;
      await board.passTime({ really: lab && board.quietMs < LAB_BUSY_MS });
      await this.#react();
    }

    this.#journal.note("STEP", "one more pass");
    const before = board.calls.length;
    await this.#fleet.killAll();
    await this.#deploy();
    await board.rest();
    for (const atLeastMs of LAST_PASS_MS) await board.passTime({ atLeastMs });
    await witness.readAll({ berth: board.lastWriter });
    const isWrite = ({ party, effect }: Call) => effect === "write" && (party === "kube" || isCloud(party));
    const writes = board.calls.slice(before).filter(isWrite);
    witness.checker.finish({ clean: this.#clean, writes: writes.map(({ shape }) => shape) });
  }
}
