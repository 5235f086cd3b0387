import { access, constants, mkdir } from "node:fs/promises";
import { networkInterfaces } from "node:os";
import { dirname } from "node:path";
import { Gauge } from "prom-client";
import type { Failover } from "../../config/agent.ts";
import { hostCIDR } from "../../net/address.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Environment } from "../../runtime/environment.ts";
import { runCommand } from "../../runtime/command.ts";
import { readIfPresent } from "../../runtime/missing.ts";
import { replaceFile } from "../../runtime/replace-file.ts";
import { needed } from "../needed.ts";
import { renderVRRPv3, servedAddresses } from "./render.ts";

/** keepalived sends no advertisement while it reloads, so it gets time for one in between. */
const RELOAD_GAP_MS = 100;
const SETTLE_MS = 5000;
const POLL_MS = 10;

/**
 * The host's keepalived, which includes one file of ours. It is no child of the agent, so an agent that restarts or
 * exits causes no failover. The file does not outlast a reboot, so keepalived announces nothing until there are rules.
 */
export class Keepalived {
  readonly #config: Failover;
  readonly #clock: Clock;
  /** The text that keepalived is known to have taken. */
  #loaded: string | undefined;
  #reloadedAt = Number.NEGATIVE_INFINITY;
  /** Addresses that have been in the file and may still be on the interface. */
  #offered = new Set<string>();

  constructor(config: Failover, { clock, metrics }: Environment) {
    this.#config = config;
    this.#clock = clock;
    const master: Gauge = new Gauge({
      name: "berth_gateway_master",
      help: "1 while this gateway holds the group's addresses.",
      registers: [metrics],
      collect: () => master.set(Number(this.isMaster())),
    });
  }

  isMaster(): boolean {
    return this.#held()(this.#config.advertisedAddress);
  }

  /** Throws ConfigError for a setting that this host cannot honour. */
  async check(): Promise<void> {
    const { configFile, interface: name } = this.#config;
    await needed(`failover.interface: ${name} must be an interface of this host`, () =>
      access(`/sys/class/net/${name}`),
    );
    await needed(`failover.configFile: ${configFile} must be in a folder that berth-gateway can write`, async () => {
      await mkdir(dirname(configFile), { recursive: true });
      await access(dirname(configFile), constants.W_OK);
    });
  }

  /** What the file lists, which an earlier process may have written. */
  async addresses(): Promise<Set<string>> {
    return servedAddresses(await this.#text());
  }

  /** Resolves once the interface shows that keepalived serves just these. Does nothing if it has them already. */
  async serve(addresses: ReadonlySet<string>): Promise<void> {
    const { configFile, reloadCommand } = this.#config;
    const [before, text] = [await this.#text(), renderVRRPv3(this.#config, addresses)];
    if (text === before && text === this.#loaded) return;
    this.#loaded = undefined;
    this.#offered = new Set([...this.#offered, ...servedAddresses(before), ...addresses]);
    await mkdir(dirname(configFile), { recursive: true });
    await replaceFile(configFile, text);
    await this.#pause(this.#reloadedAt + RELOAD_GAP_MS - this.#clock.monotonic());
    this.#reloadedAt = this.#clock.monotonic();
    await runCommand(reloadCommand, this.#clock);
    await this.#settle(addresses);
    this.#offered.clear();
    this.#loaded = text;
  }

  /** Rejects if something else has changed or removed the file. */
  async verify(): Promise<void> {
    if ((await this.#text()) !== this.#loaded) throw new Error(`${this.#config.configFile} is not as it was written`);
  }

  /** A reload command only sends a signal. A backup holds no address, and so has nothing to wait for. */
  async #settle(wanted: ReadonlySet<string>): Promise<void> {
    const { advertisedAddress, configFile } = this.#config;
    const deadline = this.#clock.monotonic() + SETTLE_MS;
    for (;;) {
      const holds = this.#held();
      const master = holds(advertisedAddress);
      const wrong = [...this.#offered].find((address) => holds(address) !== (master && wanted.has(address)));
      if (wrong === undefined) return;
      if (this.#clock.monotonic() > deadline) {
        const step = holds(wrong) ? "withdrawn" : "added";
        throw new Error(`keepalived has not ${step} ${wrong}; check that it runs and includes ${configFile}`);
      }
      await this.#pause(POLL_MS);
    }
  }

  /** A look at the interface as it is now. */
  #held(): (address: string) => boolean {
    const cidrs = new Set(networkInterfaces()[this.#config.interface]?.map(({ cidr }) => cidr));
    return (address) => cidrs.has(hostCIDR(address));
  }

  async #text(): Promise<string> {
    return (await readIfPresent(this.#config.configFile)) ?? "";
  }

  async #pause(ms: number): Promise<void> {
    if (ms > 0) await new Promise<void>((resolve) => void this.#clock.after(ms, resolve));
  }
}
