import { beforeAll, expect, test } from "vitest";
import { clientOf, contractCloud, signal } from "./contract.ts";

let cloud;
let client;

beforeAll(async () => {
  cloud = await contractCloud({ bare: true });
  client = clientOf(cloud);
});

test("a member reads Neutron's limits and their use", async () => {
  await cloud.setQuota({ floatingip: 4 });
  await cloud.create("neutron", "floatingip", { floating_network_id: cloud.ids.publicNetwork });
  expect(await client.neutron.usage(cloud.ids.project, signal)).toMatchObject({
    floatingip: { limit: 4, used: 1, reserved: 0 },
    port: { limit: -1 },
    security_group: { limit: -1 },
    security_group_rule: { limit: -1 },
  });
});

test("a member reads Octavia's limit, which is the cloud's default until the project has its own", async () => {
  const limit = () => client.octavia.limit(cloud.ids.project, signal);
  expect(await limit()).toBe(-1);
  await cloud.setOctaviaQuota({ listener: 7 });
  expect(await limit()).toBe(-1);
  await cloud.setOctaviaQuota({ loadbalancer: 3 });
  expect(await limit()).toBe(3);
});

test("a member reads Octavia's providers", async () => {
  expect(await client.octavia.providers(signal)).toContain("amphora");
});

test("Nova takes the microversion for tags, and refuses one that it lacks with 406", async () => {
  expect(await client.nova.showsTags(signal)).toBe(true);
  const headers = { "openstack-api-version": "compute 2.999" };
  expect((await cloud.api("nova", "GET", "/servers/detail?limit=1", undefined, headers)).status).toBe(406);
});

test("Keystone tells its time", async () => {
  await client.greet(signal);
  expect(client.skewMs("keystone")).toBeTypeOf("number");
});
