import type { FloatingIP, L3Port, L3Ports } from "../../cloudprovider/l3ports.ts";

/** One address that Services can be put on, and what the cloud is known to hold for it. */
export interface Address {
  /** Names it in the PortMapper, and is the token of a port made for it. */
  readonly handle: string;
  /** Whether it is to have a floating IP. That is settled when it is made, so that no later setting exposes it. */
  floating: boolean;
  port?: L3Port | undefined;
  floatingIP?: FloatingIP | undefined;
  /** What clients know it as. A repair keeps that if it can. Undefined until it has been whole once. */
  published?: string | undefined;
}

/** One complete look at the cloud. */
export class Listing {
  /** Monotonic time. It may lack whatever changed after this. */
  readonly began: number;
  readonly ports: readonly L3Port[];
  /** By address. */
  readonly #owned: ReadonlyMap<string, FloatingIP>;
  readonly #portsByID: ReadonlyMap<string, L3Port>;
  readonly #portsByToken: ReadonlyMap<string | undefined, L3Port>;
  readonly #attached: ReadonlyMap<string | undefined, FloatingIP>;

  constructor(began: number, ports: readonly L3Port[], floatingIPs: readonly FloatingIP[]) {
    this.began = began;
    this.ports = ports;
    this.#portsByID = new Map(ports.map((port) => [port.id, port]));
    this.#portsByToken = new Map(ports.map((port) => [port.token, port]));
    this.#attached = new Map(floatingIPs.map((floatingIP) => [floatingIP.portID, floatingIP]));
    this.#owned = new Map(floatingIPs.filter(({ owned }) => owned).map((one) => [one.address, one]));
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
   * The owned floating IP of that address if it points nowhere, or at a port that went between the two list calls. One
   * that someone moved to another port is theirs now, and is not taken back.
   */
  loose(address: string | undefined, formerPortID?: string): FloatingIP | undefined {
    const floatingIP = this.#owned.get(address ?? "");
    const portID = floatingIP?.portID;
    return portID === undefined || (portID === formerPortID && !this.port(portID)) ? floatingIP : undefined;
  }

  /** What there is of the address. */
  resourcesOf(address: Address): Pick<Address, "port" | "floatingIP"> {
    const port = this.port(address.port?.id ?? address.handle) ?? this.#portsByToken.get(address.handle);
    const known = address.published ?? address.floatingIP?.address;
    return {
      port,
      floatingIP:
        (port && this.floatingIPOn(port)) ?? this.loose(known, address.port?.id ?? address.floatingIP?.portID),
    };
  }

  /** Owned resources that belong to none of the addresses, each as an address of its own. */
  strays(addresses: readonly Address[]): Address[] {
    const portIDs = new Set(addresses.map((address) => address.port?.id ?? this.resourcesOf(address).port?.id));
    const spokenFor = new Set(addresses.flatMap(({ published, floatingIP }) => [published, floatingIP?.address]));
    return [
      ...this.ports
        .filter((port) => port.owned && !portIDs.has(port.id))
        .map((port) => ({ handle: port.id, floating: false, port, floatingIP: this.floatingIPOn(port) })),
      ...[...this.#owned.values()]
        .filter((floatingIP) => floatingIP.portID === undefined && !spokenFor.has(floatingIP.address))
        .map((floatingIP) => ({ handle: floatingIP.id, floating: false, floatingIP })),
    ];
  }
}
