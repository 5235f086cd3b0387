import { describe, expect, test, vi } from "vitest";
import { clientOf, signal } from "../contract/contract.ts";
import { startCloud } from "./cloud.ts";

async function start(options?) {
  const cloud = await startCloud("simulator", options);
  const { neutron, nova } = clientOf(cloud);
  const createPort = (until = signal) => neutron.ports.create({ network_id: cloud.ids.network }, until);
  return { cloud, neutron, nova, createPort };
}

const portCreate = { method: "POST", path: /^\/ports$/ };

describe("the proxy", () => {
  test("faults only the calls between `skip` and `times`, and records them all", async () => {
    const { cloud, createPort } = await start();
    cloud.fault({ ...portCreate, skip: 1, times: 1 }, { status: 409 });
    for (let count = 0; count < 3; count++) await createPort().catch(() => {});
    expect(cloud.writes().map(({ status }) => status)).toEqual([201, 409, 201]);
    expect(await cloud.ports()).toHaveLength(2);
  });

  test.each([
    ["reset", 0],
    ["lose-reply", 1],
  ])("fails a create by %s, leaving %i ports", async (fault, ports) => {
    const { cloud, createPort } = await start();
    cloud.fault(portCreate, fault);
    await expect(createPort()).rejects.toMatchObject({ name: "UnreachableError" });
    expect(await cloud.ports()).toHaveLength(ports);
  });

  test("holds a hung call back until its caller gives up", async () => {
    const { cloud, createPort } = await start();
    cloud.fault(portCreate, "hang");
    const caller = new AbortController();
    const outcome = createPort(caller.signal).catch(() => "gave up");
    await expect.poll(() => cloud.writes()).toMatchObject([{ status: 0 }]);
    caller.abort();
    expect(await outcome).toBe("gave up");
    expect(await cloud.ports()).toEqual([]);
  });

  test("runs hooks on either side of the cloud's work", async () => {
    const { cloud, createPort } = await start();
    const count = vi.fn(async () => (await cloud.ports()).length);
    cloud.fault(portCreate, { before: count, after: count });
    await createPort();
    expect(count.mock.settledResults.map(({ value }) => value)).toEqual([0, 1]);
  });
});

describe("the simulator", () => {
  test("refuses a token that has run out by its clock", async () => {
    const { cloud, createPort } = await start();
    await createPort();
    cloud.world.skip(3_600_000);
    await createPort();
    expect(cloud.writes().map(({ status }) => status)).toEqual([201, 401, 201]);
  });

  test("caps pages when told to", async () => {
    const { cloud, nova, neutron } = await start({ pageLimit: 2 });
    for (const name of ["a", "b", "c"]) await cloud.createServer(name);
    expect(await nova.listServers(signal)).toHaveLength(3);
    expect(await neutron.ports.list({ device_owner: "compute:az1" }, signal)).toHaveLength(3);
    expect(cloud.calls.map(({ service }) => service)).toEqual(["keystone", "nova", "nova", "neutron", "neutron"]);
  });
});
