import type { FloatingIP, L3Port, L3Ports } from "../../cloudprovider/l3ports.ts";
import type { Logger } from "../../observability/logger.ts";
import type { Plan } from "../../runtime/plan.ts";
import { type Address, publicAddress } from "./address.ts";

export interface Supplier {
  readonly cloud: L3Ports;
  readonly log: Logger;
}

/** One change to an address, which it notes on that address. */
interface Change {
  readonly name: string;
  isDue(address: Address, cloud: L3Ports): boolean;
  make(address: Address, supplier: Supplier, signal: AbortSignal): Promise<void>;
}

/** Comes before the port, so that an address which is not to be had costs nothing. */
const allocateRequested: Change = {
  name: "allocate the requested floating IP",
  isDue: ({ kind, floatingIP, incoming }) => !incoming && kind.floating && kind.requested !== undefined && !floatingIP,
  async make(address, { cloud, log }, signal) {
    const { network: networkID, requested: required } = address.kind;
    address.floatingIP = await cloud.floatingIPs?.create({ networkID, required }, signal);
    log.info("Created a floating IP", { address: required });
  },
};

/** A Service that only asks for a predecessor's floating IP does not make it berth's to delete. */
const keepRequested: Change = {
  name: "keep the requested floating IP",
  isDue: ({ floatingIP, published }) => floatingIP?.ownership === "inherited" && published === undefined,
  async make(address, { cloud, log }, signal) {
    const { floatingIP } = address;
    if (floatingIP) address.floatingIP = await cloud.floatingIPs?.mark(floatingIP, "kept", signal);
    log.info("Marked a floating IP", { address: floatingIP?.address, as: "kept" });
  },
};

const createPort: Change = {
  name: "create port",
  isDue: ({ port }) => !port,
  async make(address, { cloud, log }, signal) {
    const { family, floating, requested } = address.kind;
    const wishes = floating ? {} : { required: requested, preferred: address.published ?? address.preferred };
    address.port = await cloud.createPort({ token: address.handle, family, ...wishes }, signal);
    log.info("Created a port", { port: address.port.id, address: address.port.address });
  },
};

const attachFloatingIP: Change = {
  name: "attach floating IP",
  isDue: (address) => !address.incoming && address.kind.floating && publicAddress(address) === undefined,
  async make(address, { cloud: { floatingIPs }, log }, signal) {
    const { port, floatingIP, kind } = address;
    if (!port || !floatingIPs) return;
    address.floatingIP = await (floatingIP
      ? floatingIPs.attach(floatingIP, port, signal)
      : floatingIPs.create({ networkID: kind.network, port }, signal));
    const fields = { address: address.floatingIP.address, port: port.id };
    log.info(floatingIP ? "Attached a floating IP" : "Created a floating IP", fields);
  },
};

const takeFloatingIP: Change = {
  name: "take floating IP",
  isDue: ({ incoming }) => incoming?.due === true,
  async make(address, { cloud, log }, signal) {
    const { port, incoming } = address;
    if (!port || !incoming) return;
    const { handover } = incoming;
    address.floatingIP = await cloud.floatingIPs?.take?.(handover.address, handover.portID, port, signal);
    address.incoming = undefined;
    log.info("Took a floating IP from another back end", { address: handover.address, port: port.id });
  },
};

const isUnderMarked = (resource: L3Port | FloatingIP | undefined): boolean =>
  resource?.ownership === "inherited" || resource?.partlyMarked === true;

const markPort: Change = {
  name: "mark port",
  isDue: ({ port }, cloud) => cloud.markPort !== undefined && isUnderMarked(port),
  async make(address, { cloud, log }, signal) {
    const { port } = address;
    if (port) address.port = await cloud.markPort?.(port, signal);
    if (port?.ownership === "inherited") log.info("Adopted a port", { port: port.id, address: port.address });
  },
};

const wantedMark = ({ keep, floatingIP }: Address): "kept" | "owned" =>
  (keep ?? floatingIP?.ownership === "kept") ? "kept" : "owned";

const markFloatingIP: Change = {
  name: "mark floating IP",
  isDue(address) {
    const ownership = address.floatingIP?.ownership;
    const isOurs = ownership === "owned" || ownership === "kept";
    return isUnderMarked(address.floatingIP) || (isOurs && ownership !== wantedMark(address));
  },
  async make(address, { cloud, log }, signal) {
    const { floatingIP } = address;
    const as = wantedMark(address);
    if (floatingIP) address.floatingIP = await cloud.floatingIPs?.mark(floatingIP, as, signal);
    if (floatingIP?.ownership !== as) log.info("Marked a floating IP", { address: floatingIP?.address, as });
  },
};

const deletePort: Change = {
  name: "delete port",
  isDue: ({ port }) => port?.ownership === "owned",
  async make(address, { cloud, log }, signal) {
    const { port } = address;
    if (port) await cloud.deletePort(port, signal);
    address.port = undefined;
    log.info("Deleted a port that no Service uses", { port: port?.id, address: port?.address });
  },
};

const deleteFloatingIP: Change = {
  name: "delete floating IP",
  isDue: ({ floatingIP }) => floatingIP?.ownership === "owned",
  async make(address, { cloud, log }, signal) {
    const { floatingIP } = address;
    if (floatingIP) await cloud.floatingIPs?.delete(floatingIP, signal);
    address.floatingIP = undefined;
    log.info("Deleted a floating IP that no Service uses", { address: floatingIP?.address });
  },
};

const CHANGES = {
  provision: [allocateRequested, keepRequested, createPort, takeFloatingIP, attachFloatingIP, markPort, markFloatingIP],
  // Only what is marked is deleted. The port goes first: if a machine has taken it, its floating IP stays too.
  remove: [keepRequested, markPort, markFloatingIP, deletePort, deleteFloatingIP],
};

/** Undefined if nothing is due. Each step decides anew, since the one before may have made it due. */
export function planFor(goal: keyof typeof CHANGES, address: Address, supplier: Supplier): Plan | undefined {
  const first = CHANGES[goal].findIndex((change) => change.isDue(address, supplier.cloud));
  if (first < 0) return undefined;
  const changes = CHANGES[goal].slice(first);
  return {
    name: `${goal} address ${address.handle}`,
    steps: changes.map((change, index) => ({
      name: change.name,
      needs: changes.slice(0, index).map(({ name }) => name),
      locks: address.port ? [`port/${address.port.id}`] : [],
      async run(signal) {
        if (change.isDue(address, supplier.cloud)) await change.make(address, supplier, signal);
      },
    })),
  };
}
