import { expect, test } from "vitest";
import { hostLink } from "../../../test/support/host-link.ts";
import { setEntry } from "../../../test/support/set-entry.ts";
import type { SetInterface } from "../../apis/node-interface-set.ts";
import { readUplinks } from "./ip-output.ts";
import { matchLinks } from "./match.ts";
import type { Link } from "./network.ts";

function outcomes(entries: SetInterface[], links: Link[]) {
  const matches = matchLinks(entries, { links, uplinks: ["uplink"], routes: [], rules: [] });
  return [...matches.values()].map((match) => (match.kind === "refused" ? match.reason : match.kind));
}
const { mac } = setEntry(1);
const stacked = (name: string, changes: Partial<Link> = {}) => hostLink(9, { name, mac, stacked: true, ...changes });

test.each<[string, Partial<SetInterface>, Link[], string]>([
  ["a MAC in capitals", { mac: mac.toUpperCase() }, [hostLink(1)], "found"],
  ["a NIC whose VLAN has its MAC", {}, [stacked("vlan", { parent: "nic1" }), hostLink(1)], "found"],
  ["two NICs with one MAC", {}, [hostLink(1), hostLink(2, { mac })], "AmbiguousMAC"],
  [
    "the NIC under the default route's VLAN",
    {},
    [stacked("uplink", { parent: "nic1" }), hostLink(1)],
    "PrimaryInterface",
  ],
  [
    "a member of the bond under the default route's VLAN",
    { addressing: "None" },
    [hostLink(1, { master: "bond" }), stacked("bond"), stacked("uplink", { parent: "bond" })],
    "PrimaryInterface",
  ],
  ["addresses for a member of a bridge", {}, [hostLink(1, { master: "br0" })], "HasMaster"],
  ["a member of a bridge without addresses", { addressing: "None" }, [hostLink(1, { master: "br0" })], "found"],
  ["an address without a length", { addresses: ["10.20.0.11"] }, [hostLink(1)], "InvalidAddress"],
  ["a subnet that holds everything", { addresses: ["10.20.0.11/0"] }, [hostLink(1)], "InvalidAddress"],
  ["a gateway that is no address", { gateway: "table main" }, [hostLink(1)], "InvalidAddress"],
  ["a gateway of the wrong family", { gateway6: "10.20.0.1" }, [hostLink(1)], "InvalidAddress"],
  ["the release of an invalid entry", { state: "Releasing", gateway: "?" }, [hostLink(1)], "found"],
])("%s", (_name, changes, links, expected) => {
  expect(outcomes([setEntry(1, changes)], links)).toEqual([expected]);
});

test("gives a link or an address that two entries want to the earlier", () => {
  const entries = [setEntry(1), setEntry(2, { addresses: setEntry(1).addresses }), setEntry(3, { mac })];
  expect(outcomes(entries, [hostLink(1), hostLink(2)])).toEqual(["found", "AddressInUse", "AmbiguousMAC"]);
});

test("takes for the uplinks every next hop of the default route with the lowest metric", () => {
  const routes = [
    { dst: "default", dev: "spare", metric: 200 },
    { dst: "default", metric: 100, nexthops: [{ dev: "left" }, { dev: "right" }] },
  ];
  expect(readUplinks(routes)).toEqual(["left", "right"]);
});
