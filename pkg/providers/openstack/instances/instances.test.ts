import { setMaxListeners } from "node:events";
import pLimit from "p-limit";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { defer } from "../../../../test/support/cleanup.ts";
import { startCloud } from "../../../../test/support/cloud.ts";
import { testEnvironment } from "../../../../test/support/environment.ts";
import { jumpingClock } from "../../../../test/support/scripted-openstack.ts";
import { OpenStack } from "../../../openstack/openstack.ts";
import { systemClock } from "../../../runtime/clock.ts";
import { OpenStackInstances } from "./instances.ts";

const { signal } = new AbortController();
setMaxListeners(0, signal);
const fresh = { maxAgeMs: 0 };
const networking = {
  publicNetworkNames: [],
  internalNetworkNames: [],
  ipv6SupportDisabled: false,
  addressSortOrder: [],
};

function instancesOf(cloud, { regionalProviderID = false, clock = systemClock } = {}) {
  const client = new OpenStack(cloud.credentials, { timeoutMs: 60_000, userAgent: "test" }, testEnvironment());
  defer(() => client.close());
  return new OpenStackInstances(client, { auth: cloud.credentials, networking, regionalProviderID }, clock);
}

const reads = (cloud) => cloud.calls.filter(({ service }) => service !== "keystone");

describe("one Node", () => {
  let cloud;
  let server;
  let node;
  beforeAll(async () => {
    cloud = await startCloud("simulator", { settleMs: 0 });
    server = await cloud.createServer("node.1", { zone: "az2", flavor: "m1.large", floatingIP: true });
    node = { name: "any", providerID: server.providerID };
    for (const name of ["node.10", "NODE.1", "node-1", "twin", "twin"]) await cloud.createServer(name);
  });
  beforeEach(() => {
    cloud.clearFaults();
    cloud.clearCalls();
  });

  test("is described by providerID or by exact name, in two calls and one for a new flavor", async () => {
    const instances = instancesOf(cloud);
    const addresses = [
      { type: "InternalIP", address: server.address },
      { type: "InternalIP", address: server.address6 },
      { type: "ExternalIP", address: server.floatingAddress },
    ];
    const labels = { instanceType: "m1.large", zone: "az2", region: "RegionOne" };
    const found = { kind: "found", instance: { providerID: server.providerID, shutDown: false, addresses, ...labels } };
    expect(await instances.describe(node, fresh, signal)).toEqual(found);
    expect(reads(cloud)).toHaveLength(3);
    expect(await instances.describe({ name: "node.1" }, fresh, signal)).toEqual(found);
    expect(reads(cloud)).toHaveLength(5);
  });

  test("has the status that the latest probe or listing saw, at no further call", async () => {
    const instances = instancesOf(cloud);
    const stopping = await cloud.createServer("stopping");
    const asked = { name: "stopping", providerID: stopping.providerID };
    expect(instances.knownStatus(asked, 60_000)).toBeUndefined();
    await instances.probe(asked, signal);
    expect(instances.knownStatus(asked, 60_000)).toBe("ACTIVE");
    await cloud.stopServer(stopping.id);
    await instances.inventory(0, signal);
    cloud.clearCalls();
    expect([60_000, 0].map((maxAgeMs) => instances.knownStatus(asked, maxAgeMs))).toEqual(["SHUTOFF", undefined]);
    expect(reads(cloud)).toEqual([]);
  });

  test("gets a regional providerID when that is asked for", async () => {
    const { instance } = await instancesOf(cloud, { regionalProviderID: true }).probe({ name: "node.1" }, signal);
    expect(instance.providerID).toBe(`openstack://RegionOne/${server.id}`);
  });

  test.each([
    [{ name: "node.1" }, "found"],
    [{ name: "Node.1" }, "missing"],
    [{ name: "node(" }, "missing"],
    [{ name: "twin" }, "unclear"],
    [{ name: "node.1", providerID: "openstack:///00000000-0000-4000-8000-000000000000" }, "missing"],
    [{ name: "node.1", providerID: "aws:///i-1" }, "foreign"],
  ])("%j is %s, whichever way it is asked", async (asked, kind) => {
    const instances = instancesOf(cloud);
    expect((await instances.describe(asked, fresh, signal)).kind).toBe(kind);
    expect((await instances.probe(asked, signal)).kind).toBe(kind);
    expect((await instances.inventory(0, signal)).find(asked).kind).toBe(kind);
  });

  test.each([
    ["is named `Small HD 4GB`", { status: 200, body: { flavor: { id: "any", name: "Small HD 4GB" } } }],
    ["is deleted", { status: 404, body: { itemNotFound: { message: "No such flavor." } } }],
    ["is forbidden", { status: 403, body: { forbidden: { message: "Policy forbids it." } } }],
  ])("has its flavor's ID as its type when the flavor %s", async (_, fault) => {
    const { id } = (await cloud.list("nova", "flavors")).find(({ name }) => name === "m1.large");
    cloud.fault({ path: /^\/flavors/ }, fault);
    expect((await instancesOf(cloud).describe(node, fresh, signal)).instance.instanceType).toBe(id);
  });

  test.each([/^\/flavors/, /^\/ports/])("is not described in part while %s fails", async (path) => {
    cloud.fault({ path }, { status: 500 });
    await expect(instancesOf(cloud).describe(node, fresh, signal)).rejects.toMatchObject({ status: 500 });
  });

  test.each([
    [{ status: 404, body: "<h1>Not Found</h1>" }, "ApiError"],
    [{ status: 401 }, "ApiError"],
    [{ status: 429, headers: { "retry-after": "60" } }, "RetryLaterError"],
  ])("is not missing when Nova's address answers %j", async (fault, name) => {
    const instances = instancesOf(cloud);
    cloud.fault({ service: "nova" }, fault);
    for (const asked of [node, { name: "node.1" }]) {
      await expect(instances.describe(asked, fresh, signal)).rejects.toMatchObject({ name });
      await expect(instances.probe(asked, signal)).rejects.toMatchObject({ name });
    }
    await expect(instances.inventory(0, signal)).rejects.toMatchObject({ name });
  });

  test("shows the addresses of its trunk's subports, alone or in a crowd", async () => {
    const subport = await cloud.create("neutron", "port", { network_id: cloud.ids.network });
    const ports = await cloud.list("neutron", "ports", `device_id=${server.id}`);
    const parent = { ...ports[0], trunk_details: { sub_ports: [{ port_id: subport.id }] } };
    cloud.fault({ path: /^\/ports/, times: 1 }, { status: 200, body: { ports: [parent] } });
    const instances = instancesOf(cloud, { clock: jumpingClock() });
    const alone = await instances.describe(node, fresh, signal);
    expect(alone.instance.addresses).toContainEqual({ type: "InternalIP", address: subport.fixed_ips[0].ip_address });
    for (let i = 0; i < 2; i++) await instances.describe(node, fresh, signal);
    cloud.fault({ path: /^\/ports/, times: 1 }, { status: 200, body: { ports: [parent, subport] } });
    const crowd = await Promise.all([1, 2, 3, 4].map(() => instances.describe(node, fresh, signal)));
    expect(crowd).toEqual([alone, alone, alone, alone]);
  });

  test("exists while it is stopped or shelved, and is shut down only when stopped", async () => {
    const instances = instancesOf(cloud);
    const { id, providerID } = await cloud.createServer("resting");
    const look = () => instances.describe({ name: "resting", providerID }, fresh, signal);
    await cloud.stopServer(id);
    expect((await look()).instance).toMatchObject({ shutDown: true, zone: "az1" });
    await cloud.shelveServer(id);
    expect((await look()).instance).toMatchObject({ shutDown: false, zone: undefined });
    await cloud.deleteServer(id);
    expect(await look()).toEqual({ kind: "missing" });
  });
});

