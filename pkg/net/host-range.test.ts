import { expect, it } from "vitest";
import { addressesIn, parseHostRange, rangeHolds } from "./host-range.ts";

it.each([
  ["192.0.2.7", ["192.0.2.7"]],
  ["192.0.2.255 - 192.0.3.0", ["192.0.2.255", "192.0.3.0"]],
  ["192.0.2.0/30", ["192.0.2.1", "192.0.2.2"]],
  ["192.0.2.0/31", ["192.0.2.0", "192.0.2.1"]],
  ["FD00:0::/126", ["fd00::1", "fd00::2", "fd00::3"]],
])("reads %s", (text, addresses) => {
  expect([...addressesIn(parseHostRange(text))]).toEqual(addresses);
});

it.each(["", "192.0.2.9-192.0.2.1", "192.0.2.1-fd00::1", "192.0.2.1-", "1.1.1.1-1.1.1.2-1.1.1.3", "192.0.2.0/33"])(
  "refuses %j",
  (text) => expect(parseHostRange(text)).toBeUndefined(),
);

it("holds only addresses of its own family", () => {
  const range = parseHostRange("::/64");
  expect(["::9", "0.0.0.9", "0:0:0:1::"].map((address) => rangeHolds(range, address))).toEqual([true, false, false]);
});
