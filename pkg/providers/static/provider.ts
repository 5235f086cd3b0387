import { RefusedError } from "../../cloudprovider/errors.ts";
import type { IPFamily, L3Port, L3Ports, PortRequest } from "../../cloudprovider/l3ports.ts";
import type { ProviderDefinition } from "../../cloudprovider/provider.ts";
import type { Config } from "../../config/config.ts";
import { canonicalAddress } from "../../net/address.ts";
import { type AddressRange, addressesIn, parseHostRange, rangeHolds } from "../../net/host-range.ts";

/** For bare metal: the gateways' addresses come from a list, and there is no cloud. */
export function staticProvider(config: Config): ProviderDefinition {
  const ranges = config.gateway?.staticAddresses?.flatMap((text) => parseHostRange(text) ?? []);
  return { name: "static", create: () => ({ l3Ports: ranges && new StaticPorts(ranges) }) };
}

/** A port's id is its address. Which are taken is stored nowhere but on the Services, and learned from `listPorts`. */
class StaticPorts implements L3Ports {
  readonly families: readonly IPFamily[];
  readonly inMemory = true;
  readonly #ranges: readonly AddressRange[];
  readonly #taken = new Map<string, L3Port>();
  /** Where the search for a free address goes on: all before that are taken. */
  readonly #searches = new Map<IPFamily, Iterator<string>>();

  constructor(ranges: readonly AddressRange[]) {
    this.#ranges = ranges;
    this.families = [...new Set(ranges.map(({ family }) => family))];
  }

  async realm(): Promise<string> {
    return "static";
  }

  async listPorts(known: readonly string[]): Promise<readonly L3Port[]> {
    for (const port of known.flatMap((text) => this.#port(text) ?? [])) {
      if (!this.#taken.has(port.id)) this.#taken.set(port.id, port);
    }
    return [...this.#taken.values()];
  }

  async findPort(id: string): Promise<L3Port | undefined> {
    return this.#port(id);
  }

  async createPort({ token, family, required, preferred }: PortRequest): Promise<L3Port> {
    const wanted = this.#port(required ?? preferred ?? "")?.address;
    const isFree = wanted !== undefined && !this.#taken.has(wanted);
    if (required !== undefined && !isFree) {
      throw new RefusedError("AddressUnavailable", `${required} is not a free static address; ask for one that is`);
    }
    const address = isFree ? wanted : this.#firstFree(family);
    const port = { id: address, address, ownership: "owned", token } as const;
    this.#taken.set(address, port);
    return port;
  }

  async deletePort({ id }: L3Port): Promise<void> {
    this.#taken.delete(id);
    this.#searches.clear();
  }

  #port(text: string): L3Port | undefined {
    const address = canonicalAddress(text);
    if (address === undefined || !this.#ranges.some((range) => rangeHolds(range, address))) return undefined;
    return { id: address, address, ownership: "owned" };
  }

  *#addresses(family: IPFamily): Generator<string> {
    for (const range of this.#ranges) if (range.family === family) yield* addressesIn(range);
  }

  #firstFree(family: IPFamily): string {
    const search = this.#searches.get(family) ?? this.#addresses(family);
    this.#searches.set(family, search);
    for (let next = search.next(); !next.done; next = search.next())
      if (!this.#taken.has(next.value)) return next.value;
    throw new RefusedError("AddressesExhausted", `every static ${family} address is in use; list more, or share them`);
  }
}
