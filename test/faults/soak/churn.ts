import { ApiFailure } from "../../support/cluster.ts";
import { SETS } from "../../support/interface-api.ts";
import type { ApiObject } from "../checker/checker.ts";
import type { Dice } from "./dice.ts";
import type { Site } from "./site.ts";

/** The cluster's size stays within these bounds, so that growth of berth's is not the cluster's. */
const SERVICES = { fewest: 6, most: 10 };
const NODES = { fewest: 3, most: 5 };

const BACKEND = "berth-ccm.dev/backend";

export interface WantedService {
  readonly name: string;
  readonly firstPort: number;
  /** Only a Service with an address of its own can move. */
  readonly alone: boolean;
  backend: "gateway" | "octavia";
  ports: number[];
}

export interface WantedNode {
  readonly name: string;
  readonly serverID: string;
  readonly podCIDR: string;
  storage: boolean;
}

const portsSpec = (ports: readonly number[]) => ports.map((port) => ({ name: `p${port}`, port }));

/**
 * Plays the users, the kubelets and the node agents. Each change resolves to the names of what it made or removed, for the
 * checker. No name is used twice, so whatever berth remembers by name and never forgets shows as growth.
 */
export class Churn {
  readonly services = new Set<WantedService>();
  readonly nodes = new Set<WantedNode>();
  #serial = 0;
  readonly #site: Site;
  readonly #dice: Dice;

  constructor(site: Site, dice: Dice) {
    this.#site = site;
    this.#dice = dice;
  }

  change(): Promise<string[]> {
    if (this.nodes.size < NODES.fewest) return this.#join();
    if (this.services.size < SERVICES.fewest) return this.#create();
    const [service, node] = [this.#dice.pick([...this.services]), this.#dice.pick([...this.nodes])];
    const turnOver = () =>
      this.services.size < SERVICES.most && this.#dice.oneIn(2) ? this.#create() : this.delete(service);
    return this.#dice.pick([
      turnOver,
      turnOver,
      turnOver,
      () => this.#edit(service),
      () => (service.alone ? this.#move(service) : this.#edit(service)),
      () => this.label(node, !node.storage),
      () => (this.nodes.size < NODES.most && this.#dice.oneIn(2) ? this.#join() : this.#lose(node)),
    ])();
  }

  async delete(service: WantedService) {
    this.services.delete(service);
    await this.#site.kube.deleteService(service.name);
    return [`Service/default/${service.name}`];
  }

  async label(node: WantedNode, storage: boolean) {
    node.storage = storage;
    await this.#site.kube.patchNode(node.name, { metadata: { labels: { storage: String(storage) } } });
    return [];
  }

  /** Reports each link as berth-node would. berth may have removed a set since it was read. */
  async reportLinks(sets: readonly ApiObject[]) {
    for (const { metadata, spec, status } of sets) {
      const links = spec.interfaces.map(({ slot, portID, state }) => ({
        phase: state === "Releasing" ? "Released" : "Configured",
        portID,
        slot,
      }));
      if (JSON.stringify(links) === JSON.stringify(status?.links ?? [])) continue;
      await this.#site.cluster.api("PATCH", `${SETS}/${metadata.name}/status`, { status: { links } }).catch((error) => {
        if (!(error instanceof ApiFailure && error.status === 404)) throw error;
      });
    }
  }

  async #create() {
    const serial = this.#serial++;
    const backend = this.#dice.pick(["gateway", "octavia"] as const);
    const alone = backend === "octavia" || this.#dice.oneIn(3);
    // No two Services want the same port, since a conflict would rightly move one to another address.
    const firstPort = 1024 + (serial % 16_000) * 4;
    const service = { name: `service-${serial}`, firstPort, alone, backend, ports: [firstPort] };
    this.services.add(service);
    const annotations = { [BACKEND]: backend, ...(alone && { "berth-ccm.dev/address-group": "none" }) };
    await this.#site.kube.createService(service.name, { ports: portsSpec(service.ports), annotations });
    return [`Service/default/${service.name}`];
  }

  #edit(service: WantedService) {
    const others = [1, 2, 3].filter(() => this.#dice.oneIn(3));
    service.ports = [0, ...others].map((offset) => service.firstPort + offset);
    return this.#patch(service, { spec: { ports: portsSpec(service.ports) } });
  }

  #move(service: WantedService) {
    service.backend = service.backend === "gateway" ? "octavia" : "gateway";
    return this.#patch(service, { metadata: { annotations: { [BACKEND]: service.backend } } });
  }

  async #patch({ name }: WantedService, patch: object) {
    await this.#site.kube.patchService(name, patch);
    return [];
  }

  async #join() {
    const serial = this.#serial++;
    const [name, storage] = [`node-${serial}`, this.#dice.oneIn(2)];
    const podCIDR = `10.244.${Math.floor(serial / 16) % 256}.${(serial % 16) * 16}/28`;
    const server = await this.#site.cloud.createServer(name);
    this.nodes.add({ name, serverID: server.id, podCIDR, storage });
    await this.#site.kube.createNode(name, { labels: { storage: String(storage) }, spec: { podCIDR } });
    return [server.id, server.portID, `Node/${name}`];
  }

  /** The server is deleted, and the Node is left for berth. */
  async #lose(node: WantedNode) {
    const { cloud, kube } = this.#site;
    // berth never deletes a Node that it has not initialised.
    if (!(await kube.initializedNode(node.name))) return [];
    this.nodes.delete(node);
    const ports = await cloud.list("neutron", "ports", `device_id=${node.serverID}`);
    await cloud.deleteServer(node.serverID);
    await kube.setReady(node.name, "Unknown");
    return [node.serverID, ...ports.map(({ id }) => id)];
  }
}
