import type { FloatingIP, L3Port, L3Ports } from "../../cloudprovider/l3ports.ts";
import { familyOf } from "../../net/address.ts";
import type { Address } from "./address.ts";

interface LooseOptions {
  readonly formerPortID?: string | undefined;
  readonly requested?: string | undefined;
}

/** One complete look at the cloud. */
export class Listing {
  /** Monotonic time. It may lack whatever changed after this. */
  readonly began: number;
  readonly ports: readonly L3Port[];
  readonly #byAddress: ReadonlyMap<string, FloatingIP>;
  readonly #portsByID: ReadonlyMap<string, L3Port>;
  readonly #portsByToken: ReadonlyMap<string | undefined, L3Port>;
  readonly #attached: ReadonlyMap<string | undefined, FloatingIP>;

  constructor(began: number, ports: readonly L3Port[], floatingIPs: readonly FloatingIP[]) {
    this.began = began;
    this.ports = ports;
    this.#portsByID = new Map(ports.map((port) => [port.id, port]));
    this.#portsByToken = new Map(ports.map((port) => [port.token, port]));
    this.#attached = new Map(floatingIPs.map((floatingIP) => [floatingIP.portID, floatingIP]));
    this.#byAddress = new Map(floatingIPs.map((one) => [one.address, one]));
  }

  static async take(cloud: L3Ports, known: readonly string[], began: number, signal: AbortSignal): Promise<Listing> {
    const [ports, floatingIPs = []] = await Promise.all([
      cloud.listPorts(known, signal),
      cloud.floatingIPs?.list(signal),
    ]);
    return new Listing(began, ports, floatingIPs);
  }

  port(id: string): L3Port | undefined {
    return this.#portsByID.get(id);
  }

  floatingIPOn(port: L3Port): FloatingIP | undefined {
    return this.#attached.get(port.id);
  }

  /**
   * The floating IP of that address if it points nowhere, or at a port that went between the two list calls. One that
   * someone moved to another port is theirs now, and is not taken back. Nor is a user's own, unless it was asked for.
   */
  loose(address: string | undefined, { formerPortID, requested }: LooseOptions): FloatingIP | undefined {
    const floatingIP = this.#byAddress.get(address ?? "");
    if (!floatingIP || floatingIP.ownership === "foreign") return undefined;
    if (floatingIP.ownership === "borrowed" && requested !== address) return undefined;
    const { portID } = floatingIP;
    return portID === undefined || (portID === formerPortID && !this.port(portID)) ? floatingIP : undefined;
  }

  /** What there is of the address. */
  resourcesOf(address: Address): Pick<Address, "port" | "floatingIP"> {
    const { requested, floating } = address.kind;
    const found = this.port(address.port?.id ?? address.handle) ?? this.#portsByToken.get(address.handle);
    const port = found?.ownership === "foreign" ? undefined : found;
    const known = requested ?? address.published ?? address.floatingIP?.address;
    const formerPortID = address.port?.id ?? address.floatingIP?.portID;
    const attached = port && this.floatingIPOn(port);
    return { port, floatingIP: attached ?? (floating ? this.loose(known, { formerPortID, requested }) : undefined) };
  }

  /** Owned resources that belong to none of the addresses, each as an address of its own. */
  strays(addresses: readonly Address[]): Address[] {
    const portIDs = new Set(addresses.map((address) => address.port?.id ?? this.resourcesOf(address).port?.id));
    const spokenFor = new Set(
      addresses.flatMap(({ published, floatingIP, kind, incoming }) => [
        published,
        floatingIP?.address,
        kind.requested,
        incoming?.handover.address,
      ]),
    );
    const ports = this.ports.filter(({ id, ownership }) => ownership === "owned" && !portIDs.has(id));
    const floatingIPs = [...this.#byAddress.values()].filter(
      ({ ownership, portID, address }) => ownership === "owned" && portID === undefined && !spokenFor.has(address),
    );
    return [
      ...ports.map((port) => this.addressOf(port)),
      ...floatingIPs.map(
        (floatingIP): Address => ({ handle: floatingIP.id, kind: { family: "IPv4", floating: true }, floatingIP }),
      ),
    ];
  }

  /** The port, and whatever floating IP it has, as an address. */
  addressOf(port: L3Port): Address {
    const floatingIP = this.floatingIPOn(port);
    const kind = { family: familyOf(port.address), floating: floatingIP !== undefined, network: floatingIP?.networkID };
    return { handle: port.id, kind, port, floatingIP, published: floatingIP?.address };
  }
}
