import pLimit from "p-limit";
import type { LbaasAgentConfig } from "../../config/agent.ts";
import { describeError } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { LbaasConfig } from "../../wire/lbaas.ts";
import { Refusal } from "../../wire/messages.ts";
import { runCommand } from "../../runtime/command.ts";
import { renderVRRPv2 } from "../keepalived/render.ts";
import { type Content, ManagedFile, type Undo } from "./managed-file.ts";
import { EMPTY, type Model, modelOf } from "./model.ts";
import { listPolicyChains } from "./policy-chains.ts";
import { renderClearing, renderRules } from "./ruleset.ts";

/** Puts requests in force, one at a time and in the order given, through the host's nftables and keepalived. */
export class Applier {
  readonly #inTurn = pLimit(1);
  readonly #nftables: LbaasAgentConfig["nftables"];
  /** nftables comes first, so that no address is announced before its rules are there. */
  readonly #files: ManagedFile[];
  readonly #env: Environment;
  #warned: ReadonlySet<string> = new Set();

  constructor({ nftables, keepalived }: LbaasAgentConfig, env: Environment) {
    this.#nftables = nftables;
    this.#env = env;
    this.#files = [new ManagedFile("nftables", nftables.service, rulesContent(nftables, env), env)];
    if (!keepalived) return;
    const group = { ...keepalived, routerID: keepalived.virtualRouterID };
    const render = ({ addresses }: Model) => renderVRRPv2(group, addresses);
    this.#files.push(new ManagedFile("keepalived", keepalived.service, { render, blank: "" }, env));
  }

  /** Throws ConfigError if a file cannot be written. Changes nothing. */
  async check(): Promise<void> {
    for (const file of this.#files) await file.check();
  }

  /** With partial reload the host does not load the last file at boot, so the agent does. Never rejects. */
  restore(): Promise<void> {
    return this.#inTurn(async () => {
      if (!this.#nftables.partialReload) return;
      await runCommand(this.#nftables.service.reloadCommand, this.#env.clock).catch((error: unknown) => {
        this.#env.log.warn("Cannot load the last rules; waiting for a request", { error: describeError(error) });
      });
    });
  }

  /** Resolves once the state is in force. Otherwise both files are as before, and it throws Refusal. */
  apply(config: LbaasConfig): Promise<void> {
    return this.#inTurn(async () => {
      const model = modelOf(config);
      const undos: Undo[] = [];
      for (const file of this.#files) {
        try {
          const undo = await file.put(model);
          if (undo) undos.unshift(undo);
        } catch (error) {
          for (const undo of undos) await undo();
          throw new Refusal("failed", `${file.unit}: ${describeError(error)}`);
        }
      }
      const counts = { addresses: model.addresses.length, ports: model.forwards.length };
      if (undos.length > 0) this.#env.log.info("Applied a new state", counts);
      this.#warn(model);
    });
  }

  /** Resolves once the work in hand is done. */
  close(): Promise<void> {
    return this.#inTurn(() => {});
  }

  /** Every request repeats the whole state, so each warning is logged only when it appears. */
  #warn({ warnings, guards }: Model): void {
    const current = new Set(warnings);
    if (guards.length > 0 && !this.#nftables.filter) current.add("no policy is enforced: there is no filter table");
    for (const problem of current) {
      if (!this.#warned.has(problem)) this.#env.log.warn("Part of the state is not served as sent", { problem });
    }
    this.#warned = current;
  }
}

function rulesContent(nftables: LbaasAgentConfig["nftables"], { clock }: Environment): Content {
  const render = (model: Model) => renderRules(model, nftables);
  if (!nftables.partialReload) return { render, blank: render(EMPTY) };
  return {
    render,
    preamble: async (model) => renderClearing(model, nftables, await listPolicyChains(nftables, clock)),
    blank: renderClearing(EMPTY, nftables, []) + render(EMPTY),
  };
}
