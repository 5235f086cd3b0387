import { z } from "zod";
import { canonicalAddress } from "../../net/address.ts";
import { frontendName, type Protocol } from "../../wire/table.ts";

/** A frontend's name, and its number of connections. */
export type Counted = readonly [frontend: string, connections: number];

const PROTOCOLS: Readonly<Record<string, Protocol>> = { 6: "TCP", 17: "UDP", 132: "SCTP" };

/** Reads the numeric text of a set of counters, less those at zero. JSON would cost nft and the gateway far more. */
export function readCounters(listing: string): Counted[] {
  const counted: Counted[] = [];
  const elements = listing.matchAll(/\s([\da-f.:]+) \. (\d+) \. (\d+) counter packets ([1-9]\d*)/g);
  for (const [, spelt = "", number = "", port, packets] of elements) {
    const [address, protocol] = [canonicalAddress(spelt), PROTOCOLS[number]];
    if (address && protocol) counted.push([frontendName({ address, protocol, port: Number(port) }), Number(packets)]);
  }
  return counted;
}

/** nft joins its arguments into a command, so a chain whose names are more than words is passed over. */
const word = z.string().regex(/^[A-Za-z_][\w.-]*$/);
const dropping = z.object({
  chain: z.object({
    family: z.enum(["ip", "ip6", "inet"]),
    table: word,
    name: word,
    hook: z.literal("forward"),
    policy: z.literal("drop"),
  }),
});

/** The family, table and name of each such chain in the output of `nft --json list chains`. */
export function droppingForwardChains(listing: string): string[][] {
  const { nftables } = z.object({ nftables: z.array(z.unknown()) }).parse(JSON.parse(listing));
  return nftables.flatMap((entry) => {
    const chain = dropping.safeParse(entry).data?.chain;
    return chain ? [[chain.family, chain.table, chain.name]] : [];
  });
}
