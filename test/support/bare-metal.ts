import { connect, createNetns, type Netns } from "./netns.ts";
import { createLan } from "./netns-failover.ts";

/** Something in both address families. */
export interface Dual {
  readonly IPv4: string;
  readonly IPv6: string;
}

export const FAMILIES = ["IPv4", "IPv6"] as const;
export const both = (dual: Dual) => FAMILIES.map((family) => dual[family]);
export const withPrefix = ({ IPv4, IPv6 }: Dual) => [`${IPv4}/24`, `${IPv6}/64`];

const outside = (host: number): Dual => ({ IPv4: `203.0.113.${host}`, IPv6: `2001:db8:1::${host}` });
export const inside = (host: number): Dual => ({ IPv4: `10.0.0.${host}`, IPv6: `fd00:10::${host}` });

/** The client's two pairs of source addresses. */
export const SOURCES = { friend: outside(2), stranger: outside(3) };
export const DEFAULT: Dual = { IPv4: "default", IPv6: "default" };

export async function routeBoth(netns: Netns, destination: Dual, via: Dual) {
  for (const family of FAMILIES) await netns.route(destination[family], via[family]);
}

export type Host = Awaited<ReturnType<Awaited<ReturnType<typeof startNetwork>>["addHost"]>>;

/** A client, and behind its router a dual-stack LAN for gateways and Nodes. No route leads to a gateway. */
export async function startNetwork() {
  const [client, router, lan] = await Promise.all([
    createNetns("client"),
    createNetns("router", { forwarding: true }),
    createLan(),
  ]);
  await connect(router, withPrefix(outside(1)), client, Object.values(SOURCES).flatMap(withPrefix));
  await routeBoth(client, DEFAULT, outside(1));
  await lan.join(router, withPrefix(inside(1)));

  async function addHost(role: string, host: number) {
    const [netns, address] = [await createNetns(role, { forwarding: true }), inside(host)];
    const port = await lan.join(netns, withPrefix(address));
    await routeBoth(netns, DEFAULT, inside(1));
    return { netns, address, ...port };
  }
  return { client, addHost };
}
