import { access, constants } from "node:fs/promises";
import { dirname } from "node:path";
import type { ManagedService } from "../../config/agent.ts";
import { describeError } from "../../observability/logger.ts";
import { pause } from "../../runtime/clock.ts";
import type { Environment } from "../../runtime/environment.ts";
import { runCommand } from "../../runtime/command.ts";
import { readIfPresent } from "../../runtime/missing.ts";
import { replaceFile } from "../../runtime/replace-file.ts";
import { needed } from "../needed.ts";
import type { Model } from "./model.ts";

export interface Content {
  /** The service is reloaded when this text changes. */
  render(model: Model): string;
  /** Goes before it in the file, and may depend on the state of the host. */
  preamble?(model: Model): Promise<string>;
  /** Stands in for the file when there was none to go back to. */
  readonly blank: string;
}

/** Undoes a change. Never rejects. */
export type Undo = () => Promise<void>;

const HEADER = "# Written by berth-gateway, which overwrites any edit.\n";

/** A file that a system service reads, and the commands that make it do so. */
export class ManagedFile {
  readonly unit: string;
  readonly #service: ManagedService;
  readonly #content: Content;
  readonly #env: Environment;
  /** Unknown at first: an earlier process may have ended between writing the file and reloading it. */
  #inForce: { readonly rendered: string; readonly file: string } | undefined;

  constructor(unit: string, service: ManagedService, content: Content, env: Environment) {
    this.unit = unit;
    this.#service = service;
    this.#content = content;
    this.#env = env;
  }

  /** Throws ConfigError unless the file can be replaced. */
  check(): Promise<void> {
    const folder = dirname(this.#service.configFile);
    return needed(`${this.unit}.service.config-file: ${folder} must be a folder that berth-gateway can write`, () =>
      access(folder, constants.W_OK),
    );
  }

  /** Puts the model in force, or goes back to the last file and throws. Resolves to undefined if nothing changed. */
  async put(model: Model): Promise<Undo | undefined> {
    const { configFile } = this.#service;
    const rendered = this.#content.render(model);
    const previous = await readIfPresent(configFile);
    if (this.#inForce?.rendered === rendered && this.#inForce.file === previous) return undefined;

    const file = `${HEADER}${(await this.#content.preamble?.(model)) ?? ""}${rendered}`;
    await replaceFile(configFile, file);
    this.#inForce = undefined;
    const undo = () => this.#restore(previous ?? this.#content.blank);
    try {
      await this.#reload();
    } catch (error) {
      await undo();
      throw error;
    }
    this.#inForce = { rendered, file };
    return undo;
  }

  async #reload(): Promise<void> {
    const { reloadCommand, statusCommand, checkDelayMs } = this.#service;
    const { clock } = this.#env;
    await runCommand(reloadCommand, clock);
    if (!statusCommand) return;
    await pause(clock, checkDelayMs, new AbortController().signal);
    await runCommand(statusCommand, clock);
  }

  async #restore(file: string): Promise<void> {
    const { configFile, startCommand } = this.#service;
    this.#inForce = undefined;
    try {
      await replaceFile(configFile, file);
      // Only if need be: by default it restarts nftables, which leaves the host without rules for a moment.
      await this.#reload().catch((error: unknown) => {
        if (!startCommand) throw error;
        return runCommand(startCommand, this.#env.clock);
      });
    } catch (error) {
      this.#env.log.error("Cannot go back to the last file", { file: configFile, error: describeError(error) });
    }
  }
}
