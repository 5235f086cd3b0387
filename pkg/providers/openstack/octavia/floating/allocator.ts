import { RefusedError } from "../../../../cloudprovider/errors.ts";
import { ApiError } from "../../../../openstack/errors.ts";
import type { FloatingIP, FloatingIPBody, Network, Subnet } from "../../../../openstack/neutron.ts";
import { Snapshot } from "../../../../runtime/snapshot.ts";
import type { CachedList } from "../../cached-list.ts";
import { chosenSubnets } from "../model/subnets.ts";
import type { NeutronContext } from "../neutron-context.ts";
import { descriptionFor } from "./ownership.ts";
import type { AddressRequest, FloatingSource } from "./request.ts";

interface External {
  readonly networks: readonly Network[];
  /** Those that the project may see, which by default is none. */
  readonly subnets: readonly Subnet[];
}

type Place = Pick<FloatingIPBody, "floating_network_id" | "subnet_id">;

const EXTERNAL_MAX_AGE_MS = 60_000;
const EXHAUSTED = ["IpAddressGenerationFailure", "ExternalIpAddressExhausted"];

/** Where to try, in order. Nowhere only if nothing was asked for and the cloud has no external network. */
export function placesFor({ networkID, subnet }: FloatingSource, { networks, subnets }: External): readonly Place[] {
  if (!subnet) {
    const mayBeIPv4 = (id: string): boolean => subnets.find((one) => one.id === id)?.ip_version !== 6;
    return networks.filter((one) => one.subnets.some(mayBeIPv4)).map(({ id }) => ({ floating_network_id: id }));
  }
  if (subnet.kind === "id") {
    const network = networks.find((one) => one.subnets.includes(subnet.id));
    if (network) return [{ floating_network_id: network.id, subnet_id: subnet.id }];
    throw new RefusedError(
      "NoFloatingNetwork",
      `no external network has the subnet ${JSON.stringify(subnet.id)}; correct floating-subnet-id`,
    );
  }
  const visible = subnets.filter(
    ({ ip_version, network_id }) => ip_version === 4 && (!networkID || network_id === networkID),
  );
  const places = chosenSubnets(subnet, visible).map(({ id, network_id }) => ({
    floating_network_id: network_id,
    subnet_id: id,
  }));
  if (places.length > 0) return places;
  const names = JSON.stringify(visible.map(({ name }) => name));
  const message = `floating-subnet and floating-subnet-tags fit none of the external subnets that the project can see, ${names}; correct them, or use floating-subnet-id`;
  throw new RefusedError("NoFloatingNetwork", message);
}

/** Makes new floating IPs, marked by the call that makes them. */
export class Allocator {
  readonly #context: NeutronContext;
  readonly #list: CachedList<FloatingIP>;
  readonly #external: Snapshot<External>;

  constructor(context: NeutronContext, list: CachedList<FloatingIP>) {
    this.#context = context;
    this.#list = list;
    this.#external = new Snapshot(context.clock, async (signal) => {
      const { neutron } = context.cloud;
      const networks = await neutron.networks.list({ "router:external": true }, signal);
      const network_id = networks.map(({ id }) => id);
      return { networks, subnets: networks.length > 0 ? await neutron.subnets.list({ network_id }, signal) : [] };
    });
  }

  /** On the VIP port, so that a second create after a lost reply fails. Undefined if there is no external network. */
  async allocate(request: AddressRequest, signal: AbortSignal): Promise<FloatingIP | undefined> {
    const target = { port_id: request.vip.portID, fixed_ip_address: request.vip.address };
    let failure: ApiError | undefined;
    for (const place of await this.#places(request.source, signal)) {
      try {
        return await this.#create(request, { ...place, ...target }, signal);
      } catch (cause) {
        if (!(cause instanceof ApiError)) throw cause;
        // That a reachable place is full says more than that another is out of reach.
        if (EXHAUSTED.includes(cause.kind ?? "")) failure = cause;
        else if (cause.kind === "ExternalGatewayForFloatingIPNotFound") failure ??= cause;
        else throw explained(cause, place);
      }
    }
    if (failure) throw failure;
    return undefined;
  }

  /** Asks for `spec.loadBalancerIP` itself, on no port. By default Neutron grants that only to administrators. */
  async reserve(request: AddressRequest, address: string, signal: AbortSignal): Promise<FloatingIP | undefined> {
    const { networkID, subnet } = request.source;
    const [place] = await this.#places({ networkID, subnet: subnet?.kind === "id" ? subnet : undefined }, signal);
    try {
      return place && (await this.#create(request, { ...place, floating_ip_address: address }, signal));
    } catch (error) {
      if (error instanceof ApiError && [400, 403, 404, 409].includes(error.status)) return undefined;
      throw error;
    }
  }

  async #places(source: FloatingSource, signal: AbortSignal): Promise<readonly Place[]> {
    const { networkID, subnet } = source;
    if (networkID && !subnet) return [{ floating_network_id: networkID }];
    if (networkID && subnet?.kind === "id") return [{ floating_network_id: networkID, subnet_id: subnet.id }];
    return placesFor(source, await this.#external.get(EXTERNAL_MAX_AGE_MS, signal));
  }

  async #create({ service, keep }: AddressRequest, body: FloatingIPBody, signal: AbortSignal): Promise<FloatingIP> {
    const { cloud, cluster, log } = this.#context;
    const description = descriptionFor(cluster, service, keep ? "kept" : "octavia");
    const made = await this.#list.put(cloud.neutron.floatingIPs.create({ ...body, description }, signal));
    log.info("Allocated a floating IP", { service: service.key, address: made.floating_ip_address });
    return made;
  }
}

function explained(cause: ApiError, { floating_network_id, subnet_id }: Place): Error {
  if (cause.status !== 400 && cause.kind !== "NetworkNotFound" && cause.kind !== "SubnetNotFound") return cause;
  const where = JSON.stringify({ "floating-network-id": floating_network_id, "floating-subnet-id": subnet_id });
  const message = `${where} gives no floating IP; name an external network, and one of its own subnets, by id (${cause.message})`;
  return new RefusedError("NoFloatingNetwork", message, { cause });
}
