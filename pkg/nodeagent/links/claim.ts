import { z } from "zod";
import type { SetInterface } from "../../apis/node-interface-set.ts";
import { addressesOf } from "./match.ts";
import { addressOf, type Link, SETTINGS, type Setting, type Settings, type Step } from "./network.ts";

/** What the agent has done to one link, and so may undo. A link that is plugged in again has a new index. */
export const claimSchema = z.object({
  index: z.int(),
  mac: z.string(),
  /** The value that the host had, and those of berth's that may be in force: two, in the middle of a change. */
  settings: z.partialRecord(z.enum(SETTINGS), z.object({ found: z.int(), set: z.array(z.int()) })),
  /** Only those that the agent added. */
  addresses: z.array(z.string()),
});

export type Claim = z.infer<typeof claimSchema>;

export interface LinkPlan {
  readonly steps: readonly Step[];
  /** Covers every state on the way, so it is saved before the first step. */
  readonly during: Claim;
  /** Holds once every step has worked. Undefined if nothing is wanted of the link. */
  readonly after: Claim | undefined;
}

interface Change {
  readonly setting: Setting;
  readonly value: number;
}

const WITH_ADDRESSES: Settings = {
  // Answer and ask only with this link's own addresses, though another NIC is in the same subnet.
  "ipv4/arp_ignore": 1,
  "ipv4/arp_announce": 2,
  // Loose. The kernel takes the higher of this and the host-wide value.
  "ipv4/rp_filter": 2,
  // Otherwise deleting berth's address would take the host's later ones in that subnet with it.
  "ipv4/promote_secondaries": 1,
};

const WITH_PODS: Settings = {
  ...WITH_ADDRESSES,
  "ipv4/forwarding": 1,
  // By default the kernel lets a neighbour wait up to 0.8 s for an answer in a pod's name.
  "ipv4/proxy_delay": 0,
};

function wantedSettings(entry: SetInterface, foundUp: boolean): Settings {
  return {
    // With addresses or without, a link must not draw the traffic of another NIC in its subnet.
    ...(entry.addressing === "Static" ? WITH_ADDRESSES : { "ipv4/arp_ignore": 1 }),
    ...(entry.podIPs && WITH_PODS),
    // An advertisement would add a default route to the main table. On a link that was up, that is the host's choice.
    ...(!foundUp && { "ipv6/accept_ra": 0 }),
    mtu: entry.mtu,
    up: 1,
  };
}

/** Brings a link to what its entry wants or, without an entry, takes back what the claim records. */
export function planLink(
  { link, current }: { readonly link: Link; readonly current: Settings },
  entry: SetInterface | undefined,
  claim: Claim | undefined,
): LinkPlan {
  const addresses = planAddresses(link, entry ? addressesOf(entry) : [], claim?.addresses ?? []);
  const wanted = entry ? wantedSettings(entry, (claim?.settings.up?.found ?? current.up) === 1) : {};
  const settings = planSettings(current, wanted, claim?.settings ?? {});
  const restores = settings.restores.filter(({ setting }) => !(setting === "up" && addresses.hostHasSome));

  const identity = { index: link.index, mac: link.mac ?? "" };
  const set = (change: Change): Step => ({ kind: "set", link: link.name, ...change });
  const address = (action: "add" | "delete", cidr: string): Step => ({
    kind: "address",
    action,
    link: link.name,
    cidr,
  });
  return {
    steps: [
      ...settings.sets.map(set),
      ...addresses.surplus.map((cidr) => address("delete", cidr)),
      ...addresses.lacking.map((cidr) => address("add", cidr)),
      ...restores.map(set),
    ],
    during: { ...identity, settings: settings.during, addresses: [...addresses.own, ...addresses.surplus] },
    after: entry && { ...identity, settings: settings.after, addresses: addresses.own },
  };
}

/**
 * The one change to a primary NIC. A NodePort's client arrives by it, while the route back from the pod leads out of the
 * pool's NIC, so a strict filter would drop the request.
 */
export function planUplink(
  { link, current }: { readonly link: Link; readonly current: Settings },
  hasPool: boolean,
  claim: Claim | undefined,
): LinkPlan {
  // The claim of a secondary NIC always has `up`. It dates from before this link became the primary one.
  const recorded = claim?.settings.up ? {} : (claim?.settings ?? {});
  const { sets, restores, during, after } = planSettings(current, hasPool ? { "ipv4/rp_filter": 2 } : {}, recorded);
  const identity = { index: link.index, mac: link.mac ?? "", addresses: [] };
  return {
    steps: [...sets, ...restores].map((change) => ({ kind: "set", link: link.name, ...change })),
    during: { ...identity, settings: during },
    after: hasPool ? { ...identity, settings: after } : undefined,
  };
}

/** A setting that is no longer wanted is restored only while it still has berth's value. */
function planSettings(current: Settings, wanted: Settings, recorded: Claim["settings"]) {
  const sets: Change[] = [];
  const restores: Change[] = [];
  const during = { ...recorded };
  const after: Claim["settings"] = {};
  for (const setting of SETTINGS) {
    const [now, value] = [current[setting], wanted[setting]];
    if (now === undefined) continue;
    const found = recorded[setting]?.found ?? now;
    const isOurs = recorded[setting]?.set.includes(now) ?? false;
    if (value !== undefined) {
      after[setting] = { found, set: [value] };
      during[setting] = { found, set: isOurs && now !== value ? [value, now] : [value] };
      if (now !== value) sets.push({ setting, value });
    } else if (isOurs && now !== found) {
      restores.unshift({ setting, value: found });
    }
  }
  return { sets, restores, during, after };
}

/** An address that the host has, under any prefix length, stays the host's. So does one of berth's that DHCP took over. */
function planAddresses(link: Link, wanted: readonly string[], claimed: readonly string[]) {
  const ours = link.addresses.filter(({ cidr, leased }) => !leased && claimed.includes(cidr)).map(({ cidr }) => cidr);
  const hosts = link.addresses.filter(({ cidr }) => !ours.includes(cidr)).map(({ cidr }) => addressOf(cidr));
  const own = wanted.filter((cidr) => !hosts.includes(addressOf(cidr)));
  return {
    own,
    lacking: own.filter((cidr) => !ours.includes(cidr)),
    surplus: ours.filter((cidr) => !own.includes(cidr)),
    hostHasSome: hosts.length > 0,
  };
}
