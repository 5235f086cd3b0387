import { expect, it } from "vitest";
import { testEnvironment } from "../../../test/support/environment.ts";
import { serviceView } from "../../../test/support/views.ts";
import { INTERNAL, KEEP_FLOATING_IP } from "../../cloudprovider/annotations.ts";
import { staticProvider } from "../../providers/static/provider.ts";
import { PlanExecutor } from "../../runtime/executor.ts";
import { GatewayLoadBalancer } from "../gateway.ts";
import { lbaasAnnotations } from "../lbaas.ts";
import { PLACEMENT, writeRecord } from "../record.ts";

const { signal } = new AbortController();
const IP = "198.18.0.1";
const port = { id: "p1", address: "10.0.0.1", ownership: "owned" };
const floatingIP = { id: "f1", address: IP, networkID: "public", portID: "p1", ownership: "owned" };
const inherited = {
  ports: [{ ...port, ownership: "inherited" }],
  floating: [{ ...floatingIP, ownership: "inherited" }],
};

/** A cloud that counts its reads, and that has nothing to write with. */
function cloudOf({ ports = [port], floating = [floatingIP], pairs = ports.map(({ address }) => address) } = {}) {
  const write = () => expect.unreachable("a preview wrote");
  const cloud = {
    reads: 0,
    families: ["IPv4", "IPv6"],
    realm: async () => "r",
    listPorts: async () => read(ports),
    allowedAddresses: async () => read(pairs),
    markPort: write,
    allowAddresses: write,
    floatingIPs: { list: async () => read(floating) },
  };
  function read(answer) {
    cloud.reads++;
    return answer;
  }
  return cloud;
}

const emptyCloud = () => cloudOf({ ports: [], floating: [] });
const staticPorts = (...staticAddresses) => staticProvider({ gateway: { staticAddresses } }).create().l3Ports;
const STATIC = { floatingIPs: false, additionalAddressPairs: [] };

function served(key, ports = [80], { id = "p1", ip = IP, had = ports, floating = true, ...fields } = {}) {
  const placement = { id, family: "IPv4", floating, terms: {}, listeners: had.map((number) => `TCP/${number}`) };
  const record = writeRecord({ service: key, cluster: "c1", realm: floating ? "r" : "static", ports: [placement] });
  return serviceView(key, ports, {
    ingress: [{ ip }],
    ...fields,
    annotations: { [PLACEMENT]: record, ...fields.annotations },
  });
}

const fromLbaas = (key, ports, fields = {}) =>
  serviceView(key, ports, { annotations: lbaasAnnotations("p1"), ingress: [{ ip: IP }], ...fields });

/** The forecasts as lines, by the Service's name. Those of no Service are under "". */
async function preview(services, l3Ports = cloudOf(), { work = {}, ...settings } = {}) {
  const env = testEnvironment();
  const config = {
    backendLayer: "ClusterIP",
    sharing: "namespace",
    floatingIPs: true,
    floatingNetworkID: "public",
    agents: [{ url: "http://gateway.invalid", portID: "gw" }],
    additionalAddressPairs: [],
    releaseTimeoutMs: 30_000,
    ...settings,
  };
  const options = { config, clusterID: "c1", forLbaas: false, l3Ports, executor: new PlanExecutor(env) };
  const backend = new GatewayLoadBalancer(options, env);
  const host = { services: () => services };
  await backend.observe(host, signal);
  for (const going of work.release ?? []) await backend.handOver(going);
  const all = { ensure: services.filter((one) => !one.leaving), release: services.filter((one) => one.leaving) };
  const forecasts = await backend.preview(host, { ...all, ...work }, signal);
  return Object.fromEntries(
    forecasts.map(({ subject, changes, warnings }) => [
      subject?.name ?? "",
      [...changes.map(({ action, kind, name, detail }) => `${action} ${kind} ${name}: ${detail}`), ...warnings],
    ]),
  );
}

const starting = (...starts) => starts.map((start) => expect.stringMatching(`^${start}`));

it("has nothing to say of a Service that is served", async () => {
  expect(await preview([served("a/web")])).toEqual({ web: [] });
});

it("tells which new Services share which new address, and lists what is made for it once", async () => {
  const services = [serviceView("a/web"), serviceView("a/tls", [443]), serviceView("b/other", [22])];
  const { web, tls, other } = await preview(services, emptyCloud());
  expect(web).toEqual([
    "create port : with <new address 1>",
    "create floating IP : <new floating IP 1> from the network public",
    "create address pair <new address 1>: on the gateway port gw",
    `change annotation ${PLACEMENT}: goes on <new floating IP 1> with TCP/80, shared with a/tls`,
    "change status loadBalancer: from no address to <new floating IP 1>",
  ]);
  expect(tls).toEqual(starting("change annotation.*<new floating IP 1>.*a/web", "change status"));
  expect(other.at(-1)).toContain("<new floating IP 2>");
});

it("gives a dual-stack Service an address of each family", async () => {
  const { web } = await preview([serviceView("a/web", [80], { families: ["IPv4", "IPv6"] })], emptyCloud());
  expect(web).toContain("change status loadBalancer: from no address to <new floating IP 1>, <new address 2>");
});

it("adopts what ch-k8s-lbaas made, and warns that source ranges begin to count", async () => {
  const services = [fromLbaas("a/web", [80]), fromLbaas("b/ssh", [22], { sourceRanges: ["192.0.2.0/24"] })];
  const { web, ssh } = await preview(services, cloudOf(inherited));
  expect(web).toEqual(starting("adopt port p1", `adopt floating IP ${IP}`, `change annotation.*stays on ${IP}.*b/ssh`));
  expect(ssh).toEqual(starting("change annotation", "SHUTS CLIENTS OUT.*192.0.2.0/24"));
});