describe("a thousand Nodes", () => {
  let cloud;
  const names = Array.from({ length: 1000 }, (_, index) => `node-${index}`);
  const describeAll = (instances, maxAgeMs) =>
    pLimit(32).map(names, (name) => instances.describe({ name }, { maxAgeMs }, signal));
  beforeAll(async () => {
    cloud = await startCloud("simulator", { settleMs: 0 });
    const [{ id: flavorRef }] = await cloud.list("nova", "flavors");
    const fields = { flavorRef, imageRef: cloud.ids.image, networks: [{ uuid: cloud.ids.network }] };
    await pLimit(8).map(names, (name) => cloud.create("nova", "server", { name, ...fields }));
  }, 120_000);
  beforeEach(() => cloud.clearCalls());

  test("that each want a fresh answer cost at most 0.2 calls apiece", { timeout: 120_000 }, async () => {
    cloud.latencyMs = 50;
    const lookups = await describeAll(instancesOf(cloud), 0).finally(() => (cloud.latencyMs = 0));
    expect(new Set(lookups.map(({ instance }) => instance.addresses[0].address)).size).toBe(1000);
    expect(cloud.calls.length).toBeLessThanOrEqual(200);
  });

  test("are refreshed from two pages of servers and two of ports", async () => {
    const instances = instancesOf(cloud);
    await describeAll(instances, 600_000);
    const lists = reads(cloud).filter(({ query }) => !/(^|&)(name|device_id)=/.test(query));
    const pages = (path: string) => lists.filter((call) => call.path === path).length;
    expect([pages("/servers/detail"), pages("/ports")]).toEqual([2, 2]);
    // The first three are looked up alone, and one call names the flavor.
    expect(reads(cloud)).toHaveLength(4 + 3 * 2 + 1);
  });

  test("share one listing while it is young, which does not hide a server made since", async () => {
    const instances = instancesOf(cloud);
    await describeAll(instances, 600_000);
    cloud.clearCalls();
    await describeAll(instances, 600_000);
    await instances.inventory(600_000, signal);
    expect(cloud.calls).toEqual([]);
    await cloud.createServer("late");
    const late = await Promise.all(
      names.slice(0, 10).map(() => instances.describe({ name: "late" }, { maxAgeMs: 600_000 }, signal)),
    );
    expect(late.map(({ kind }) => kind)).toEqual(Array(10).fill("found"));
  });
});
