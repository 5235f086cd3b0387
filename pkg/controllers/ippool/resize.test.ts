import { randomUUID } from "node:crypto";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { addNetwork, addressesOf, signal } from "../../../test/contract/contract.ts";
import { startCloud } from "../../../test/support/cloud.ts";
import { interfacesOf } from "../../../test/support/cloud-interfaces.ts";
import { systemClock } from "../../runtime/clock.ts";
import { resize } from "./resize.ts";
import { Shortages } from "./shortages.ts";

const UPDATE = { method: "PUT", path: /^\/ports\/[^/]+$/, times: 1 };

let cloud;
beforeAll(async () => {
  cloud = await startCloud("simulator", { bare: true });
});
beforeEach(() => cloud.clearFaults());

/** A pool on a subnet of its own, whose object is a value that the test edits as an agent would. */
async function scene({ cidr = "10.40.0.0/24", addressCount = 1, ...scaler }: Record<string, string | number> = {}) {
  const { network_id: networkID, subnet_id: subnetID } = await addNetwork(cloud, String(cidr));
  const { addresses, create } = interfacesOf(cloud);
  const { id } = await create({ providerID: `openstack:///${randomUUID()}` }, { networkID, subnetID, addressCount });
  const defaults = { mode: "Dynamic", batchSize: 4, minFreePercent: 50, maxIPs: 20 } as const;
  const pool = { node: "a", portID: id, subnetID, scaler: { ...defaults, ...scaler }, releasing: false };
  let config;
  const configs = {
    read: async () => config,
    async writeStatus(seen, status) {
      if (seen !== config) return false;
      config = { ...config, status };
      return true;
    },
  };
  const parts = { addresses, configs, shortages: new Shortages(), clock: systemClock };
  const it = {
    pool,
    parts,
    status: () => config.status,
    conditions: () => config.status.conditions.map(({ reason }) => reason),
    recreate() {
      config = {
        metadata: { name: "a", uid: randomUUID(), generation: 1 },
        spec: { requestedIPCount: 0, releasedIPs: [] },
      };
    },
    ask(requestedIPCount: number, releasedIPs: string[] = []) {
      const metadata = { ...config.metadata, generation: config.metadata.generation + 1 };
      config = { ...config, metadata, spec: { requestedIPCount, releasedIPs } };
    },
    pass: () => resize(pool, parts, signal),
    /** Resolves to each write that the pass made: how many addresses it named, or `tags`. */
    async request(count: number, released: string[] = []) {
      it.ask(count, released);
      cloud.clearCalls();
      await it.pass();
      return cloud.writes().map(({ body }) => body.port?.fixed_ips.length ?? "tags");
    },
    port: async () => (await cloud.must("neutron", "GET", `/ports/${id}`)).port,
    held: async () => addressesOf(await it.port()).sort(),
    agrees: async () => expect(await it.held()).toEqual([config.status.hostIP, ...config.status.ips].sort()),
    edit: (port, headers?) => cloud.api("neutron", "PUT", `/ports/${id}`, { port }, headers),
    keepOnly: (ips: string[], headers?) => it.edit({ fixed_ips: ips.map((ip_address) => ({ ip_address })) }, headers),
    retag: (tags: string[]) => cloud.must("neutron", "PUT", `/ports/${id}/tags`, { tags }),
  };
  it.recreate();
  return it;
}

describe("a Dynamic pool", () => {
  test("saves the host's address first, grows in one write up to maxIPs, and then writes nothing", async () => {
    const it = await scene();
    const [hostIP] = await it.held();
    expect(await it.request(1_000_000)).toEqual(["tags", 21]);
    const subnet = { cidr: "10.40.0.0/24", gateway: "10.40.0.1" };
    expect(it.status()).toMatchObject({ hostIP, subnet, assignedIPCount: 20, observedGeneration: 2 });
    expect((await it.port()).tags).toEqual([`berth-host-ip=${hostIP}`]);
    await it.agrees();
    const before = it.status();
    await it.pass();
    expect(it.status()).toBe(before);
    expect(cloud.writes()).toHaveLength(2);
  });

  test("loses only listed addresses: none for a lower count, and never the host's", async () => {
    const it = await scene();
    await it.request(8);
    const { ips, hostIP } = it.status();
    expect(await it.request(2, [hostIP, "192.0.2.1"])).toEqual([]);
    expect(await it.request(2, [hostIP, ips[0], ips[1]])).toEqual([7]);
    expect(it.status()).toMatchObject({ hostIP, ips: ips.slice(2) });
    await it.agrees();
  });

  test("withholds an address that is handed back while listed, and does not remove it again", async () => {
    const it = await scene({ cidr: "10.40.0.0/29" });
    await it.request(4);
    const { ips } = it.status();
    expect(await it.request(4, [ips[0]])).toEqual([4, 5]);
    expect(it.status().ips).toEqual(ips.slice(1));
    expect(await it.request(4, [ips[0]])).toEqual([]);
    expect(await it.request(4)).toEqual(["tags", "tags"]);
    expect(it.status().ips).toEqual(ips);
  });

  test("does not grow while it is being released", async () => {
    const it = await scene();
    await it.request(2);
    it.pool.releasing = true;
    expect(await it.request(8)).toEqual([]);
  });

  test("halves an addition that does not fit, and asks a dry subnet for one address only", async () => {
    const it = await scene({ cidr: "10.40.0.0/29" });
    expect(await it.request(16)).toEqual(["tags", 17, 9, 5]);
    expect(it.conditions()).toEqual(["SubnetExhausted", "SubnetExhausted"]);
    await it.agrees();
    expect(await it.request(8)).toEqual([9, 7, 6]);
    expect(await it.request(8)).toEqual([6]);
    expect(await it.request(4)).toEqual([]);
    expect(it.conditions()).toEqual(["Assigned", "SubnetExhausted"]);
  });

  test("reports a refusal, and still shows an address that it could not remove", async () => {
    const it = await scene();
    await it.request(2);
    const { ips } = it.status();
    cloud.fault(UPDATE, { status: 403, body: { NeutronError: { type: "PolicyNotAuthorized", message: "no" } } });
    await it.request(1, [ips[0]]);
    expect(it.status().ips).toEqual(ips);
    expect(it.status().conditions[0]).toMatchObject({
      reason: "Forbidden",
      message: expect.stringContaining("Static"),
    });
  });
});

