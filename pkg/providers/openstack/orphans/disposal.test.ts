import { beforeEach, expect, it } from "vitest";
import { defer } from "../../../../test/support/cleanup.ts";
import { startCloud } from "../../../../test/support/cloud.ts";
import { testEnvironment } from "../../../../test/support/environment.ts";
import { idsOf, leftovers } from "../../../../test/support/leftovers.ts";
import { OpenStack } from "../../../openstack/openstack.ts";
import { systemClock } from "../../../runtime/clock.ts";
import { Disposal } from "./disposal.ts";
import { takeInventory } from "./inventory.ts";
import { findOrphans } from "./judge.ts";

const SERVER = "11111111-2222-3333-4444-555555555555";
const cluster = { name: "kubernetes", id: "us" };
const { signal } = new AbortController();
let cloud, left;

beforeEach(async () => {
  cloud = await startCloud("simulator", { provisionMs: 0 });
  left = leftovers(cloud, cluster.id);
});

/** Judges the cloud as it is now. `dispose` gives each outcome by ID. */
async function judged(minAgeMs = 0, clock = systemClock) {
  const env = testEnvironment(clock);
  const client = new OpenStack(cloud.credentials, { timeoutMs: 30_000, userAgent: "test" }, env);
  defer(() => client.close());
  const inventory = await takeInventory(client, { clock: env.clock, withOctavia: true }, signal);
  const census = { cluster, services: [], serverIDs: new Set([SERVER]), named: [], retainedSlots: new Set() };
  const orphans = findOrphans(inventory, census, { minAgeMs });
  async function dispose(context = {}) {
    const outcomes = {};
    const report = ({ resource }, { outcome }) => (outcomes[resource.id] = outcome);
    const usual = { cloud: client, cluster, gatewayPortIDs: [], mayStillGo: async () => true, report };
    await new Disposal({ ...env, ...usual, ...context }).dispose(orphans, signal);
    return outcomes;
  }
  return { orphans, dispose };
}

const all = (outcome, ...resources) => Object.fromEntries(resources.map(({ id }) => [id, outcome]));
const edit = (kind, { id }, fields) => cloud.must("neutron", "PUT", `/${kind}s/${id}`, { [kind]: fields });

it("deletes holders before addresses, and takes only its own entries off others' ports", async () => {
  const [gateway, octavia, nic] = [await left.gateway(), await left.octavia(), await left.nic()];
  const groups = [await left.group(), await left.group()];
  const theirs = await cloud.create("neutron", "security_group", { name: "theirs" });
  const pairs = [gateway.port.fixed_ips[0].ip_address, "10.9.9.9"].map((ip_address) => ({ ip_address }));
  const security_groups = idsOf(theirs, ...groups);
  const node = await left.port({ device_id: SERVER, security_groups, allowed_address_pairs: pairs });

  const outcomes = await (await judged()).dispose({ gatewayPortIDs: [SERVER, node.id] });

  expect(outcomes).toEqual(all("Deleted", gateway.port, gateway.ip, octavia.balancer, octavia.ip, nic, ...groups));
  expect(await left.held()).toEqual(idsOf(theirs, node));
  expect(await cloud.ports()).toMatchObject([
    { security_groups: [theirs.id], allowed_address_pairs: [{ ip_address: "10.9.9.9" }] },
  ]);
  const deleted = cloud.writes().flatMap(({ method, path }) => (method === "DELETE" ? path.split("/")[1] : []));
  expect(deleted.slice(3)).toEqual(["floatingips", "floatingips", "security-groups", "security-groups"]);
});

it("leaves a kept floating IP allocated, and what is a predecessor's", async () => {
  const port = await left.port({ description: left.mark("gateway") });
  const kept = await left.floatingIP(left.mark("kept"), port.id);
  const occms = await left.floatingIP("Floating IP for Kubernetes external service a/b from cluster kubernetes");
  expect(await (await judged()).dispose()).toEqual({ ...all("Deleted", port), ...all("Skipped", occms) });
  expect(await left.held()).toEqual(idsOf(kept, occms));
});

it.each([
  ["is attached", ({ port }) => edit("port", port, { device_id: SERVER })],
  ["loses its mark", ({ port }) => edit("port", port, { description: "mine" })],
  ["holds an address that is now kept", ({ ip }) => edit("floatingip", ip, { description: left.mark("kept") })],
  [
    "gets a stranger's floating IP",
    async ({ port, ip }) => {
      await edit("floatingip", ip, { port_id: null });
      await left.floatingIP("mine", port.id);
    },
  ],
])("spares a port and its address if it %s after the look", async (_, change) => {
  const gateway = await left.gateway();
  const { dispose } = await judged();
  await change(gateway);
  expect(await dispose()).toEqual(all("Skipped", gateway.port, gateway.ip));
  expect(cloud.writes()).toEqual([]);
});

