import type { NodeNetworkConfig } from "../../../pkg/apis/node-network-config.ts";
import type { AddressPort } from "../../../pkg/cloudprovider/addresses.ts";
import { RefusedError } from "../../../pkg/cloudprovider/errors.ts";

/** One port, by the contract of `Addresses`. It gives out the lowest free address, so released ones soon come back. */
export class PortRecord {
  readonly #subnet: string[];
  addresses: string[];
  #revision = 1;
  #hostIP: string | undefined;

  constructor(subnetSize: number) {
    this.#subnet = Array.from({ length: subnetSize }, (_, index) => `10.40.0.${index + 2}`);
    this.addresses = this.#subnet.slice(0, 1);
  }

  get(): AddressPort {
    const addresses = this.addresses.map((address) => ({ address, prefixLength: 24, subnetID: "subnet" }));
    return { id: "port", revision: this.#revision, hostIP: this.#hostIP, addresses };
  }

  change(seen: AddressPort, edit: { add?: number; remove?: readonly string[]; hostIP?: string }) {
    const { add = 0, remove = [], hostIP = this.#hostIP } = edit;
    if (seen.revision !== this.#revision) return "outdated";
    const free = this.#subnet.filter((address) => !this.addresses.includes(address));
    if (add > free.length) throw new RefusedError("AddressesExhausted", "the subnet is full");
    this.addresses = [...this.addresses.filter((address) => !remove.includes(address)), ...free.slice(0, add)];
    this.#hostIP = hostIP;
    this.#revision++;
    return this.get();
  }
}

/** The versions of one NodeNetworkConfig, with conditional writes. A watch may still be at any of them. */
export class ConfigRecord {
  readonly versions: (NodeNetworkConfig | undefined)[] = [undefined];

  get latest(): NodeNetworkConfig | undefined {
    return this.versions.at(-1);
  }

  create(): void {
    const version = String(this.versions.length);
    const metadata = { name: "worker", uid: version, resourceVersion: version, generation: 1 };
    this.versions.push({ apiVersion: "", kind: "", metadata, spec: { requestedIPCount: 0, releasedIPs: [] } });
  }

  delete(): void {
    this.versions.push(undefined);
  }

  write(seen: NodeNetworkConfig, change: Partial<Pick<NodeNetworkConfig, "spec" | "status">>): boolean {
    if (seen !== this.latest) return false;
    const generation = (seen.metadata.generation ?? 0) + (change.spec ? 1 : 0);
    const metadata = { ...seen.metadata, resourceVersion: String(this.versions.length), generation };
    this.versions.push({ ...seen, ...change, metadata });
    return true;
  }
}
