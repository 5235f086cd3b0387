import { beforeAll, beforeEach, expect, test } from "vitest";
import { interfaceController } from "../../pkg/controllers/interfaces/controller.ts";
import { poolController } from "../../pkg/controllers/ippool/controller.ts";
import { addressesOf } from "../contract/contract.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { installInterfaceAPI, POOLS, SETS } from "../support/interface-api.ts";
import { emptyCluster, interfaceRig } from "../support/interface-rig.ts";

const UPDATE = { service: "neutron", method: "PUT", path: /^\/ports\/[^/]+$/ } as const;

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster();
  await installInterfaceAPI(cluster);
});
beforeEach(async () => {
  await emptyCluster(cluster);
  await cluster.api("DELETE", POOLS);
});

/** Nodes with a pool each, under both controllers. The test writes what their agents would. */
async function scene(names: string[], podIPs: object, cidr?: string) {
  const rig = await interfaceRig(cluster, cidr);
  for (const name of names) await rig.machine(name);
  await rig.apply({ network: undefined, subnet: { name: "storage-v4" }, podIPs });
  const lead = () => rig.lead("ours", [interfaceController, poolController]);
  const config = async (name: string) =>
    (await cluster.api("GET", POOLS)).items.find(({ metadata }) => metadata.name === name);
  const status = async (name: string) => (await config(name))?.status;
  const leader = await lead();
  for (const name of names) await expect.poll(() => status(name)).toHaveProperty("hostIP");
  const portOf = async (name: string) =>
    (await rig.cloud.must("neutron", "GET", `/ports/${(await status(name)).portID}`)).port;
  return {
    ...rig,
    lead,
    leader,
    config,
    status,
    portOf,
    conditions: async (name: string) => (await status(name)).conditions.map(({ reason }) => reason),
    holds: (name: string, count: number) => expect.poll(async () => (await status(name))?.ips?.length).toBe(count),
    ask: (name: string, requestedIPCount: number, releasedIPs: string[] = []) =>
      cluster.api("PATCH", `${POOLS}/${name}`, { spec: { requestedIPCount, releasedIPs } }),
    async agrees(name: string) {
      const { hostIP, ips } = await status(name);
      expect(addressesOf(await portOf(name)).sort()).toEqual([hostIP, ...ips].sort());
    },
  };
}

test("a pool follows its agent with one write each way, outlives its objects, and goes with its entry", async () => {
  const it = await scene(["a"], { maxIPs: 112 });
  expect((await it.config("a")).metadata.ownerReferences).toMatchObject([{ kind: "Node", name: "a" }]);
  await it.stands("a", "Attached");
  it.cloud.clearCalls();
  await it.ask("a", 5000);
  await it.holds("a", 112);
  await it.ask("a", 16, (await it.status("a")).ips.slice(16));
  await it.holds("a", 16);
  await it.agrees("a");
  expect(it.cloud.writes()).toHaveLength(2);
  expect(await it.leader.metric("berth_ippool_addresses", { state: "assigned" })).toBe(16);

  const { ips, hostIP } = await it.status("a");
  await cluster.api("DELETE", `${POOLS}/a`);
  await expect.poll(() => it.status("a")).toMatchObject({ ips, hostIP, observedGeneration: 1 });
  const [{ uid }, set] = [(await it.config("a")).metadata, await it.set("a")];
  await cluster.api("DELETE", `${SETS}/a`);
  await expect.poll(async () => ((await it.set("a")) ?? set).metadata.uid).not.toBe(set.metadata.uid);
  await it.leader.quiet();
  expect((await it.config("a")).metadata.uid).toBe(uid);

  await it.withdraw();
  await expect.poll(() => it.entries("a")).toMatchObject([{ state: "Releasing" }]);
  await it.report("a", { phase: "Released" });
  await expect.poll(() => it.config("a")).toBeUndefined();
  expect(await it.ports()).toEqual([]);
});

test("a new leader and a resync only list, and the resync finds an address that was removed by hand", async () => {
  const it = await scene(["a", "b"], {});
  await it.ask("a", 4);
  await it.holds("a", 4);
  await it.leader.stop();
  const before = await it.config("a");
  it.cloud.clearCalls();
  const leader = await it.lead();
  await expect.poll(() => leader.added("IPPools")).toBeGreaterThan(0);
  await leader.resync();
  expect(it.cloud.calls.filter(({ path }) => path.startsWith("/ports/"))).toEqual([]);
  expect(await it.config("a")).toEqual(before);

  const { id, fixed_ips } = await it.portOf("a");
  const kept = fixed_ips.filter(({ ip_address }) => ip_address !== before.status.ips[0]);
  await it.cloud.must("neutron", "PUT", `/ports/${id}`, { port: { fixed_ips: kept } });
  await leader.resync();
  await expect.poll(() => it.warnings("a")).toContain("PodAddressesLost");
  await it.holds("a", 4);
  await it.agrees("a");
});

test("exhaustion is told to every pool of the subnet, a released address goes to one that waits, and room ends it", async () => {
  const it = await scene(["a", "b"], { batchSize: 2 }, "10.20.0.0/28");
  await it.ask("a", 11);
  await it.holds("a", 11);
  await it.ask("b", 1);
  await expect.poll(() => it.conditions("b")).toEqual(["SubnetExhausted", "SubnetExhausted"]);
  await expect.poll(() => it.conditions("a")).toEqual(["Assigned", "SubnetExhausted"]);
  await expect.poll(() => it.warnings("b")).toContain("SubnetExhausted");

  await it.ask("a", 7, (await it.status("a")).ips.slice(7));
  await it.holds("b", 1);
  await it.leader.stop();
  const leader = await it.lead();
  await expect.poll(() => it.cloud.calls.some(({ path }) => path.startsWith("/subnets/"))).toBe(true);
  await leader.resync();
  expect(await leader.metric("berth_ippool_subnet_exhausted")).toBe(1);

  await it.ask("a", 6, (await it.status("a")).ips.slice(6));
  await it.holds("a", 6);
  await leader.resync();
  for (const name of ["a", "b"]) await expect.poll(() => it.conditions(name)).toEqual(["Assigned", "AddressesFree"]);
});

test("a resize holds the port's lock, and a port that is deleted by hand gives way to a new one", async () => {
  const it = await scene(["a"], {});
  const { portID } = await it.status("a");
  let locks;
  it.cloud.fault({ ...UPDATE, times: 1 }, { before: () => (locks = it.leader.executor.report().locks) });
  await it.ask("a", 4);
  await it.holds("a", 4);
  expect(locks).toMatchObject([{ key: `port/${portID}`, holder: "pod addresses of a: resize" }]);

  await it.cloud.must("neutron", "DELETE", `/ports/${portID}`);
  await it.leader.resync();
  await expect.poll(async () => (await it.status("a"))?.portID ?? portID).not.toBe(portID);
  await it.ask("a", 4);
  await it.holds("a", 4);
  await it.agrees("a");
});

test("a Static pool is whole from the start", async () => {
  const it = await scene(["a"], { mode: "Static", maxIPs: 10 });
  await it.holds("a", 10);
  await it.agrees("a");
  expect(it.cloud.writes().filter(({ method, path }) => method === "PUT" && UPDATE.path.test(path))).toEqual([]);
});
