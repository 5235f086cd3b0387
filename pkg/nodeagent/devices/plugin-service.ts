import { isDeepStrictEqual } from "node:util";
import { type handleUnaryCall, Server, type ServerWritableStream, status } from "@grpc/grpc-js";
import type { UsableDevice } from "./device.ts";
import { addressVariable, deviceIDs, type Offer, preferredShares } from "./offers.ts";
import { devicePlugin, type Messages } from "./protocol.ts";

type Watcher = ServerWritableStream<Messages["Empty"], Messages["DeviceList"]>;

export const OPTIONS: Messages["Options"] = { givesPreference: true };

/** Answers the kubelet's calls about one resource from the latest offers. */
export class PluginService {
  readonly #resourceName: string;
  readonly #watchers = new Set<Watcher>();
  #offers: readonly Offer[] = [];

  constructor(resourceName: string) {
    this.#resourceName = resourceName;
  }

  get watched(): boolean {
    return this.#watchers.size > 0;
  }

  /** From here on nothing else is allocated, even if the kubelet has not heard yet. */
  offer(offers: readonly Offer[]): void {
    if (isDeepStrictEqual(offers, this.#offers)) return;
    this.#offers = offers;
    for (const watcher of this.#watchers) watcher.write(this.#list());
  }

  createServer(): Server {
    const options: handleUnaryCall<Messages["Empty"], Messages["Options"]> = (_, answer) => answer(null, OPTIONS);
    const watch = (watcher: Watcher): void => {
      this.#watchers.add(watcher);
      watcher.once("close", () => this.#watchers.delete(watcher));
      watcher.write(this.#list());
    };
    const prefer: handleUnaryCall<Messages["Choices"], Messages["Selection"]> = ({ request }, answer) => {
      const containers = request.containers.map(({ available, required, size }) => ({
        ids: preferredShares(available, required, size),
      }));
      answer(null, { containers });
    };
    const allocate: handleUnaryCall<Messages["Selection"], Messages["Allocation"]> = ({ request }, answer) => {
      const devices = new Map(this.#offers.flatMap((offer) => deviceIDs(offer).map((id) => [id, offer.usable])));
      const refused = request.containers.flatMap(({ ids }) => ids).find((id) => !devices.get(id));
      if (refused !== undefined) {
        const details = `${this.#resourceName} ${refused} is unhealthy or withdrawn; see the Node's NodeInterfaceSet`;
        return answer({ code: status.FAILED_PRECONDITION, details });
      }
      const containers = request.containers.map(({ ids }) => this.#grant(ids.flatMap((id) => devices.get(id) ?? [])));
      answer(null, { containers });
    };
    // Channelz stays on: without it, forceShutdown leaves the kubelet's connection open.
    const server = new Server();
    server.addService(devicePlugin, { options, watch, prefer, allocate });
    return server;
  }

  #list(): Messages["DeviceList"] {
    const devices = this.#offers.flatMap((offer) => {
      const numaNode = offer.usable?.numaNode;
      const topology = numaNode === undefined ? undefined : { nodes: [{ id: numaNode }] };
      return deviceIDs(offer).map((id) => ({ id, health: offer.usable ? "Healthy" : "Unhealthy", topology }) as const);
    });
    return { devices };
  }

  #grant(devices: readonly UsableDevice[]): Messages["Allocation"]["containers"][number] {
    const addresses = new Set(devices.map(({ pciAddress }) => pciAddress));
    // The container runtime opens these on the host, so --dev-dir plays no part.
    const paths = new Set(devices.flatMap(({ files }) => files.map((file) => `/dev/${file}`)));
    return {
      variables: { [addressVariable(this.#resourceName)]: [...addresses].join(",") },
      files: [...paths].map((path) => ({ containerPath: path, hostPath: path, permissions: "rw" })),
    };
  }
}
