import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { exponentialBuckets, Gauge, Histogram } from "prom-client";
import { describeError } from "../observability/logger.ts";
import type { Environment } from "../runtime/environment.ts";
import { type Generation, type Position, Refusal, type Update } from "../wire/messages.ts";
import type { Report } from "../wire/report.ts";
import type { Change, DataPlane } from "./dataplane.ts";
import { censusOf, type IsDown } from "./health/census.ts";
import { HeldTable } from "./held-table.ts";
import { StateFile } from "./state-file.ts";

type Request = Position & { readonly cluster: string };

const NO_CHANGE: Change = { services: new Map() };

/** Decides which updates count, and keeps the data plane and the state file in step with them, one at a time. */
export class Agent {
  readonly #instance = randomUUID();
  readonly #table = new HeldTable();
  readonly #inTurn = pLimit(1);
  readonly #plane: DataPlane;
  readonly #file: StateFile;
  readonly #env: Environment;
  readonly #durations: Histogram<"kind">;
  readonly #frontends: Gauge;
  #seen: Generation = { term: 0, sequence: 0 };
  #accepted: Generation | undefined;
  #acceptedAt = 0;
  #cluster: string | undefined;
  /** `unknown`: no table yet, so whatever an earlier process left in force is left alone. */
  #rules: Report["rules"] = "unknown";
  #problem: string | undefined;

  constructor(plane: DataPlane, stateDir: string, env: Environment) {
    this.#plane = plane;
    this.#file = new StateFile(stateDir, env);
    this.#env = env;
    const registers = [env.metrics];
    this.#durations = new Histogram({
      name: "berth_gateway_apply_duration_seconds",
      help: "Time that the data plane took to update or replace the table.",
      labelNames: ["kind"],
      buckets: exponentialBuckets(0.005, 3, 8),
      registers,
    });
    this.#frontends = new Gauge({ name: "berth_gateway_frontends", help: "Ports in the table.", registers });
  }

  get position(): Position {
    return { instance: this.#instance, ...this.#seen };
  }

  /** Why the data plane's last work failed, if it did. */
  get problem(): string | undefined {
    return this.#problem;
  }

  /** Waits for no update, so that it answers while nftables hangs. */
  report(isDown: IsDown): Report {
    const agoMs = Math.round(this.#env.clock.monotonic() - this.#acceptedAt);
    return {
      cluster: this.#cluster,
      rules: this.#rules,
      problem: this.#problem,
      master: this.#plane.isMaster?.(),
      accepted: this.#accepted && { ...this.#accepted, agoMs },
      services: censusOf(this.#table, isDown),
    };
  }

  /** Puts the saved table back in force. */
  async restore(): Promise<void> {
    await this.#inTurn(() => this.#load());
    await this.repair();
  }

  /** Resolves once the update is in force. Otherwise throws Refusal, and the last good table stays. */
  accept(request: Request, update: Update): Promise<void> {
    return this.#inTurn(async () => {
      const { cluster } = request;
      const generation = this.#admit(request);
      const accepted = this.#accepted;
      if (
        update.kind === "delta" &&
        (cluster !== this.#cluster || accepted?.term !== generation.term || accepted.sequence < update.base)
      ) {
        throw new Refusal("resync", "the gateway lacks the table that this delta changes");
      }
      const change = this.#table.plan(update);
      const differs = change.nodes !== undefined || change.services.size > 0;
      if (differs || this.#rules !== "in force") await this.#apply(change);
      if (differs || update.kind === "full") this.#file.save({ cluster, term: generation.term, table: this.#table });
      if (update.kind === "full") this.#env.log.info("Took a full table", { frontends: this.#table.frontendCount });
      this.#accepted = generation;
      this.#acceptedAt = this.#env.clock.monotonic();
      this.#cluster = cluster;
    });
  }

  /** Puts the table back if it is not in force, as after a reload of the host's firewall. Never rejects. */
  repair(): Promise<void> {
    return this.#inTurn(async () => {
      if (this.#rules === "in force") await this.#plane.verify().catch((error: unknown) => this.#lose(error));
      if (this.#rules !== "lost") return;
      await this.#apply(NO_CHANGE).catch((error: unknown) => {
        this.#env.log.error("Cannot put the table back", { error: describeError(error) });
      });
    });
  }

  /** Finishes the work in hand and saves. The rules stay, so that traffic flows while the agent is away. */
  close(): Promise<void> {
    return this.#inTurn(() => this.#file.close());
  }

  async #load(): Promise<void> {
    const { path } = this.#file;
    try {
      const saved = await this.#file.load();
      if (!saved) return;
      this.#commit(this.#table.plan(saved.table));
      this.#cluster = saved.cluster;
      this.#seen = { term: saved.term, sequence: 0 };
      this.#rules = "lost";
      this.#env.log.info("Restoring the saved table", { path, frontends: this.#table.frontendCount });
    } catch (error) {
      this.#env.log.warn("Ignoring the saved table; the rules stay as they are", { path, error: describeError(error) });
    }
  }

  #admit({ cluster, instance, term, sequence }: Request): Generation {
    if (cluster !== this.#cluster && this.#table.services.size > 0) {
      throw new Refusal(
        "foreign",
        `the gateway serves cluster ${this.#cluster}, not ${cluster}; if this is that cluster restored, set ` +
          `--cluster-id=${this.#cluster}; otherwise stop berth-gateway, remove ${this.#file.path} and start it again`,
      );
    }
    if (term < this.#seen.term) throw new Refusal("superseded", "a controller that started later drives this gateway");
    if (instance !== this.#instance) throw new Refusal("resync", "the request is for another gateway process");
    if (term === this.#seen.term && sequence <= this.#seen.sequence) {
      throw new Refusal("replayed", "the gateway has seen this request or a later one");
    }
    this.#seen = { term, sequence };
    return this.#seen;
  }

  async #apply(change: Change): Promise<void> {
    if (this.#rules === "in force") {
      await this.#timed("update", () => this.#plane.update(this.#table, change)).catch((error: unknown) =>
        this.#lose(error),
      );
    }
    if (this.#rules !== "in force") {
      try {
        await this.#timed("replace", () => this.#plane.replace(this.#table.preview(change)));
      } catch (error) {
        this.#problem = describeError(error);
        throw new Refusal("failed", this.#problem);
      }
    }
    this.#rules = "in force";
    this.#problem = undefined;
    this.#commit(change);
  }

  #commit(change: Change): void {
    this.#table.commit(change);
    this.#frontends.set(this.#table.frontendCount);
  }

  #lose(error: unknown): void {
    this.#rules = "lost";
    this.#env.log.warn("The rules are not as expected; replacing the whole table", { error: describeError(error) });
  }

  #timed(kind: "update" | "replace", work: () => Promise<void>): Promise<void> {
    const observe = this.#durations.startTimer({ kind });
    return work().finally(observe);
  }
}