it("spares a load balancer and its address if a guest joins after the look", async () => {
  const { balancer, ip } = await left.octavia();
  const { dispose } = await judged();
  const loadbalancer = { tags: [...balancer.tags, "kube_service_kubernetes_blog_api"] };
  await cloud.changeLoadBalancer(balancer.id, "PUT", `/loadbalancers/${balancer.id}`, { loadbalancer });
  expect(await dispose()).toEqual(all("Skipped", balancer, ip));
  expect(cloud.writes()).toEqual([]);
});

it("spares a floating IP that is moved after the look", async () => {
  const [{ port, ip }, other] = [await left.gateway(), await left.port()];
  const { dispose } = await judged();
  await edit("floatingip", ip, { port_id: other.id });
  expect(await dispose()).toEqual({ ...all("Deleted", port), ...all("Skipped", ip) });
  expect(await left.held()).toEqual(idsOf(ip, other));
});

it("deletes nothing in Neutron that changes while the call is on its way", async () => {
  const made = [await left.nic(), await left.floatingIP(left.mark("gateway")), await left.group()];
  const kindOf = (path) => path.split("/")[1].slice(0, -1).replace("-", "_");
  const before = ({ path }) => cloud.must("neutron", "PUT", path, { [kindOf(path)]: { description: "mine" } });
  cloud.fault({ method: "DELETE" }, { before });
  expect(await (await judged()).dispose()).toEqual(all("Skipped", ...made));
  expect(await left.held()).toEqual(idsOf(...made));
});

it("goes on after a failure, and keeps the address of what has stayed", async () => {
  const [octavia, gateway] = [await left.octavia(), await left.gateway()];
  cloud.fault({ service: "octavia", method: "DELETE" }, { status: 403 });
  expect(await (await judged()).dispose()).toEqual({
    ...all("Failed", octavia.balancer),
    ...all("Skipped", octavia.ip),
    ...all("Deleted", gateway.port, gateway.ip),
  });
  expect(await left.held()).toEqual(idsOf(octavia.balancer, octavia.ip));
});

it("does not take an accepted deletion for a finished one", async () => {
  const { balancer, ip } = await left.octavia();
  cloud.fault({ service: "octavia", method: "DELETE" }, { status: 204 });
  expect(await (await judged()).dispose()).toEqual({ ...all("Failed", balancer), ...all("Skipped", ip) });
});

it.each([
  ["claims it again", async () => false, "Skipped"],
  ["cannot be asked", () => Promise.reject(new Error("down")), "Failed"],
])("writes nothing if the cluster %s", async (_, mayStillGo, outcome) => {
  const nic = await left.nic();
  expect(await (await judged()).dispose({ mayStillGo })).toEqual(all(outcome, nic));
  expect(cloud.writes()).toEqual([]);
});

it("counts as deleted what berth-ccm has deleted first", async () => {
  const [{ port, ip }, octavia, group] = [await left.gateway(), await left.octavia(), await left.group()];
  const { dispose } = await judged();
  await cloud.deleteLoadBalancer(octavia.balancer.id);
  const paths = [`/ports/${port.id}`, `/floatingips/${ip.id}`, `/floatingips/${octavia.ip.id}`];
  for (const path of [...paths, `/security-groups/${group.id}`]) await cloud.must("neutron", "DELETE", path);
  expect(await dispose()).toEqual(all("Deleted", port, ip, octavia.balancer, octavia.ip, group));
});

it("tells ages by the cloud's clock where this host's is a day ahead", async () => {
  cloud.world.skip(-3_600_000);
  const old = await left.nic();
  cloud.world.skip(3_600_000);
  const young = await left.nic();
  const { orphans } = await judged(600_000, { ...systemClock, now: () => Date.now() + 86_400_000 });
  expect(Object.fromEntries(orphans.map(({ resource, ruling }) => [resource.id, ruling.action]))).toEqual({
    [old.id]: "Delete",
    [young.id]: "Leave",
  });
});

it("asks no Octavia of a cloud that has none", async () => {
  cloud.world.settings.absentServices = ["octavia"];
  const nic = await left.nic();
  expect(await (await judged()).dispose()).toEqual(all("Deleted", nic));
});
