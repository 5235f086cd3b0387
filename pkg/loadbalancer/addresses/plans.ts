import type { L3Ports } from "../../cloudprovider/l3ports.ts";
import type { Logger } from "../../observability/logger.ts";
import type { Plan, Step } from "../../runtime/plan.ts";
import type { Address } from "./listing.ts";

export interface Supplier {
  readonly cloud: L3Ports;
  readonly log: Logger;
}

const locksOf = ({ port }: Address): string[] => (port ? [`port/${port.id}`] : []);

/** Each step needs the one before. */
const inTurn = (steps: readonly Step[]): Step[] =>
  steps.map((step, index) => ({ ...step, needs: steps.slice(0, index).map(({ name }) => name) }));

/** What clients connect to, once the address is whole. */
export function publicAddress({ port, floatingIP, floating }: Address): string | undefined {
  if (port && floatingIP?.portID === port.id) return floatingIP.address;
  return floating ? undefined : port?.address;
}

/** Makes what the address lacks. The steps note on it what they have made. */
export function provisionPlan(address: Address, { cloud, log }: Supplier): Plan {
  const steps: Step[] = [];
  const { floatingIPs } = cloud;
  const { floating } = address;
  if (!address.port) {
    steps.push({
      name: "create port",
      async run(signal) {
        const preferred = floating ? undefined : address.published;
        address.port = await cloud.createPort({ token: address.handle, preferred }, signal);
        log.info("Created a port", { port: address.port.id, address: address.port.address });
      },
    });
  }
  if (floating && floatingIPs && publicAddress(address) === undefined) {
    steps.push({
      name: "attach floating IP",
      locks: locksOf(address),
      async run(signal) {
        const { port, floatingIP } = address;
        if (!port) return;
        address.floatingIP = await (floatingIP
          ? floatingIPs.attach(floatingIP, port, signal)
          : floatingIPs.create(port, signal));
        const fields = { address: address.floatingIP.address, port: port.id };
        log.info(floatingIP ? "Attached a floating IP again" : "Created a floating IP", fields);
      },
    });
  }
  return { name: `provision address ${address.handle}`, steps: inTurn(steps) };
}

/** Deletes what berth owns of the address. The port goes first: if a machine has taken it, its floating IP stays too. */
export function removalPlan(address: Address, { cloud, log }: Supplier): Plan {
  const steps: Step[] = [];
  const { port, floatingIP } = address;
  if (port?.owned) {
    steps.push({
      name: "delete port",
      locks: locksOf(address),
      async run(signal) {
        await cloud.deletePort(port, signal);
        address.port = undefined;
        log.info("Deleted a port that no Service uses", { port: port.id, address: port.address });
      },
    });
  }
  if (floatingIP?.owned) {
    steps.push({
      name: "delete floating IP",
      locks: locksOf(address),
      async run(signal) {
        await cloud.floatingIPs?.delete(floatingIP, signal);
        address.floatingIP = undefined;
        log.info("Deleted a floating IP that no Service uses", { address: floatingIP.address });
      },
    });
  }
  return { name: `remove address ${address.handle}`, steps: inTurn(steps) };
}
