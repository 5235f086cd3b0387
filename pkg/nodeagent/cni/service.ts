import { existsSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import pLimit from "p-limit";
import type { Attachment, Leased, LeaseKey, Reply, Request, Unavailable } from "../../cni/protocol.ts";
import { describeError } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import { readIfPresent } from "../../runtime/missing.ts";
import { replaceFile } from "../../runtime/replace-file.ts";
import { install, PLUGIN } from "./install.ts";
import { QueuedDels } from "./queued-dels.ts";
import { describeRelease } from "./release.ts";
import { listen } from "./socket.ts";

const CONFIGURATION = "10-berth.conflist";
/** Made by `npm run build`. */
const BUNDLE = join(import.meta.dirname, "../../../cmd/berth-ipam/bundle.cjs");

/** What stands behind the socket. */
export interface Leases {
  /** The signal aborts when the plugin stops waiting. */
  add(key: LeaseKey, sandbox: { pod?: string; netns: string }, signal: AbortSignal): Promise<Leased | Unavailable>;
  del(key: LeaseKey): Promise<void>;
  check(key: LeaseKey): Leased | Unavailable | Promise<Leased | Unavailable>;
  gc(network: string, valid: readonly Attachment[]): Promise<void>;
  /** Why no ADD can be served, if that is so. */
  status(): string | undefined;
}

export interface CniPaths {
  /** The plugin is told of this and of `stateDir`, so both must be the same paths on the host. */
  readonly socket: string;
  readonly stateDir: string;
  readonly binDir: string;
  readonly confDir: string;
  /** The plugin as one script. The default is that of the build that is running. */
  readonly bundle?: string;
}

/** The agent's side of berth-ipam. Each method may be called on every pass, and does only what is not yet done. */
export class CniService {
  readonly #paths: CniPaths;
  readonly #leases: Leases;
  readonly #env: Environment;
  readonly #queueDir: string;
  readonly #queued: QueuedDels;
  readonly #inTurn = pLimit(1);
  #stopListening: (() => Promise<void>) | undefined;
  #installed = false;

  constructor(paths: CniPaths, leases: Leases, env: Environment) {
    this.#paths = { ...paths, socket: resolve(paths.socket), binDir: resolve(paths.binDir) };
    this.#leases = leases;
    this.#env = env;
    this.#queueDir = resolve(paths.stateDir, "queued-dels");
    this.#queued = new QueuedDels(this.#queueDir, (key) => leases.del(key), env.log);
  }

  /** Applies the queued DELs and answers the plugin. Call it once the leases are restored. */
  serve(): Promise<void> {
    return this.#inTurn(() => this.#serve());
  }

  /** Serves, installs the plugin, and only then tells the container runtime that the network is there. */
  offer({ mtu }: { readonly mtu?: number }): Promise<void> {
    return this.#inTurn(async () => {
      await this.#serve();
      await this.#install();
      const { socket, confDir } = this.#paths;
      const plugins = [{ type: "ptp", mtu, ipam: { type: PLUGIN, socket, queueDir: this.#queueDir } }];
      const text = `${JSON.stringify({ cniVersion: "1.0.0", name: "berth", plugins }, undefined, 2)}\n`;
      const file = join(confDir, CONFIGURATION);
      if ((await readIfPresent(file)) === text) return;
      await mkdir(confDir, { recursive: true });
      await replaceFile(file, text);
      this.#env.log.info("Wrote the CNI configuration", { file });
    });
  }

  /** Removes the configuration. The plugin and the socket stay, for a DEL that the runtime still owes. */
  withdraw(): Promise<void> {
    return this.#inTurn(async () => {
      const file = join(this.#paths.confDir, CONFIGURATION);
      if (!existsSync(file)) return;
      await rm(file, { force: true });
      this.#env.log.info("Removed the CNI configuration", { file });
    });
  }

  /** Stops answering. The configuration stays, so that a restart of the agent does not make the Node NotReady. */
  close(): Promise<void> {
    return this.#inTurn(() => this.#close());
  }

  async #close(): Promise<void> {
    await this.#stopListening?.();
    this.#stopListening = undefined;
  }

  async #serve(): Promise<void> {
    const { socket } = this.#paths;
    await this.#queued.apply();
    if (!existsSync(socket)) await this.#close();
    this.#stopListening ??= await listen(socket, (request, signal) => this.#answer(request, signal), this.#env);
  }

  async #install(): Promise<void> {
    const { binDir, bundle = BUNDLE } = this.#paths;
    const { clock, log } = this.#env;
    if (this.#installed && existsSync(join(binDir, PLUGIN))) return;
    try {
      const release = await describeRelease(bundle, clock);
      if (await install(release, binDir, clock)) log.info(`Installed ${PLUGIN}`, { binDir, release: release.id });
    } catch (error) {
      throw new Error(`cannot install ${PLUGIN} in ${binDir} (--cni-bin-dir): ${describeError(error)}`);
    }
    this.#installed = true;
  }

  async #answer(request: Request, signal: AbortSignal): Promise<Reply> {
    // A queued DEL that was applied after a later ADD of its key would free the address of a running pod.
    await this.#queued.apply();
    // A call that waited out a hang of the agent is stale: its DEL has been queued, and its ADD has failed.
    signal.throwIfAborted();
    switch (request.command) {
      case "ADD":
        return this.#leases.add(request.key, { pod: request.pod, netns: request.netns }, signal);
      case "DEL":
        await this.#leases.del(request.key);
        return { kind: "done" };
      case "CHECK": {
        const found = await this.#leases.check(request.key);
        // A pool that is not ready cannot say that an address is lost.
        return found.kind === "leased" || this.#leases.status() !== undefined
          ? found
          : { kind: "lost", why: found.why };
      }
      case "GC":
        await this.#leases.gc(request.network, request.valid);
        return { kind: "done" };
      case "STATUS": {
        const why = this.#leases.status();
        return why === undefined ? { kind: "done" } : { kind: "unavailable", why };
      }
    }
  }
}
