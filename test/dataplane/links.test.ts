import { beforeAll, describe, expect, test } from "vitest";
import type { LinkStatus, SetInterface } from "../../pkg/apis/node-interface-set.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { installInterfaceAPI, SETS } from "../support/interface-api.ts";
import { connect, createNetns, type Netns } from "../support/netns.ts";
import { ask, startBackend } from "../support/netns-traffic.ts";
import { createNodeHost, createSegment, type NodeHost } from "../support/node-agent.ts";
import type { Program } from "../support/process.ts";
import { setEntry } from "../support/set-entry.ts";

const NODE = "worker";
const SET = `${SETS}/${NODE}`;
/** Well below the resync, so that only a noticed change passes. */
const PROMPTLY = { timeout: 20_000 };
const PRIMARY_MAC = "fa:16:3e:00:00:aa";

const dualStack = (n: number) =>
  setEntry(n, { addresses: [`10.20.0.1${n}/24`, `fd20::1${n}/64`], gateway6: "fd20::1" });
const [first, second] = [dualStack(1), dualStack(2)];
const beside = setEntry(3, { addresses: ["10.0.0.13/24"], gateway: "10.0.0.1" });
const adopted = setEntry(4, { origin: "Adopted", addresses: ["10.20.0.14/24", "10.20.0.44/24"] });

type Nic = Awaited<ReturnType<NodeHost["plug"]>>;
let cluster: Cluster;
let host: NodeHost;
let agent: Program;
/** The primary NIC's network and the storage network. Each has a router, with an address beyond the subnet. */
let front: Netns;
let storage: Netns;
let nics: Record<"primary" | "first" | "second" | "beside", Nic>;
let untouched: string[];

const startAgent = async () => void (agent = await host.startAgent("--cluster-cidr=10.244.0.0/16"));
const spec = (interfaces: SetInterface[]) => ({ clusterID: "one", providerID: "openstack:///worker", interfaces });
const createSet = (...entries: SetInterface[]) =>
  cluster.api("POST", SETS, {
    apiVersion: "berth-ccm.dev/v1alpha1",
    kind: "NodeInterfaceSet",
    metadata: { name: NODE },
    spec: spec(entries),
  });
const want = (...entries: SetInterface[]) => cluster.api("PATCH", SET, { spec: spec(entries) });
const links = async (): Promise<LinkStatus[]> => (await cluster.api("GET", SET)).status?.links ?? [];
const phases = async () => (await links()).map(({ phase, reason }) => (phase === "Failed" ? reason : phase));
const configured = (count: number) => expect.poll(phases, PROMPTLY).toEqual(Array(count).fill("Configured"));

const ip = (command: string) => host.netns.ip(...command.split(" "));
const sysctls = (link: string) => host.netns.run("sh", "-c", `grep -r . /proc/sys/net/ipv[46]/conf/${link} -s || true`);
async function stateOf({ name }: Nic) {
  const [{ mtu, flags, addr_info }] = JSON.parse(await ip(`-json address show dev ${name}`));
  const addresses = addr_info.filter(({ scope }) => scope === "global").map(({ local }) => local);
  return { mtu, up: flags.includes("UP"), addresses, sysctls: await sysctls(name) };
}
const routing = async () =>
  (await Promise.all(["-4", "-6"].flatMap((f) => [ip(`${f} rule`), ip(`${f} route show table all proto 152`)]))).join(
    "",
  );
const hostsOwn = async () => [
  JSON.stringify(await stateOf(nics.primary)),
  await ip("route show table main"),
  await ip("-6 route show default"),
  await sysctls("all"),
];

async function metric(pattern: RegExp) {
  const lines = (await host.get("/metrics")).body.split("\n").filter((line) => pattern.test(line));
  return lines.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}
const passes = () => metric(/^workqueue_work_duration_seconds_count/);

/** Makes the change, and waits for the next pass to end. */
async function passAfter(change: () => Promise<unknown>) {
  const before = await passes();
  await change();
  await expect.poll(passes).toBeGreaterThan(before);
}

/** Drops what a port sends from an address that is not its own, as Neutron's port security does. */
const secure = (segment: Netns, { port }: Nic, v4: string, v6 = "::") =>
  segment.nft(`table netdev ${port} { chain in { type filter hook ingress device ${port} priority 0;
    ip saddr != ${v4} drop; arp saddr ip != ${v4} drop; ip6 saddr != { ${v6}, fe80::/10 } drop; }; }`);

const answer = async (client: Netns, address: string, from?: string) => (await ask(client, address, 80, { from }))[0];

