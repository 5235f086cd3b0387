import { expect, test } from "vitest";
import { nodeAddresses } from "./addresses.ts";

const port = (id, addresses, fields = {}) => ({
  id,
  status: "ACTIVE",
  created_at: "2020-01-01T00:00:00Z",
  fixed_ips: addresses.map((ip_address) => ({ ip_address })),
  ...fields,
});
const fixed = (addr) => ({ addr, "OS-EXT-IPS:type": "fixed" });
const floating = (addr) => ({ addr, "OS-EXT-IPS:type": "floating" });

function addresses({ ports = [], trunked = [], server = {}, config = {}, known = [] }) {
  return nodeAddresses(
    { ports, trunked, server: { accessIPv4: "", accessIPv6: "", metadata: {}, addresses: {}, ...server } },
    { publicNetworkNames: [], internalNetworkNames: [], ipv6SupportDisabled: false, addressSortOrder: [], ...config },
    known.map((address) => ({ type: "InternalIP", address })),
  ).map(({ type, address }) => `${type.replace("ternalIP", "")} ${address}`);
}

const twoNetworks = {
  ports: [port("a", ["10.0.0.5", "fd00::5"]), port("b", ["10.1.0.5"])],
  server: { addresses: { storage: [fixed("10.1.0.5")], nodes: [fixed("10.0.0.5"), fixed("FD00:0::5")] } },
};

test.each([
  [
    "ports come first, then access addresses, the host name and floating IPs",
    {
      ports: [port("a", ["10.0.0.5"])],
      server: {
        accessIPv4: "192.0.2.1",
        accessIPv6: "2001:db8::1",
        metadata: { hostname: "node" },
        addresses: { nodes: [fixed("10.0.0.5"), floating("192.0.2.2"), floating("192.0.2.1")] },
      },
    },
    ["In 10.0.0.5", "Ex 192.0.2.1", "Ex 2001:db8::1", "Hostname node", "Ex 192.0.2.2"],
  ],
  ["two spellings are one address", twoNetworks, ["In 10.0.0.5", "In fd00::5", "In 10.1.0.5"]],
  ["a port that is down gives none", { ports: [port("a", ["10.0.0.5"], { status: "DOWN" })] }, []],
  ["IPv6 can be left out", { ...twoNetworks, config: { ipv6SupportDisabled: true } }, ["In 10.0.0.5", "In 10.1.0.5"]],
  [
    "a public network's are external only",
    { ...twoNetworks, config: { publicNetworkNames: ["storage"] } },
    ["In 10.0.0.5", "In fd00::5", "Ex 10.1.0.5"],
  ],
  [
    "naming internal networks drops the others",
    { ...twoNetworks, config: { internalNetworkNames: ["storage"] } },
    ["In 10.1.0.5"],
  ],
  [
    "networks go in byte order, trunks among them",
    {
      server: { addresses: { b: [fixed("10.0.0.3")], Z: [fixed("10.0.0.1")] } },
      trunked: [{ network: "a", address: "10.0.0.2" }],
    },
    ["In 10.0.0.1", "In 10.0.0.2", "In 10.0.0.3"],
  ],
  [
    "the oldest port leads, however they are listed",
    {
      ports: [
        port("a", ["10.0.0.1"], { created_at: "2021-01-01T00:00:00Z" }),
        port("c", ["10.0.0.2"]),
        port("b", ["10.0.0.3"]),
      ],
    },
    ["In 10.0.0.3", "In 10.0.0.2", "In 10.0.0.1"],
  ],
  [
    "what the Node shows keeps its order, ahead of a new address and without a lost one",
    {
      ports: [port("a", ["10.0.0.10", "10.0.0.5"]), port("b", ["10.1.0.5"])],
      known: ["10.1.0.5", "10.9.0.1", "10.0.0.5"],
    },
    ["In 10.1.0.5", "In 10.0.0.5", "In 10.0.0.10"],
  ],
  [
    "address-sort-order goes by CIDR and then by number, and overrides what the Node shows",
    {
      ports: [port("a", ["10.9.0.1", "10.0.0.10", "10.0.0.9", "10.8.0.1", "fd00::5"])],
      server: { metadata: { hostname: "node" } },
      config: { addressSortOrder: ["fd00::/64", "10.0.0.0/24"] },
      known: ["10.9.0.1"],
    },
    ["In fd00::5", "In 10.0.0.9", "In 10.0.0.10", "In 10.9.0.1", "In 10.8.0.1", "Hostname node"],
  ],
])("%s", (_, sources, expected) => {
  expect(addresses(sources)).toEqual(expected);
});
