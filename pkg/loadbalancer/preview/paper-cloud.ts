import { RefusedError } from "../../cloudprovider/errors.ts";
import type { Change } from "../../cloudprovider/forecast.ts";
import {
  type FloatingIP,
  type FloatingIPRequest,
  type FloatingIPs,
  floatingIPUnavailable,
  type IPFamily,
  type L3Port,
  type L3Ports,
  type PortRequest,
} from "../../cloudprovider/l3ports.ts";
import { StandIns } from "./stand-ins.ts";

/** A write that was not made. */
export interface Entry {
  readonly change: Change;
  /** Why the cloud might answer otherwise. */
  readonly doubt?: string | undefined;
  /** For an address pair, which is written for no one address's plan: the address that it admits. */
  readonly paired?: string;
}

const MARK = "gets this cluster's mark, and is deleted when its last Service goes";
const INCOMPLETE = "gets the marks that it lacks";

/** Reads the cloud once, and from then on makes every change to that copy alone, and notes it. */
export class PaperCloud implements L3Ports {
  readonly families: readonly IPFamily[];
  readonly floatingIPs: FloatingIPs | undefined;
  readonly markPort: L3Ports["markPort"];
  readonly allowAddresses: L3Ports["allowAddresses"];
  readonly journal: Entry[] = [];
  readonly standIns = new StandIns();
  /** A read of a gateway's port that failed. The address pairs take that for a reason to try again, and go on. */
  unread: Error | undefined;
  readonly #real: L3Ports;
  readonly #ports = new Map<string, L3Port>();
  readonly #floating = new Map<string, FloatingIP>();
  readonly #found = new Map<string, Promise<L3Port | undefined>>();
  readonly #pairs = new Map<string, Promise<Set<string> | undefined>>();
  #portsRead = false;
  #floatingRead = false;

