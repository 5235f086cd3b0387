import { resolve } from "node:path";
import { describeError } from "../../observability/logger.ts";
import { pause } from "../../runtime/clock.ts";
import type { Environment } from "../../runtime/environment.ts";
import { untilAborted } from "../../runtime/signals.ts";
import type { Binding } from "./bindings.ts";
import { type DeviceEntry, DeviceError, type DeviceState, type HostRoots, type UsableDevice } from "./device.ts";
import { Drain } from "./drain.ts";
import { type Offer, offerOf } from "./offers.ts";
import type { Plugin } from "./plugin.ts";
import { findRdma } from "./rdma.ts";
import { PciBus, type WriteAttribute, writeAttribute } from "./sysfs.ts";
import { Vfio } from "./vfio.ts";

const CHECK_DRAIN_MS = 2000;

export interface DevicesOptions {
  readonly roots: HostRoots;
  /** Asks for a pass, because its result would differ now. */
  readonly wake: () => void;
  /** For a sysfs tree that has no kernel behind it. */
  readonly write?: WriteAttribute;
}

/** Offers the Node's RDMA and VFIO devices to the kubelet, and takes them back. gRPC is loaded with the first one. */
export class Devices {
  readonly #roots: HostRoots;
  readonly #wake: () => void;
  readonly #env: Environment;
  readonly #pci: PciBus;
  readonly #vfio: Vfio;
  readonly #drain: Drain;
  /** By resource name. */
  readonly #plugins = new Map<string, Plugin>();
  #stopped = false;

  constructor({ roots, wake, write = writeAttribute }: DevicesOptions, env: Environment) {
    this.#roots = { ...roots, kubeletDir: resolve(roots.kubeletDir) };
    this.#wake = wake;
    this.#env = env;
    this.#pci = new PciBus(roots.sysfs, write);
    this.#vfio = new Vfio(this.#pci, roots, env);
    const ask = async (signal: AbortSignal) => (await import("./kubelet.ts")).askUsage(this.#roots.kubeletDir, signal);
    this.#drain = new Drain(ask, env.clock);
  }

  /** Serves until the signal aborts. Devices stay bound, since their pods outlive the agent. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (this.#drain.due) this.#wake();
      await pause(this.#env.clock, CHECK_DRAIN_MS, signal);
    }
    this.#stopped = true;
    await Promise.all([...this.#plugins.values()].map((plugin) => plugin.close()));
  }

  /**
   * One pass, never two at once, that gives each slot's state. It takes every entry that has a device: one that is
   * bound and not among them is released.
   */
  async sync(entries: readonly DeviceEntry[], signal: AbortSignal): Promise<Map<string, DeviceState>> {
    const leftovers = await this.#leftovers(entries);
    // A device that changes its resource name is released first, or a second pod would be given it.
    const isLeaving = ({ state, portID }: DeviceEntry) => state === "Releasing" || leftovers.includes(portID);
    const states = new Map<string, DeviceState>();
    const offers = new Map<string, Offer[]>(entries.map(({ device }) => [device.resourceName, []]));
    const staying = entries.filter((entry) => !isLeaving(entry));
    for (const entry of staying) {
      let usable: UsableDevice | undefined;
      try {
        usable = await this.#acquire(entry, signal);
        states.set(entry.slot, usable ? ready(usable) : { kind: "missing" });
      } catch (error) {
        states.set(entry.slot, failed(error));
      }
      offers.get(entry.device.resourceName)?.push(offerOf(entry, usable));
    }

    // Withdraw, then look: the other way round, a pod could start in between.
    await this.#publish(offers, signal);
    const leaving = entries.filter(isLeaving);
    const portsOf = (some: readonly DeviceEntry[]) => [...new Set([...some.map(({ portID }) => portID), ...leftovers])];
    const bound = portsOf(leaving.filter(({ device }) => device.kind === "VFIO"));
    const released = await this.#release(portsOf(leaving), bound, signal);

    for (const { slot, portID, state } of leaving) {
      const outcome = released.get(portID);
      const returns = state === "Present" && outcome?.kind === "released";
      if (outcome) states.set(slot, returns ? { kind: "missing" } : outcome);
      if (returns) this.#wake();
    }
    for (const { slot, device } of staying) {
      const problem = this.#plugins.get(device.resourceName)?.problem;
      if (problem === undefined || states.get(slot)?.kind !== "ready") continue;
      const message = `cannot register ${device.resourceName}; check that the kubelet runs, and --kubelet-dir: ${problem}`;
      states.set(slot, { kind: "failed", reason: "NotRegistered", message });
    }
    return states;
  }

  /** The ports that are bound for something that no entry asks for. */
  async #leftovers(entries: readonly DeviceEntry[]): Promise<string[]> {
    const isAskedFor = (binding: Binding) =>
      entries.some(
        ({ portID, device }) =>
          portID === binding.portID && device.kind === "VFIO" && device.resourceName === binding.resourceName,
      );
    try {
      return (await this.#vfio.bindings()).filter((binding) => !isAskedFor(binding)).map(({ portID }) => portID);
    } catch (error) {
      // Each VFIO entry meets this again and reports it; the others need no file.
      this.#env.log.warn("Cannot read which devices are bound", { error: describeError(error) });
      return [];
    }
  }

  async #acquire(entry: DeviceEntry, signal: AbortSignal): Promise<UsableDevice | undefined> {
    if (entry.device.kind === "VFIO") return this.#vfio.acquire(entry, signal);
    return entry.link === undefined ? undefined : findRdma(this.#pci, this.#roots.devDir, entry.link);
  }

  async #publish(offers: ReadonlyMap<string, readonly Offer[]>, signal: AbortSignal): Promise<void> {
    for (const [resourceName, plugin] of this.#plugins) {
      plugin.offer(offers.get(resourceName) ?? []);
      if (offers.has(resourceName)) continue;
      this.#plugins.delete(resourceName);
      await plugin.close();
    }
    for (const [resourceName, offered] of offers) {
      if (this.#plugins.has(resourceName) || offered.length === 0) continue;
      const { Plugin } = await import("./plugin.ts");
      if (this.#stopped) return;
      const options = { kubeletDir: this.#roots.kubeletDir, resourceName, onChange: this.#wake };
      this.#plugins.set(resourceName, new Plugin(options, offered, this.#env));
    }
    await untilAborted(Promise.all([...this.#plugins.values()].map(({ attempted }) => attempted)), signal);
  }

  /** Gives the states by port. Those that are `bound` also get their driver back. */
  async #release(
    portIDs: readonly string[],
    bound: readonly string[],
    signal: AbortSignal,
  ): Promise<Map<string, DeviceState>> {
    const held = await this.#drain.look(portIDs, signal);
    const states = new Map<string, DeviceState>();
    for (const portID of portIDs) {
      const message = held.get(portID);
      try {
        if (message === undefined && bound.includes(portID)) await this.#vfio.restore(portID, signal);
        states.set(portID, message === undefined ? { kind: "released" } : { kind: "inUse", message });
      } catch (error) {
        this.#env.log.warn("Cannot release a device", { portID, error: describeError(error) });
        states.set(portID, failed(error));
      }
    }
    return states;
  }
}

const ready = ({ pciAddress, driver, rdmaDevice }: UsableDevice): DeviceState => ({
  kind: "ready",
  pciAddress,
  driver,
  rdmaDevice,
});

const failed = (error: unknown): DeviceState => ({
  kind: "failed",
  reason: error instanceof DeviceError ? error.reason : "HostError",
  message: describeError(error),
});
