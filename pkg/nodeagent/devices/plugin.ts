import { createHash } from "node:crypto";
import { rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { logVerbosity, ServerCredentials, setLogVerbosity } from "@grpc/grpc-js";
import { describeError } from "../../observability/logger.ts";
import { backoffDelay } from "../../runtime/backoff.ts";
import { pause } from "../../runtime/clock.ts";
import type { Environment } from "../../runtime/environment.ts";
import { call } from "./kubelet.ts";
import type { Offer } from "./offers.ts";
import { OPTIONS, PluginService } from "./plugin-service.ts";
import { API_VERSION, register } from "./protocol.ts";
import { exists } from "./sysfs.ts";

const RETRY = { initialMs: 250, maxMs: 5000 };
const CHECK_MS = 1000;
/** The kubelet starts to watch a little after it has accepted the registration. */
const FIRST_WATCH_MS = 10_000;

export interface PluginOptions {
  readonly kubeletDir: string;
  readonly resourceName: string;
  /** Called when `problem` comes or goes, after the first attempt. */
  readonly onChange: () => void;
}

/** Keeps one resource registered with the kubelet, from its construction until `close`. */
export class Plugin {
  /** Resolves once the first registration has succeeded or failed. */
  readonly attempted: Promise<void>;
  readonly #options: PluginOptions;
  readonly #env: Environment;
  readonly #socket: string;
  readonly #service: PluginService;
  readonly #closing = new AbortController();
  readonly #running: Promise<void>;
  #problem: string | undefined;
  #announce = (): void => {};

  constructor(options: PluginOptions, offers: readonly Offer[], env: Environment) {
    // gRPC would repeat each failure on standard error, in a format of its own.
    setLogVerbosity(logVerbosity.NONE);
    const { kubeletDir, resourceName } = options;
    this.#options = options;
    this.#env = { ...env, log: env.log.child({ resourceName }) };
    // A resource's name may be longer than a socket's whole path.
    const digest = createHash("sha256").update(resourceName).digest("hex").slice(0, 12);
    this.#socket = join(kubeletDir, "device-plugins", `berth-${digest}.sock`);
    this.#service = new PluginService(resourceName);
    this.#service.offer(offers);
    this.attempted = new Promise((resolve) => {
      this.#announce = () => {
        this.#announce = options.onChange;
        resolve();
      };
    });
    this.#running = this.#run(this.#closing.signal);
  }

  /** Why the last registration failed, if it did. */
  get problem(): string | undefined {
    return this.#problem;
  }

  offer(offers: readonly Offer[]): void {
    this.#service.offer(offers);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#running;
  }

  async #run(signal: AbortSignal): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      try {
        await this.#serve(signal);
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        failures++;
        // The first cause stands until it works, so that details that vary cause no writes of the status.
        if (this.#problem === undefined) {
          this.#problem = describeError(error);
          this.#env.log.warn("Cannot register with the kubelet; trying on", { error: this.#problem });
          this.#announce();
        }
      }
      await pause(this.#env.clock, backoffDelay(RETRY, failures), signal);
    }
  }

  /** Listens, registers, and returns once that has to be done again. */
  async #serve(signal: AbortSignal): Promise<void> {
    const server = this.#service.createServer();
    try {
      await rm(this.#socket, { force: true });
      await promisify(server.bindAsync.bind(server))(`unix:${this.#socket}`, ServerCredentials.createInsecure());
      const { resourceName } = this.#options;
      const registration = { version: API_VERSION, endpoint: basename(this.#socket), resourceName, options: OPTIONS };
      await call(join(dirname(this.#socket), "kubelet.sock"), register, registration, signal);
      this.#env.log.info("Registered with the kubelet");
      this.#problem = undefined;
      this.#announce();
      await this.#untilForgotten(signal);
    } finally {
      server.forceShutdown();
    }
  }

  /** A kubelet that stops ends its watch, and one that starts removes every plugin's socket. */
  async #untilForgotten(signal: AbortSignal): Promise<void> {
    const { clock } = this.#env;
    let patientUntil = clock.monotonic() + FIRST_WATCH_MS;
    while (!signal.aborted && (await exists(this.#socket))) {
      if (this.#service.watched) patientUntil = -Infinity;
      else if (clock.monotonic() > patientUntil) return;
      await pause(clock, CHECK_MS, signal);
    }
  }
}
