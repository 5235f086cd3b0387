import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { ProviderContext } from "../../../cloudprovider/provider.ts";
import type { Route, RouteFailure, RoutePreview } from "../../../cloudprovider/routes.ts";
import { canonicalAddress, canonicalCIDR } from "../../../net/address.ts";
import { isInside } from "../../../net/ranges.ts";
import type { Neutron, Port } from "../../../openstack/neutron.ts";
import { groupBy } from "../../../runtime/group-by.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";
import { editAddressPairs, type PairEdit } from "../address-pairs.ts";
import { isInterfacePort } from "../interfaces/marks.ts";
import { failing } from "./failures.ts";
import { Refusals } from "./refusals.ts";

/** By address. */
export type NextHops = ReadonlyMap<string, Port>;

const SUBNETS_MAX_AGE_MS = 10 * 60_000;

const rangesOn = (port: Port): string[] =>
  port.allowed_address_pairs.flatMap(({ ip_address }) => canonicalCIDR(ip_address) ?? []);

/** Only a pair that is exactly a route's destination, on the port that the route leads to, was made for it. */
const paired = (routes: readonly Route[], hops: NextHops): Route[] =>
  routes.filter(({ destination, nextHop }) => {
    const port = hops.get(nextHop);
    return port && rangesOn(port).includes(destination);
  });

/** The allowed address pairs without which port security drops what the pods behind a route send and receive. */
export class RoutePairs {
  /** Routes that had to go before their pairs could. Nothing in the cloud leads to those pairs any more. */
  owed: readonly Route[] = [];
  readonly #neutron: Neutron;
  readonly #plans: ProviderContext["plans"];
  readonly #subnets: Snapshot<ReadonlySet<string>>;
  readonly #refusals: Refusals;

  constructor(neutron: Neutron, routerID: string, { clock, plans }: Pick<ProviderContext, "clock" | "plans">) {
    this.#neutron = neutron;
    this.#plans = plans;
    this.#refusals = new Refusals(clock);
    this.#subnets = new Snapshot(clock, async (signal) => {
      const own = await neutron.ports.list({ device_id: routerID }, signal);
      return new Set(own.flatMap(({ fixed_ips }) => fixed_ips.map(({ subnet_id }) => subnet_id)));
    });
  }

  /** The ports that the routes lead to. Another network may use the same addresses, so only the router's subnets count. */
  async find(routes: readonly Route[], signal: AbortSignal): Promise<NextHops> {
    const wanted = new Set(routes.map(({ nextHop }) => nextHop));
    if (wanted.size === 0) return new Map();
    const holders = await this.#neutron.ports.list({ fixed_ips: [...wanted].map((ip) => `ip_address=${ip}`) }, signal);
    const ports = holders.filter((port) => !isInterfacePort(port));
    const among = async (maxAgeMs: number): Promise<NextHops> => {
      const subnets = await this.#subnets.get(maxAgeMs, signal);
      const found = new Map<string, Port>();
      for (const port of ports) {
        for (const { subnet_id, ip_address } of port.fixed_ips) {
          const address = canonicalAddress(ip_address) ?? ip_address;
          if (subnets.has(subnet_id) && wanted.has(address)) found.set(address, port);
        }
      }
      return found;
    };
    const found = await among(SUBNETS_MAX_AGE_MS);
    return found.size === wanted.size ? found : among(0);
  }

  async allow(routes: readonly Route[], hops: NextHops, signal: AbortSignal): Promise<RouteFailure[]> {
    const { lacking, failures } = this.#sort(routes, hops, rangesOn);
    return [...failures, ...(await this.#editAll("add", lacking, hops, signal))];
  }

  withdraw(routes: readonly Route[], hops: NextHops, signal: AbortSignal): Promise<RouteFailure[]> {
    return this.#editAll("remove", paired(routes, hops), hops, signal);
  }

  /** What `withdraw` and then `allow` would do. */
  preview(withdrawing: readonly Route[], allowing: readonly Route[], hops: NextHops): RoutePreview {
    const going = paired(withdrawing, hops);
    const gone = new Set(going.map(({ destination, nextHop }) => `${hops.get(nextHop)?.id} ${destination}`));
    const rangesLeft = (port: Port) => rangesOn(port).filter((range) => !gone.has(`${port.id} ${range}`));
    const { lacking, failures } = this.#sort(allowing, hops, rangesLeft);
    const effect = (action: "create" | "delete") => (route: Route) => {
      const detail = `on port ${hops.get(route.nextHop)?.id}`;
      return { route, change: { action, kind: "address pair", name: route.destination, detail } };
    };
    return { effects: [...going.map(effect("delete")), ...lacking.map(effect("create"))], failures };
  }

  /** The routes that need a pair, and those that cannot have one. A wider pair, such as Magnum sets, serves as well. */
  #sort(routes: readonly Route[], hops: NextHops, rangesOf: typeof rangesOn) {
    const failures: RouteFailure[] = [];
    const lacking = routes.filter((route) => {
      const port = hops.get(route.nextHop);
      if (port && (!port.port_security_enabled || isInside(route.destination, rangesOf(port)))) return false;
      const error = port ? this.#refusals.recall(port, route.destination) : noPort(route);
      if (error) failures.push({ route, error });
      return !error;
    });
    return { lacking, failures };
  }

  /** One edit for each port, so that its two families cannot overwrite each other. */
  async #editAll(action: keyof PairEdit, all: readonly Route[], hops: NextHops, signal: AbortSignal) {
    const byPort = groupBy(all, ({ nextHop }) => hops.get(nextHop));
    const ports = [...byPort.keys()].filter((port) => port !== undefined);
    const failures: RouteFailure[] = [];
    const steps = ports.map((port) => ({
      name: `edit the address pairs of ${port.id}`,
      locks: [`port/${port.id}`],
      run: async (limited: AbortSignal): Promise<void> => {
        const routes = byPort.get(port) ?? [];
        const edit = { add: [], remove: [], [action]: routes.map(({ destination }) => destination) };
        const failed = await failing(routes, limited, async () => {
          const refused = await editAddressPairs(this.#neutron, port.id, edit, limited);
          for (const route of routes.filter(({ destination }) => refused.includes(destination))) {
            const error = noRoom(port);
            this.#refusals.note(port, route.destination, error);
            failures.push({ route, error });
          }
        });
        failures.push(...failed);
      },
    }));
    await this.#plans.execute({ name: `${action} the address pairs of routes`, steps }, signal);
    return failures;
  }
}

const noPort = ({ nextHop }: Route): RefusedError =>
  new RefusedError(
    "PortNotFound",
    `no port of this project on the router's subnets has the address ${nextHop}; check the Node's InternalIP and [Route] router-id`,
  );

const noRoom = ({ id }: Port): RefusedError =>
  new RefusedError(
    "AddressPairsExhausted",
    `the port ${id} has no room for another allowed address pair; remove one, or have Neutron's max_allowed_address_pair raised`,
  );