beforeAll(async () => {
  cluster = await startCluster();
  await installInterfaceAPI(cluster);
  await cluster.api("POST", "/api/v1/nodes", { metadata: { name: NODE } });
  [host, front, storage] = await Promise.all([
    createNodeHost(cluster, NODE),
    createSegment("10.0.0.1/24", "192.0.2.1/32", "10.20.0.99/32"),
    createSegment("10.20.0.1/24", "fd20::1/64", "198.51.100.1/32", "2001:db8::1/128"),
  ]);
  const primary = await host.plug(PRIMARY_MAC, front);
  nics = { primary } as typeof nics;
  await ip(`link set ${primary.name} up`);
  await ip(`address add 10.0.0.5/24 dev ${primary.name} metric 100`);
  await ip("route add default via 10.0.0.1 metric 100");
  // Strict, as several distributions have it.
  await host.netns.run("sh", "-c", "echo 1 > /proc/sys/net/ipv4/conf/all/rp_filter");
  untouched = await hostsOwn();
  await Promise.all([startAgent(), startBackend(front, [80]), startBackend(storage, [80])]);
});

// Each test goes on from the state that the one before has left.
describe("berth-node", () => {
  test("is ready while its Node has no set", async () => {
    await expect.poll(async () => (await host.get("/readyz")).status).toBe(200);
  });

  test("refuses to run twice on one host", async () => {
    await expect(host.startAgent()).rejects.toThrow("is another berth-node running?");
  });

  test("reports links as missing, and configures them as soon as they are plugged in", async () => {
    await createSet(first, second, beside);
    await expect.poll(phases).toEqual(["Missing", "Missing", "Missing"]);
    nics.second = await host.plug(second.mac, storage);
    nics.first = await host.plug(first.mac, storage);
    nics.beside = await host.plug(beside.mac, front);
    await configured(3);

    expect((await links())[0]).toEqual({
      slot: first.slot,
      portID: "port-1",
      name: nics.first.name,
      phase: "Configured",
    });
    expect(await stateOf(nics.first)).toMatchObject({ mtu: 1400, up: true, addresses: ["10.20.0.11", "fd20::11"] });
    expect((await cluster.api("GET", SET)).metadata.managedFields).toContainEqual(
      expect.objectContaining({ manager: "berth-node", subresource: "status" }),
    );
    expect(await hostsOwn()).toEqual(untouched);
  });

  test("answers ARP for an address only on its own NIC, of two in one subnet", async () => {
    await startBackend(host.netns, [80]);
    for (const [{ mac }, address] of [
      [first, "10.20.0.11"],
      [second, "10.20.0.12"],
    ] as const) {
      expect(await answer(storage, address)).toBe(`${address} 80`);
      expect(await storage.ip("neighbour", "show", address)).toContain(mac);
    }
  });

  test.each([0, 2, 1])("is reached beside the primary NIC when the host's rp_filter is %i", async (mode) => {
    await host.netns.run("sh", "-c", `echo ${mode} > /proc/sys/net/ipv4/conf/all/rp_filter`);
    await front.ip("neighbour", "flush", "all");
    for (const address of ["10.0.0.5", "10.0.0.13"]) expect(await answer(front, address)).toBe(`${address} 80`);
    expect(await front.ip("neighbour", "show", "10.0.0.5")).toContain(PRIMARY_MAC);
  });

  test("sends each address's traffic by its own NIC, through ports that drop any other", async () => {
    await secure(front, nics.primary, "10.0.0.5");
    await secure(front, nics.beside, "10.0.0.13");
    await secure(storage, nics.first, "10.20.0.11", "fd20::11");
    await secure(storage, nics.second, "10.20.0.12", "fd20::12");
    const flows = [
      ...[1, 2].flatMap((n) => [
        [`10.20.0.1${n}`, "10.20.0.1"],
        [`10.20.0.1${n}`, "198.51.100.1"],
        [`fd20::1${n}`, "fd20::1"],
        [`fd20::1${n}`, "2001:db8::1"],
      ]),
      ["10.0.0.13", "10.0.0.1"],
      ["10.0.0.13", "192.0.2.1"],
      ["10.0.0.5", "192.0.2.1"],
    ];
    const answers = await Promise.all(flows.map(([from, to]) => answer(host.netns, to, from)));
    expect(answers).toEqual(flows.map(([, to]) => `${to} 80`));
    expect(await answer(front, "10.0.0.13", "192.0.2.1")).toBe("10.0.0.13 80");
  });

  test("leads unbound traffic to a secondary subnet, but leaves the primary NIC its own", async () => {
    expect(await answer(host.netns, "10.20.0.1")).toBe("10.20.0.1 80");
    expect(await answer(host.netns, "fd20::1")).toBe("fd20::1 80");
    expect(await ip("route get 10.0.0.1")).toContain(`dev ${nics.primary.name} src 10.0.0.5`);
  });

  test("still answers by the primary NIC when a host of the secondary subnet calls that NIC's address", async () => {
    expect(await answer(front, "10.0.0.5", "10.20.0.99")).toBe("10.0.0.5 80");
  });

  test("lets a local pod reach a secondary address", async () => {
    const pod = await createNetns("pod");
    const link = await connect(host.netns, ["10.244.0.1/24"], pod, ["10.244.0.2/24"]);
    await pod.route("default", "10.244.0.1");
    expect(await answer(pod, "10.20.0.11")).toBe("10.20.0.11 80");
    await ip(`link delete ${link}`);
  });

  test("repairs what is changed by hand", async () => {
    const snapshot = async () => [await stateOf(nics.first), (await routing()).split("\n").sort()];
    const before = await snapshot();
    const { name } = nics.first;
    for (const damage of [
      `link set ${name} down mtu 1300`,
      `address flush dev ${name} scope global`,
      "rule delete priority 30001",
      "route flush table all proto 152",
    ]) {
      await ip(damage);
      await expect.poll(snapshot, PROMPTLY).toEqual(before);
    }
  });

  test("changes nothing and writes nothing after a restart", async () => {
    await configured(3);
    expect(await agent.stop()).toMatchObject({ code: 0 });
    await startAgent();
    await expect.poll(passes).toBeGreaterThan(0);
    expect(await metric(/^berth_node_links\{phase="Configured"/)).toBe(3);
    expect(await metric(/^rest_client_requests_total.*GET/)).toBeGreaterThan(0);
    expect(await metric(/^berth_node_changes_total|^rest_client_requests_total.*PATCH/)).toBe(0);
  });

  test("keeps its links while the set is deleted, made again empty, and filled", async () => {
    await passAfter(() => cluster.api("DELETE", SET));
    await passAfter(() => createSet());
    await want(first, second, beside);
    await configured(3);
    expect(await metric(/^berth_node_changes_total/)).toBe(0);
  });

  test("refuses the primary NIC and its address, and names an MTU that a link cannot take", async () => {
    const clash = setEntry(6, { addresses: ["10.0.0.5/24"] });
    const spare = await host.plug(clash.mac, storage);
    await want(first, second, { ...beside, mtu: 70_000 }, setEntry(5, { mac: PRIMARY_MAC }), clash);
    await expect.poll(phases).toEqual(["Configured", "Configured", "ChangeFailed", "PrimaryInterface", "AddressInUse"]);
    expect((await links())[2].message).toContain(`set mtu of ${nics.beside.name} to 70000`);
    expect(await answer(host.netns, "192.0.2.1", "10.0.0.13")).toBe("192.0.2.1 80");
    expect(await stateOf(spare)).toMatchObject({ up: false, addresses: [] });
    expect(await hostsOwn()).toEqual(untouched);
  });

  test("gives an adopted NIC back as the host had it, though the agent has restarted since", async () => {
    const nic = await host.plug(adopted.mac, storage);
    await ip(`link set ${nic.name} up mtu 1450`);
    await ip(`address add 10.20.0.14/24 dev ${nic.name}`);
    await ip(`route add default via 10.20.0.1 dev ${nic.name} metric 200`);
    const snapshot = async () => [await stateOf(nic), await ip("route show table main")];
    const before = await snapshot();
    await want(first, second, beside, adopted);
    await configured(4);
    expect(await stateOf(nic)).toMatchObject({ mtu: 1400, addresses: ["10.20.0.14", "10.20.0.44"] });

    await agent.stop();
    await want(first, second, beside, { ...adopted, state: "Releasing" });
    await startAgent();
    await expect.poll(phases).toEqual(["Configured", "Configured", "Configured", "Released"]);
    expect(await snapshot()).toEqual(before);
    expect(await routing()).not.toMatch(/10\.20\.0\.[14]4/);
    await nic.unplug();
  });

  test("leaves nothing behind when entries vanish without a release, or a link is unplugged", async () => {
    const pristine = await stateOf(await host.plug("fa:16:3e:00:00:bb", storage));
    await nics.second.unplug();
    await want(second);
    await expect.poll(phases).toEqual(["Missing"]);

    const anonymous = (state: object) => JSON.stringify(state).replaceAll(/nic\d+/g, "nic");
    for (const nic of [nics.first, nics.beside]) expect(anonymous(await stateOf(nic))).toBe(anonymous(pristine));
    expect(await routing()).not.toMatch(/1521\d{4}|proto 152/);
    expect(await hostsOwn()).toEqual(untouched);
  });
});
