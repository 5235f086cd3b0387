import { expect, it } from "vitest";
import { serviceView } from "../../test/support/views.ts";
import { Listing } from "./addresses/listing.ts";
import { PortMapper } from "./mapper.ts";
import { PLACEMENT, writeRecord } from "./record.ts";
import { restore } from "./restore.ts";

const PUBLIC = "198.18.0.1";
const port = { id: "p1", address: "10.0.0.1", ownership: "owned" };
const floatingIP = { id: "f1", address: PUBLIC, portID: "p1", ownership: "owned" };
const loose = { ...floatingIP, portID: undefined };

function served(key, ports, { had = ports, ip = PUBLIC, recordOf = key, cluster = "c1" } = {}) {
  const record = writeRecord({
    service: recordOf,
    cluster,
    realm: "r",
    ports: [{ id: "p1", family: "IPv4", floating: true, terms: {}, listeners: had.map((number) => `TCP/${number}`) }],
  });
  return serviceView(key, ports, { annotations: { [PLACEMENT]: record }, ingress: ip ? [{ ip }] : [] });
}

function restored(services, ports = [port], floatingIPs = [floatingIP]) {
  const mapper = new PortMapper();
  const addresses = restore(
    services,
    new Listing(0, ports, floatingIPs),
    { clusterID: "c1", sharing: "namespace", floatingIPs: true },
    mapper,
  );
  const listeners = (key) => mapper.addressesOf(key).flatMap((handle) => mapper.share(key, handle).listeners);
  return { addresses, listeners, mapper };
}

it("gives a contested listener to the Service that was not edited, whichever is listed first", () => {
  const services = [served("a/edited", [80, 443], { had: [443] }), served("a/web", [80])];
  for (const order of [services, services.toReversed()]) {
    const { listeners } = restored(order);
    expect([listeners("a/web"), listeners("a/edited")]).toEqual([["TCP/80"], ["TCP/443"]]);
  }
});

it("finds a Service that lost its annotations by its status", () => {
  expect(restored([serviceView("a/web", [80], { ingress: [{ ip: PUBLIC }] })]).listeners("a/web")).toEqual(["TCP/80"]);
});

it("finds a Service that lost its status, as in a restored backup, by its record", () => {
  expect(restored([served("a/web", [80], { ip: "" })]).listeners("a/web")).toEqual(["TCP/80"]);
});

it("keeps Services together that a narrower sharing scope would no longer join", () => {
  const { mapper } = restored([served("a/web", [80]), served("b/tls", [443])]);
  expect(mapper.holdersOf("p1")).toEqual(["a/web", "b/tls"]);
});

it.each([
  ["copied", served("a/copy", [81], { ip: "", recordOf: "a/web" })],
  ["forged in another namespace", served("b/thief", [81], { ip: "" })],
  ["forged beside an address from elsewhere", served("b/thief", [80], { ip: "203.0.113.9" })],
])("gives nothing to a record that was %s", (_, intruder) => {
  const { mapper } = restored([intruder, served("a/web", [80])]);
  expect(mapper.services()).toEqual(["a/web"]);
});

it("keeps the floating IP of a vanished port for all who shared it", () => {
  const { addresses, mapper } = restored([served("a/web", [80]), served("a/tls", [443])], [], [loose]);
  expect(addresses).toEqual([
    { handle: expect.any(String), kind: { family: "IPv4", floating: true }, floatingIP: loose, published: PUBLIC },
  ]);
  expect(mapper.holdersOf(addresses[0].handle)).toEqual(["a/web", "a/tls"]);
  expect(new Listing(0, [], [loose]).strays(addresses)).toEqual([]);
});

it("pairs a detached floating IP with its recorded port again", () => {
  const { addresses } = restored([served("a/web", [80])], [port], [loose]);
  expect(addresses).toEqual([
    { handle: "p1", kind: { family: "IPv4", floating: true }, port, floatingIP: loose, published: PUBLIC },
  ]);
});

it("keeps the floating IP of a port that went between the two lists", () => {
  expect(restored([served("a/web", [80])], []).addresses).toMatchObject([{ floatingIP, published: PUBLIC }]);
});

it("never gives a floating IP to an address that was published without one", () => {
  expect(restored([served("a/web", [80], { ip: port.address })], [port], []).addresses).toMatchObject([
    { kind: { floating: false } },
  ]);
});

it("uses a port that lost its mark only for a Service whose status shows its address", () => {
  const unmarked = [{ ...port, ownership: "borrowed" }];
  expect(restored([served("a/web", [80])], unmarked).mapper.services()).toEqual(["a/web"]);
  expect(restored([served("a/web", [80], { ip: "" })], unmarked).mapper.services()).toEqual([]);
  expect(restored([served("a/web", [80], { ip: "203.0.113.9" })], unmarked, []).mapper.services()).toEqual([]);
});

it("makes a new address, and leaves the port alone, when an inherited port has lost its floating IP", () => {
  const { addresses, mapper } = restored([served("a/web", [80])], [{ ...port, ownership: "inherited" }], []);
  expect([addresses[0].port, addresses[0].kind.floating, mapper.services()]).toEqual([undefined, true, ["a/web"]]);
});

it("makes nothing for a Service that another cluster served", () => {
  expect(restored([served("a/web", [80], { cluster: "old" })], [], []).addresses).toEqual([]);
});

it("takes nothing from a Service whose address is someone else's", () => {
  expect(restored([serviceView("a/web", [80], { ingress: [{ ip: "203.0.113.9" }] })]).addresses).toEqual([]);
});
