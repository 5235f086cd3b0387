import { expect, test } from "vitest";
import { hostLink } from "../../../test/support/host-link.ts";
import { setEntry } from "../../../test/support/set-entry.ts";
import { planLink } from "./claim.ts";
import { describeStep } from "./ip.ts";
import type { Link, Settings } from "./network.ts";

const entry = setEntry(1);
const bare = { link: hostLink(1), current: { mtu: 1500, up: 0, "ipv6/accept_ra": 1, "ipv4/rp_filter": 1 } };
const claim = planLink(bare, entry, undefined).after;
const address = (cidr: string, leased = false) => ({ cidr, leased });

/** The link as the plan for `entry` leaves it, with these changes. */
const served = (link: Partial<Link> = {}, current: Settings = {}) => ({
  link: hostLink(1, { addresses: [address("10.20.0.11/24")], ...link }),
  current: { mtu: 1400, up: 1, "ipv6/accept_ra": 0, "ipv4/rp_filter": 2, ...current },
});
const steps = (...args: Parameters<typeof planLink>) => planLink(...args).steps.map(describeStep);

test("turns advertisements off before it brings a link up, and undoes all in reverse", () => {
  expect(steps(bare, entry, undefined)).toEqual([
    "set ipv4/rp_filter of nic1 to 2",
    "set ipv6/accept_ra of nic1 to 0",
    "set mtu of nic1 to 1400",
    "set up of nic1 to 1",
    "address add 10.20.0.11/24 dev nic1 noprefixroute",
  ]);
  expect(steps(served(), entry, claim)).toEqual([]);
  expect(steps(served(), undefined, claim)).toEqual([
    "address delete 10.20.0.11/24 dev nic1",
    "set up of nic1 to 0",
    "set mtu of nic1 to 1500",
    "set ipv6/accept_ra of nic1 to 1",
    "set ipv4/rp_filter of nic1 to 1",
  ]);
});

test("leaves advertisements alone on a link that the host has brought up", () => {
  expect(steps(served({}, { "ipv6/accept_ra": 1 }), entry, undefined)).toEqual([]);
});

test("does not restore a value that someone else has set since", () => {
  expect(steps(served({}, { mtu: 9000 }), undefined, claim).join()).not.toContain("mtu");
});

test("restores the host's value, not the one that it repaired", () => {
  const repaired = planLink(served({}, { mtu: 1300 }), entry, claim).after;
  expect(steps(served(), undefined, repaired)).toContain("set mtu of nic1 to 1500");
});

test.each([1400, 1450])("restores the MTU after a crash in the middle of a change left it at %i", (mtu) => {
  const { during } = planLink(served(), { ...entry, mtu: 1450 }, claim);
  expect(steps(served({}, { mtu }), undefined, during)).toContain("set mtu of nic1 to 1500");
});

test("leaves an address that DHCP has taken over, and its link up", () => {
  const undone = steps(served({ addresses: [address("10.20.0.11/24", true)] }), undefined, claim);
  expect(undone.join()).not.toMatch(/address|set up/);
  expect(undone).toContain("set mtu of nic1 to 1500");
});

test("takes the host's address under another prefix length or spelling for the wanted one", () => {
  const link = served({ addresses: [address("fd20::b/128", true)] });
  expect(planLink(link, { ...entry, addresses: ["FD20:0::B/64"] }, claim)).toMatchObject({
    steps: [],
    after: { addresses: [] },
  });
});

test("takes its addresses back, but keeps the link up, when addressing becomes None", () => {
  expect(steps(served(), { ...entry, addressing: "None" }, claim)).toEqual([
    "address delete 10.20.0.11/24 dev nic1",
    "set ipv4/rp_filter of nic1 to 1",
  ]);
});
