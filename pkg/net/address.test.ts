import { expect, it } from "vitest";
import { fc } from "../../test/support/seeded.ts";
import { canonicalAddress, canonicalCIDR, familyOf } from "./address.ts";

it.each([
  ["192.0.2.1", "192.0.2.1", "IPv4"],
  ["2001:0DB8:0:0:0:0:0:1", "2001:db8::1", "IPv6"],
  ["2001:db8:0:1:1:1:1:1", "2001:db8:0:1:1:1:1:1", "IPv6"],
  ["2001:db8:0:0:1:0:0:1", "2001:db8::1:0:0:1", "IPv6"],
  ["::ffff:192.0.2.1", "::ffff:c000:201", "IPv6"],
  ["::192.0.2.1", "::c000:201", "IPv6"],
])("spells the address %s as %s, which is %s", (text, canonical, family) => {
  expect([canonicalAddress(text), familyOf(canonical)]).toEqual([canonical, family]);
});

it.each(["", "10.1", "010.0.0.1", "0x7f.0.0.1", "256.0.0.1", " 10.0.0.1", "10.0.0.1\n", "fe80::1%eth0", "[::1]"])(
  "takes %j for no address",
  (text) => expect(canonicalAddress(text)).toBeUndefined(),
);

it.each([
  ["192.0.2.77/24", "192.0.2.0/24"],
  ["192.0.2.77/32", "192.0.2.77/32"],
  ["192.0.2.77/0", "0.0.0.0/0"],
  ["2001:DB8::ff/121", "2001:db8::80/121"],
  ["2001:db8:0:1:1:1:1:1/128", "2001:db8:0:1:1:1:1:1/128"],
  ["::1/0", "::/0"],
])("spells the CIDR %s as %s", (text, canonical) => expect(canonicalCIDR(text)).toBe(canonical));

it.each(["10.0.0.0", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/08", "10.0.0.0/8\n", "10.0.0.0/8/8", "::/129", "10/8"])(
  "takes %j for no CIDR",
  (text) => expect(canonicalCIDR(text)).toBeUndefined(),
);

it("spells any IPv6 address alone as it does in a CIDR", () => {
  fc.assert(
    fc.property(fc.ipV6(), (address) => `${canonicalAddress(address)}/128` === canonicalCIDR(`${address}/128`)),
  );
});

it("leaves a canonical CIDR as it is", () => {
  const cidrs = fc.oneof(fc.tuple(fc.ipV4(), fc.nat(32)), fc.tuple(fc.ipV6(), fc.nat(128)));
  fc.assert(
    fc.property(cidrs, (parts) => {
      const canonical = canonicalCIDR(parts.join("/"));
      return canonical !== undefined && canonicalCIDR(canonical) === canonical;
    }),
  );
});
