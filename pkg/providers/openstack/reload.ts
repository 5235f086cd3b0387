import { isDeepStrictEqual } from "node:util";
import { Gauge } from "prom-client";
import type { Config } from "../../config/config.ts";
import { describeError } from "../../observability/logger.ts";
import type { Credentials } from "../../openstack/credentials.ts";
import type { OpenStack } from "../../openstack/openstack.ts";
import { backoffDelay } from "../../runtime/backoff.ts";
import { pause } from "../../runtime/clock.ts";
import type { Environment } from "../../runtime/environment.ts";

interface Loaded {
  readonly config: Config;
  readonly warnings: readonly string[];
}

export interface LoginFiles {
  /** What the process started with. */
  readonly loaded: Loaded;
  /** Reads the file that holds the login, and those that it names. */
  readonly reread: () => Promise<Loaded>;
}

/** Reading the files whole, instead of watching them, works for every way of replacing one. */
const POLL_MS = 3000;
/** Keystone can lock an account after repeated bad logins. */
const RETRY = { initialMs: 10_000, maxMs: 300_000 };

const loginOf = ({ authURL, identity, scope, tls }: Credentials): object => ({ authURL, identity, scope, tls });

/** What is read only at the start, under the names that the file's author knows. */
function fixedSettings({ openstack, ...own }: Config): Record<string, unknown> {
  return {
    region: openstack?.auth.region,
    "the choice of endpoints": [openstack?.auth.interface, openstack?.auth.endpoints],
    "[Networking]": openstack?.networking,
    "[LoadBalancer]": openstack?.loadBalancer,
    "[LoadBalancerClass]": openstack?.classes,
    "[Route]": openstack?.route,
    "[Metadata]": openstack?.requestTimeoutMs,
    "settings other than the login": own.origin === "lbaas" ? own : undefined,
  };
}

/** Keeps the client's login the one that the files hold, whenever that one works. */
export class CredentialsReload {
  readonly #cloud: OpenStack;
  readonly #files: LoginFiles;
  readonly #env: Environment;
  readonly #stale: Gauge;
  #seen: Loaded;
  #inUse: object | undefined;
  #refused: { readonly login: object; readonly times: number; readonly until: number } | undefined;
  /** What the latest warning was about, while it holds. */
  #warned: unknown;

  constructor(cloud: OpenStack, files: LoginFiles, env: Environment) {
    this.#cloud = cloud;
    this.#files = files;
    this.#env = env;
    this.#seen = files.loaded;
    const { openstack } = files.loaded.config;
    this.#inUse = openstack && loginOf(openstack.auth);
    this.#stale = new Gauge({
      name: "berth_credentials_stale",
      help: "1 while the credentials in the files cannot be used, and earlier ones serve instead.",
      registers: [env.metrics],
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    for (;;) {
      await pause(this.#env.clock, POLL_MS, signal);
      if (signal.aborted) return;
      await this.check(signal);
    }
  }

  /** Never throws. */
  async check(signal: AbortSignal): Promise<void> {
    let loaded: Loaded;
    try {
      loaded = await this.#files.reread();
    } catch (error) {
      return this.#warn(describeError(error), error);
    }
    this.#remarkOn(loaded);
    const auth = loaded.config.openstack?.auth;
    if (!auth) return this.#warn("no login", new Error("the files hold no login"));
    if (!isDeepStrictEqual(loginOf(auth), this.#inUse)) return this.#switchTo(auth, signal);
    if (this.#warned !== undefined) this.#env.log.info("The files hold the OpenStack credentials in use again");
    this.#settle();
  }

  async #switchTo(auth: Credentials, signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#env;
    const login = loginOf(auth);
    const earlier = isDeepStrictEqual(this.#refused?.login, login) ? this.#refused : undefined;
    if (earlier && clock.monotonic() < earlier.until) return;
    try {
      await this.#cloud.replaceLogin(auth, signal);
    } catch (error) {
      const times = (earlier?.times ?? 0) + 1;
      this.#refused = { login, times, until: clock.monotonic() + backoffDelay(RETRY, times) };
      if (!signal.aborted) this.#warn(login, error);
      return;
    }
    this.#inUse = login;
    this.#settle();
    log.info("Switched to new OpenStack credentials");
  }

  #remarkOn(loaded: Loaded): void {
    const { log } = this.#env;
    for (const warning of loaded.warnings) if (!this.#seen.warnings.includes(warning)) log.warn(warning);
    const [running, seen] = [fixedSettings(this.#files.loaded.config), fixedSettings(this.#seen.config)];
    const changed = Object.entries(fixedSettings(loaded.config))
      .filter(([name, value]) => !isDeepStrictEqual(value, seen[name]) && !isDeepStrictEqual(value, running[name]))
      .map(([name]) => name);
    if (changed.length > 0)
      log.warn("Changed settings take effect only after a restart", { changed: changed.join(", ") });
    this.#seen = loaded;
  }

  #warn(about: unknown, error: unknown): void {
    this.#stale.set(1);
    if (isDeepStrictEqual(about, this.#warned)) return;
    this.#warned = about;
    this.#env.log.warn("Cannot use the changed OpenStack credentials; keeping the old ones and trying again", {
      error: describeError(error),
    });
  }

  #settle(): void {
    this.#stale.set(0);
    this.#warned = undefined;
    this.#refused = undefined;
  }
}