  constructor(real: L3Ports) {
    this.#real = real;
    this.families = real.families;
    this.markPort = real.markPort && (async (port) => this.#markPort(port));
    this.allowAddresses = real.allowAddresses && ((id, edit, signal) => this.#allow(id, edit, signal));
    this.floatingIPs = real.floatingIPs && {
      list: (signal) => this.#listFloating(signal),
      create: async (request) => this.#allocate(request),
      attach: async (floatingIP, port) => this.#point(floatingIP, port, `is attached to ${port.address}`),
      take: async (address, _, port) => this.#take(address, port),
      mark: async (floatingIP, as) => this.#markFloating(floatingIP, as),
      delete: async ({ address }) => {
        this.#floating.delete(address);
        this.#note("delete", "floating IP", address, "no Service uses it");
      },
    };
  }

  realm(signal: AbortSignal): Promise<string> {
    return this.#real.realm(signal);
  }

  async listPorts(known: readonly string[], signal: AbortSignal): Promise<readonly L3Port[]> {
    if (!this.#portsRead) for (const port of await this.#real.listPorts(known, signal)) this.#ports.set(port.id, port);
    this.#portsRead = true;
    return [...this.#ports.values()];
  }

  async findPort(id: string, signal: AbortSignal): Promise<L3Port | undefined> {
    if (this.#ports.has(id)) return this.#ports.get(id);
    if (!this.#found.has(id)) this.#found.set(id, this.#real.findPort(id, signal));
    return this.#found.get(id);
  }

  async createPort(request: PortRequest, signal: AbortSignal): Promise<L3Port> {
    const port = this.#real.inMemory ? await this.#real.createPort(request, signal) : this.#imagine(request);
    this.#ports.set(port.id, port);
    if (this.#real.inMemory) this.#note("create", "static address", port.address, "is taken from the list");
    return port;
  }

  async deletePort(port: L3Port, signal: AbortSignal): Promise<void> {
    this.#ports.delete(port.id);
    if (this.#real.inMemory) {
      await this.#real.deletePort(port, signal);
      return this.#note("delete", "static address", port.address, "goes back to the list: no Service uses it");
    }
    this.#found.set(port.id, Promise.resolve(undefined));
    const on = [...this.#floating.values()].find(({ portID }) => portID === port.id);
    if (on) this.#floating.set(on.address, { ...on, portID: undefined });
    const spared = on && on.ownership !== "owned" ? `; the floating IP ${on.address} is detached and stays` : "";
    this.#note("delete", "port", port.id, `no Service uses ${port.address}${spared}`);
  }

  /** Another back end takes this floating IP, and tells of that itself. */
  surrender(address: string): void {
    this.#floating.delete(address);
  }

  #imagine({ token, family, required, preferred }: PortRequest): L3Port {
    const wish = required ?? preferred;
    const address = wish ?? this.standIns.make(family, "address");
    const otherwise = required ? "is refused" : "gets another address";
    const doubt = wish && `Unknown: whether ${wish} is free shows only when its port is made; if not, it ${otherwise}`;
    this.#note("create", "port", "", `with ${address}`, doubt);
    return { id: token, address, ownership: "owned", token };
  }

  #markPort(port: L3Port): L3Port {
    const marked = { ...port, ownership: "owned", partlyMarked: false } as const;
    this.#ports.set(port.id, marked);
    if (port.ownership === "inherited") this.#note("adopt", "port", port.id, `${port.address} ${MARK}`);
    else this.#note("change", "port", port.id, `${port.address} ${INCOMPLETE}`);
    return marked;
  }

  async #listFloating(signal: AbortSignal): Promise<readonly FloatingIP[]> {
    if (!this.#floatingRead) for (const one of (await this.#real.floatingIPs?.list(signal)) ?? []) this.#put(one);
    this.#floatingRead = true;
    return [...this.#floating.values()];
  }

  #allocate({ networkID = "", port, required }: FloatingIPRequest): FloatingIP {
    if (required !== undefined && this.#floating.has(required)) throw floatingIPUnavailable(required);
    const address = required ?? this.standIns.make("IPv4", "floating IP");
    const doubt =
      required &&
      `Unknown: the project has no floating IP ${required}, and most clouds let only administrators choose one; ` +
        "if this one does too, the Service is refused";
    this.#note("create", "floating IP", required ?? "", `${address} from the network ${networkID}`, doubt);
    return this.#put({ id: address, address, networkID, portID: port?.id, ownership: "owned" });
  }

  #take(address: string, port: L3Port): FloatingIP {
    const found = this.#floating.get(address);
    if (!found) throw new Error(`the floating IP ${address} is gone`);
    // What the other back end owns looks foreign from here, until it is taken.
    const ownership = found.ownership === "foreign" ? "owned" : found.ownership;
    return this.#point({ ...found, ownership }, port, `moves from the other back end to ${port.address}`);
  }

  #point(floatingIP: FloatingIP, port: L3Port, detail: string): FloatingIP {
    this.#note("change", "floating IP", floatingIP.address, detail);
    return this.#put({ ...floatingIP, portID: port.id });
  }

  #markFloating(floatingIP: FloatingIP, as: "owned" | "kept"): FloatingIP {
    const { address, ownership } = floatingIP;
    const effect = as === "kept" ? "is marked to outlive its Services" : MARK;
    const action = ownership === "inherited" ? "adopt" : "change";
    this.#note(action, "floating IP", address, ownership === as ? INCOMPLETE : effect);
    return this.#put({ ...floatingIP, ownership: as, partlyMarked: false });
  }

  async #allow(
    gatewayPortID: string,
    { add, remove }: { readonly add: readonly string[]; readonly remove: readonly string[] },
    signal: AbortSignal,
  ): Promise<readonly string[]> {
    if (!this.#pairs.has(gatewayPortID)) this.#pairs.set(gatewayPortID, this.#readPairs(gatewayPortID, signal));
    const present = await this.#pairs.get(gatewayPortID);
    if (!present) return [];
    const note = (action: Change["action"], paired: string): void => {
      const change = { action, kind: "address pair", name: paired, detail: `on the gateway port ${gatewayPortID}` };
      this.journal.push({ change, paired });
    };
    for (const address of remove) if (present.delete(address)) note("delete", address);
    for (const address of add) {
      if (!present.has(address)) note("create", address);
      present.add(address);
    }
    return [];
  }

  async #readPairs(gatewayPortID: string, signal: AbortSignal): Promise<Set<string> | undefined> {
    try {
      const allowed = await this.#real.allowedAddresses?.(gatewayPortID, signal);
      return allowed && new Set(allowed);
    } catch (error) {
      if (error instanceof Error && !(error instanceof RefusedError)) this.unread = error;
      throw error;
    }
  }

  #put(floatingIP: FloatingIP): FloatingIP {
    this.#floating.set(floatingIP.address, floatingIP);
    return floatingIP;
  }

  #note(action: Change["action"], kind: string, name: string, detail: string, doubt?: string): void {
    this.journal.push({ change: { action, kind, name, detail }, doubt });
  }
}