test("a Static pool takes its lowest address for the host, and is never resized", async () => {
  const it = await scene({ mode: "Static", maxIPs: 2 });
  await it.keepOnly(["10.40.0.10", "10.40.0.9", "10.40.0.100"]);
  expect(await it.request(50, ["10.40.0.10"])).toEqual(["tags"]);
  expect(it.status()).toMatchObject({ hostIP: "10.40.0.9", ips: ["10.40.0.10", "10.40.0.100"] });
  await it.keepOnly(["10.40.0.10", "10.40.0.9"]);
  expect(await it.request(50)).toEqual([]);
  expect(it.conditions()[0]).toBe("AddressesMissing");
});

describe("in a race", () => {
  test("a lost reply adds nothing twice", async () => {
    const it = await scene();
    await it.request(0);
    cloud.fault(UPDATE, "lose-reply");
    await it.request(4);
    expect(it.status().ips).toHaveLength(4);
    await it.agrees();
  });

  test("the tag of a fence that was cut short is taken off", async () => {
    const it = await scene();
    await it.request(2);
    const { tags } = await it.port();
    await it.retag([...tags, "berth-fence=4"]);
    expect(await it.request(2)).toEqual(["tags"]);
    expect((await it.port()).tags).toEqual(tags);
  });

  test("an address that another adds to the port meanwhile is kept", async () => {
    const it = await scene();
    await it.request(2);
    const fixed_ips = [...(await it.port()).fixed_ips, { subnet_id: it.pool.subnetID }];
    cloud.fault(UPDATE, { before: () => it.edit({ fixed_ips }) });
    await it.request(1, [it.status().ips[0]]);
    expect(cloud.writes().map(({ status }) => status)).toEqual([412, 200]);
    expect(it.status().ips).toHaveLength(2);
    await it.agrees();
  });

  test("a newer request does not hold back the addresses of the one before", async () => {
    const it = await scene();
    cloud.fault(UPDATE, { after: () => it.ask(8) });
    await it.request(4);
    expect(it.status()).toMatchObject({ assignedIPCount: 4, observedGeneration: 2 });
  });

  test("nothing is removed on the word of a spec that has changed since it was read", async () => {
    const it = await scene();
    await it.request(2);
    cloud.fault({ method: "GET", path: UPDATE.path, times: 1 }, { before: () => it.ask(2) });
    expect(await it.request(1, [it.status().ips[0]])).toEqual([]);
  });

  test("a removal that arrives late cannot take an address that a recreated object offers", async () => {
    const it = await scene();
    await it.request(2);
    const { hostIP, ips } = it.status();
    const planned = { "if-match": `revision_number=${(await it.port()).revision_number}` };
    it.recreate();
    await it.pass();
    expect(it.status()).toMatchObject({ hostIP, ips });
    expect((await it.keepOnly([hostIP, ips[0]], planned)).status).toBe(412);
  });
});

describe("after a change by hand", () => {
  test("an address that was removed is reported and replaced", async () => {
    const it = await scene();
    await it.request(2);
    const { hostIP, ips } = it.status();
    await it.keepOnly([hostIP, ips[1]]);
    expect(await it.pass()).toMatchObject({ lost: [ips[0]] });
    expect(it.status().ips).toHaveLength(2);
    await it.agrees();
  });

  test("no pod's address becomes the host's, whether the tag or the address went", async () => {
    const it = await scene();
    await it.request(8);
    const { hostIP, ips } = it.status();
    await it.retag([`berth-host-ip=${ips[0]}`]);
    await it.pass();
    expect((await it.port()).tags).toEqual([`berth-host-ip=${hostIP}`]);
    await it.keepOnly(ips);
    await it.pass();
    expect(it.status().ips).toEqual(ips);
    await it.agrees();
  });

  test("no pod's address becomes the host's while another cannot be added", async () => {
    const it = await scene();
    await it.request(4);
    const { ips } = it.status();
    await it.keepOnly(ips);
    it.pool.releasing = true;
    await it.pass();
    await it.pass();
    expect(it.status().ips).toEqual(ips);
    expect(ips).not.toContain(it.status().hostIP);
  });

  test("a port that has lost its mark is left alone, and its addresses stay in use", async () => {
    const it = await scene();
    await it.request(2);
    const { ips } = it.status();
    await it.edit({ description: "" });
    expect(await it.request(8, [ips[0]])).toEqual([]);
    expect(it.status().ips).toEqual(ips);
    expect(it.conditions()[0]).toBe("PortNotOwned");
  });

  test("a deleted port offers no address", async () => {
    const it = await scene();
    await it.request(2);
    await cloud.must("neutron", "DELETE", `/ports/${it.pool.portID}`);
    await it.pass();
    expect(it.status()).not.toHaveProperty("ips");
    expect(it.conditions()[0]).toBe("PortNotFound");
  });
});
