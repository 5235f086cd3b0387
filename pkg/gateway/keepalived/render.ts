import { canonicalAddress, familyOf, hostCIDR } from "../../net/address.ts";

// All of this has been checked already. It is checked again here, where text becomes the file of a daemon run by root.

interface Member {
  readonly interface: string;
  readonly routerID: number;
  readonly priority: number;
}

/** A member of the VRRPv2 group of ch-k8s-lbaas's agents. */
export interface InheritedGroup extends Member {
  readonly password: string;
}

/** A member of berth's own VRRPv3 group. */
export interface OwnGroup extends Member {
  readonly intervalMs: number;
  readonly advertisedAddress: string;
}

/**
 * Old agents discard an advertisement whose interval, password or addresses differ from their own, so each is written
 * as they write it: the password bare, for keepalived to cut as it cuts theirs. Empty when there is no address.
 */
export function renderVRRPv2(group: InheritedGroup, addresses: Iterable<string>): string {
  const listed = addressLines(group, addresses, true);
  if (listed.length === 0) return "";
  if (!/^\P{Cc}+$/u.test(group.password)) throw new Error("the VRRP password is not text on one line");
  return instance("LBaaS_VIPs", group, [
    "advert_int 1",
    ...block("authentication", ["auth_type PASS", `auth_pass ${group.password}`]),
    ...block("virtual_ipaddress", listed),
  ]);
}

/**
 * Only one address, which never changes, is advertised: members whose advertised lists differ both become master.
 * Empty when there is no address, so that a gateway with nothing to serve stands in no election.
 */
export function renderVRRPv3(group: OwnGroup, addresses: Iterable<string>): string {
  const served = [...addresses].filter((address) => address !== group.advertisedAddress);
  if (served.length === 0) return "";
  return instance("berth", group, [
    "version 3",
    `advert_int ${whole(group.intervalMs / 10, 1, 4095, "an interval in hundredths of a second") / 100}`,
    // A takeover breaks open connections, and a gateway that has just come back may have an old table.
    "nopreempt",
    // When a partition heals, this tells the winner that it had a rival, so that it claims the neighbours back.
    "higher_prio_send_advert true",
    ...block("virtual_ipaddress", [`${addressLines(group, [group.advertisedAddress], true).join()} scope link`]),
    ...block("virtual_ipaddress_excluded", addressLines(group, served, false)),
  ]);
}

/** The Services' addresses in a text that `renderVRRPv3` made. */
export function servedAddresses(text: string): Set<string> {
  const [, served = ""] = text.split("virtual_ipaddress_excluded");
  return new Set(served.match(/(?<![\da-f.:])[\da-f.:]+(?=\/\d+ dev )/g));
}

function instance(name: string, member: Member, settings: readonly string[]): string {
  const lines = block(`vrrp_instance ${name}`, [
    "state BACKUP",
    `interface ${device(member)}`,
    `virtual_router_id ${whole(member.routerID, 1, 255, "a router id")}`,
    `priority ${whole(member.priority, 0, 255, "a priority")}`,
    ...settings,
  ]);
  return `${lines.join("\n")}\n`;
}

function block(head: string, lines: readonly string[]): string[] {
  return [`${head} {`, ...lines.map((line) => `    ${line}`), "}"];
}

function addressLines(member: Member, addresses: Iterable<string>, advertised: boolean): string[] {
  return [...new Set(addresses)].toSorted().map((address) => {
    if (canonicalAddress(address) !== address) throw new Error(`${JSON.stringify(address)} is not an IP address`);
    if (advertised && familyOf(address) !== "IPv4") throw new Error(`${address} is not an IPv4 address`);
    return `${hostCIDR(address)} dev ${device(member)}`;
  });
}

function device({ interface: name }: Member): string {
  if (!/^[\w.@:-]{1,15}$/.test(name)) throw new Error(`${JSON.stringify(name)} is not a network interface's name`);
  return name;
}

function whole(value: number, min: number, max: number, what: string): number {
  if (!Number.isInteger(value) || value < min || value > max) throw new Error(`${value} is not ${what}`);
  return value;
}