it("warns that a predecessor's Service which it cannot find would no longer be forwarded", async () => {
  const cloud = cloudOf({ ports: [{ ...port, ownership: "foreign" }] });
  const { web } = await preview([fromLbaas("a/web", [80])], cloud, { work: { ensure: [] } });
  expect(web).toEqual(starting(`LOSES ITS ADDRESS ${IP}.*no gateway would forward it`));
});

it("says that it is the edited Service which loses a contested address", async () => {
  const { web, edited } = await preview([served("a/edited", [80, 443], { had: [443] }), served("a/web")]);
  expect(web).toEqual([]);
  expect(edited.slice(-2)).toEqual(
    starting(`change status.*from ${IP} to <new floating IP 1>`, `LOSES ITS ADDRESS ${IP}`),
  );
});

it("follows a change of address to the deletion of the old one", async () => {
  const { web } = await preview([served("a/web", [80], { annotations: { [INTERNAL]: "true" } })]);
  expect(web.filter((line) => /^(delete|LOSES)/.test(line))).toEqual(
    starting("delete address pair 10.0.0.1", "delete port p1", `delete floating IP ${IP}`, `LOSES ITS ADDRESS ${IP}`),
  );
});

it("keeps the address when the port has vanished, and not when the floating IP has", async () => {
  const loose = cloudOf({ ports: [], floating: [{ ...floatingIP, portID: undefined }] });
  expect((await preview([served("a/web")], loose)).web).toEqual(
    starting("create port", `change floating IP ${IP}: is attached`, "create address pair", "change annotation.*stays"),
  );
  expect((await preview([served("a/web")], cloudOf({ floating: [] }))).web.at(-1)).toContain(`LOSES ITS ADDRESS ${IP}`);
});

it("deletes an address with its last Service, but not a floating IP that is to be kept", async () => {
  const leaving = (annotations = {}) => served("a/web", [80], { leaving: true, annotations });
  expect(await preview([leaving(), served("a/tls", [443])])).toEqual({ web: [], tls: [] });
  expect((await preview([leaving()])).web).toEqual(
    starting("delete address pair", "delete port", "delete floating IP"),
  );
  expect((await preview([leaving({ [KEEP_FLOATING_IP]: "true" })])).web).toEqual(
    starting("delete address pair", "change floating IP.*outlive", "delete port.*detached and stays"),
  );
});

it("sweeps what is owned and unused, and nothing of a predecessor's", async () => {
  expect(await preview([])).toEqual({ "": starting("delete address pair", "delete port p1", "delete floating IP") });
  expect(await preview([], cloudOf(inherited))).toEqual({});
});

it.each([
  ["a mistake", { annotations: { [INTERNAL]: "yes" } }, "Refused .InvalidAnnotation"],
  ["an address that a machine has", { requestedAddress: IP }, "Refused .AddressUnavailable"],
  ["an address that the project lacks", { requestedAddress: "198.18.0.9" }, "Unknown: the project has no floating IP"],
])("warns of %s", async (_, fields, warning) => {
  const cloud = cloudOf({ ports: [], floating: [{ ...floatingIP, ownership: "borrowed" }] });
  expect((await preview([serviceView("a/web", [80], fields)], cloud)).web.at(-1)).toMatch(new RegExp(`^${warning}`));
});

it("takes a moving Service's floating IP, and leaves one that moves away to the other back end", async () => {
  const handovers = new Map([["a/web", { address: IP, portID: "vip" }]]);
  const coming = serviceView("a/web", [80], { ingress: [{ ip: IP }], backend: "gateway", movingFrom: "octavia" });
  const cloud = cloudOf({ ports: [], floating: [{ ...floatingIP, portID: "vip", ownership: "foreign" }] });
  expect((await preview([coming], cloud, { work: { handovers } })).web).toEqual(
    starting("create port", "create address pair", `change floating IP ${IP}: moves`, "change annotation.*stays"),
  );
  const going = served("a/web");
  const work = { ensure: [], release: [{ ...going, leaving: true, movingFrom: "gateway" }], handovers };
  expect((await preview([going], cloudOf(), { work })).web).toEqual(starting("delete address pair", "delete port"));
});

it("gives no answer if a gateway's port cannot be read", async () => {
  const cloud = { ...cloudOf(), allowedAddresses: () => Promise.reject(new Error("Neutron is down")) };
  await expect(preview([served("a/web")], cloud)).rejects.toThrow("Neutron is down");
});

it("names static addresses, and who gets none or loses one that is no longer listed", async () => {
  const dropped = served("a/dropped", [80], { id: "192.0.2.9", ip: "192.0.2.9", floating: false });
  const services = [dropped, serviceView("a/first"), serviceView("a/second")];
  const told = await preview(services, staticPorts("192.0.2.1-192.0.2.2"), STATIC);
  expect(told.dropped.at(-1)).toMatch(/^LOSES ITS ADDRESS 192.0.2.9: its status would show 192.0.2.1 /);
  expect(told.first.at(-1)).toBe("change status loadBalancer: from no address to 192.0.2.2");
  expect(told.second).toEqual(starting("Refused .AddressesExhausted"));
});

it("reads the cloud three times for 1,000 new Services", async () => {
  const services = Array.from({ length: 1000 }, (_, n) => serviceView(`a/s${n}`));
  const cloud = emptyCloud();
  expect((await preview(services, cloud)).s999.at(-1)).toContain("<new floating IP 1000>");
  expect(cloud.reads).toBe(3);
});
