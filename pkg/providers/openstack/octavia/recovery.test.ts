import { describe, expect, test } from "vitest";
import { backendNode, ID, LB, membersOf, startOctavia } from "../../../../test/support/octavia-rig.ts";
import { serviceView } from "../../../../test/support/views.ts";

const [WEB, API] = ["shop/web", "shop/api"];
const NODES = ["node-1", "node-2", "node-3"];
const CREATE = { service: "octavia", method: "POST", path: /^\/loadbalancers$/ };

async function serving(options = {}) {
  const rig = await startOctavia(options);
  rig.add(WEB);
  const { ingress } = await rig.served(WEB);
  rig.cloud.clearCalls();
  return { rig, cloud: rig.cloud, ingress, balancer: await rig.balancer() };
}

async function breakIt({ cloud }, id: string) {
  cloud.provisioning.failNext();
  await cloud.changeLoadBalancer(id, "PUT", `/loadbalancers/${id}`, { loadbalancer: { admin_state_up: true } });
}

const leftovers = async ({ cloud }) => [await cloud.loadBalancers(), await cloud.floatingIPs()].flat();

describe("creating", () => {
  test("again after ERROR waits longer each time, and one remains", async () => {
    const rig = await startOctavia();
    const created = [];
    const note = () => {
      if (created.push(rig.running.env.clock.monotonic()) <= 2) rig.cloud.provisioning.failNext();
    };
    rig.cloud.fault(CREATE, { before: note });
    rig.add(WEB);
    await rig.served(WEB);
    expect(rig.errors.map(({ reason }) => reason)).toEqual(["LoadBalancerFailed", "LoadBalancerFailed"]);
    expect(created[1] - created[0]).toBeGreaterThan(4000);
    expect(created[2] - created[1]).toBeGreaterThan(8000);
    const { provisioning_status, vip_port_id } = await rig.balancer();
    expect(provisioning_status).toBe("ACTIVE");
    expect(await rig.cloud.floatingIPs()).toMatchObject([{ port_id: vip_port_id }]);
    expect(rig.writes().filter((write) => write === "POST /floatingips")).toHaveLength(1);
  });

  test.each([
    ["is to be kept", { annotations: { [`${LB}keep-floatingip`]: "true" } }, ""],
    ["is asked for by address", { requestedAddress: "198.18.0.9" }, ""],
    ["is for the OVN provider", {}, "lb-provider=ovn\nlb-method=SOURCE_IP_PORT"],
  ])("leaves a floating IP that %s until the build has succeeded", async (_, fields, conf) => {
    const rig = await startOctavia({ conf, settings: { provisionMs: 3_600_000 } });
    rig.add(WEB, [80], fields);
    await rig.waiting(WEB);
    expect(rig.writes()).toEqual(["POST /loadbalancers"]);
  });

  test.each([{ status: 409 }, "lose-reply"])("ends with one floating IP if the early call meets %j", async (fault) => {
    const rig = await startOctavia();
    rig.cloud.fault({ method: "POST", path: /^\/floatingips$/, times: 1 }, fault);
    rig.add(WEB);
    const { ingress } = await rig.served(WEB);
    expect(await rig.cloud.floatingIPs()).toMatchObject([{ floating_ip_address: ingress[0].ip }]);
    expect(rig.errors).toEqual([]);
  });

  test("looks before it creates again after a lost reply", async () => {
    const rig = await startOctavia();
    rig.cloud.fault({ ...CREATE, times: 1 }, "lose-reply");
    rig.add(WEB);
    await rig.served(WEB);
    expect(rig.writes()).toEqual(["POST /loadbalancers", "POST /floatingips"]);
  });

  test("collects the duplicate from a call that landed late", async () => {
    const rig = await startOctavia();
    rig.cloud.fault({ ...CREATE, times: 1 }, { status: 504 });
    rig.add(WEB);
    await rig.served(WEB);
    const { id } = await rig.balancer();
    await rig.cloud.createLoadBalancer(rig.cloud.writes()[0].body.loadbalancer);
    await rig.resync();
    await expect.poll(() => rig.cloud.loadBalancers()).toMatchObject([{ id }]);
  });

  test.each([1, 2])("ends with one floating IP of %d allowed when a build loses to such a duplicate", async (quota) => {
    const rig = await startOctavia({ settings: { provisionMs: 3_600_000 } });
    const { cloud } = rig;
    await cloud.setQuota({ floatingip: quota });
    cloud.fault({ ...CREATE, times: 1 }, { status: 504 });
    let late;
    cloud.fault(CREATE, {
      async before({ body }) {
        late = await cloud.create("octavia", "loadbalancer", body.loadbalancer);
        // The older one wins, and Octavia's times are whole seconds.
        await expect.poll(() => Date.now() - Date.parse(`${late.created_at}Z`)).toBeGreaterThan(1000);
      },
    });
    rig.add(WEB);
    await expect.poll(() => cloud.floatingIPs()).toHaveLength(1);
    await rig.resync();
    await expect.poll(() => (cloud.provisioning.finish(), cloud.loadBalancers())).toMatchObject([{ id: late.id }]);
    await rig.resync();
    await expect.poll(() => cloud.floatingIPs()).toMatchObject([{ port_id: late.vip_port_id }]);
  });

  test("goes on piece by piece once a nested call is refused, as each refusal leaks a port", async () => {
    const rig = await startOctavia({ conf: "lb-provider=serial" });
    rig.add(WEB);
    await rig.failed(WEB);
    await rig.resync();
    await rig.failed(WEB);
    const creates = rig.cloud.writes().filter(({ path }) => path === "/loadbalancers");
    expect(creates.map(({ body }) => body.loadbalancer.listeners?.length)).toEqual([1, undefined]);
  });

  test("at a chosen address risks no nested call, whose leaked port would hold that address", async () => {
    const rig = await startOctavia();
    await rig.cloud.setOctaviaQuota({ listener: 0 });
    const annotations = { "service.beta.kubernetes.io/openstack-internal-load-balancer": "true" };
    rig.add(WEB, [80], { annotations, requestedAddress: "10.0.9.9" });
    await rig.failed(WEB);
    await rig.cloud.setOctaviaQuota({ listener: -1 });
    await rig.resync();
    expect((await rig.served(WEB)).ingress).toMatchObject([{ ip: "10.0.9.9" }]);
    expect(await rig.cloud.ports()).toMatchObject([{ id: (await rig.balancer()).vip_port_id }]);
  });

  test("makes no second one when a single read denies the first", async () => {
    const rig = await startOctavia();
    const body = { faultcode: "Client", faultstring: "Load Balancer x not found." };
    rig.cloud.fault(
      { service: "octavia", method: "GET", path: /^\/loadbalancers\/./, times: 1 },
      { status: 404, body },
    );
    rig.add(WEB);
    await rig.served(WEB);
    expect(rig.writes()).toEqual(["POST /loadbalancers", "POST /floatingips"]);
  });

  test("over the quota says so, and succeeds once there is room", async () => {
    const rig = await startOctavia();
    await rig.cloud.setOctaviaQuota({ loadbalancer: 0 });
    rig.add(WEB);
    expect(await rig.failed(WEB)).toMatchObject({ reason: "QuotaExceeded" });
    await rig.cloud.setOctaviaQuota({ loadbalancer: -1 });
    await rig.served(WEB);
    expect((await rig.balancer()).listeners.map(membersOf)).toEqual([NODES]);
  });

  test("one that is slow holds up no other, and is no failure", async () => {
    const rig = await startOctavia();
    const release = rig.cloud.provisioning.hold(/_web$/);
    rig.add(WEB);
    rig.add(API);
    await rig.served(API);
    expect((await rig.waiting(WEB)).reason).toMatch(/PENDING_CREATE/);
    release();
    await rig.served(WEB);
    expect(rig.errors).toEqual([]);
  });

  test("without the role is refused, and holds up the deletion only of a Service that was served", async () => {
    const rig = await startOctavia();
    rig.add("shop/old");
    await rig.served("shop/old");
    const body = { faultcode: "Client", faultstring: "Policy does not allow this request to be performed." };
    rig.cloud.fault({ service: "octavia" }, { status: 403, body });
    await rig.start();
    rig.add(WEB);
    expect(await rig.failed(WEB)).toMatchObject({ reason: "OctaviaForbidden" });
    expect(await rig.running.backend.handOver(rig.services.get(WEB), rig.running.signal)).toBeUndefined();
    await rig.remove(WEB);
    rig.edit("shop/old", { leaving: true });
    expect(await rig.failed("shop/old")).toMatchObject({ reason: "OctaviaForbidden" });
  });

  test("without Octavia is refused, and nothing is recognised", async () => {
    const rig = await startOctavia({ settings: { absentServices: ["octavia"] } });
    rig.add(WEB);
    expect(await rig.failed(WEB)).toMatchObject({ reason: "OctaviaUnavailable" });
    expect(await rig.running.backend.recognizes(rig.services.get(WEB), rig.running.signal)).toBe(false);
    await rig.resync();
    await rig.remove(WEB);
    expect(rig.cloud.calls.filter(({ service }) => service !== "keystone")).toEqual([]);
  });
});

describe("one that has served", () => {
  test("is never deleted to repair its ERROR, but goes with its Service", async () => {
    const { rig, balancer } = await serving({ conf: "cascade-delete=false" });
    await breakIt(rig, balancer.id);
    await rig.start();
    expect(await rig.failed(WEB)).toMatchObject({ reason: "LoadBalancerInError" });
    expect(rig.writes()).toEqual([]);
    await rig.remove(WEB);
    expect(await leftovers(rig)).toEqual([]);
  });

  test("goes with the last of its Services, although in ERROR none can take its tag off", async () => {
    const { rig, balancer } = await serving();
    rig.add(API, [443], { annotations: { [ID]: balancer.id } });
    await rig.served(API);
    await breakIt(rig, balancer.id);
    await rig.resync();
    await rig.remove(WEB);
    await rig.balancer();
    await rig.remove(API);
    expect(await leftovers(rig)).toEqual([]);
  });

  test("and whose deletion fails says so, and is deleted at the next try", async () => {
    const { rig, cloud } = await serving();
    cloud.provisioning.failNext();
    await rig.remove(WEB);
    expect([await leftovers(rig), rig.errors]).toMatchObject([[], [{ reason: "LoadBalancerRejected" }]]);
  });

  test("gives its floating IP to another back end, and takes it back only once it is ready", async () => {
    const { rig, cloud, ingress, balancer } = await serving();
    const { backend, signal } = rig.running;
    const handover = await backend.handOver(rig.services.get(WEB), signal);
    expect(handover).toEqual({ address: ingress[0].ip, portID: balancer.vip_port_id });
    const port = await cloud.create("neutron", "port", { network_id: cloud.ids.network });
    const [{ id }] = await cloud.floatingIPs();
    const floatingip = { port_id: port.id, description: "Managed by berth [berth-ccm.dev/v1 gateway c1]" };
    await cloud.must("neutron", "PUT", `/floatingips/${id}`, { floatingip });
    const moving = { ...rig.services.get(WEB), annotations: {}, movingFrom: "gateway" };
    await rig.remove(WEB);

    const release = cloud.provisioning.hold();
    rig.services.set(WEB, moving);
    await rig.stop();
    rig.handovers.set(WEB, { ...handover, portID: port.id });
    await rig.start();
    await rig.waiting(WEB);
    expect(await cloud.floatingIPs()).toMatchObject([{ id, port_id: port.id }]);
    release();
    expect((await rig.served(WEB)).ingress).toEqual(ingress);
    expect(await cloud.floatingIPs()).toMatchObject([{ id, port_id: (await rig.balancer()).vip_port_id }]);
  });

  test("and is already gone still has its floating IP released", async () => {
    const { rig, cloud, balancer } = await serving();
    await cloud.deleteLoadBalancer(balancer.id);
    await rig.remove(WEB);
    expect(await leftovers(rig)).toEqual([]);
  });

  test("waits without failing while someone else's change is under way", async () => {
    const { rig, cloud, balancer } = await serving();
    await rig.resync();
    await rig.served(WEB);
    const release = cloud.provisioning.hold();
    await cloud.must("octavia", "PUT", `/loadbalancers/${balancer.id}`, { loadbalancer: { admin_state_up: true } });
    rig.setNodes([backendNode(4)]);
    await rig.waiting(WEB);
    release();
    await rig.served(WEB);
    expect([(await rig.balancer()).listeners.map(membersOf), rig.errors]).toEqual([[["node-4"]], []]);
  });
});

describe("a resync", () => {
  test.for([
    ["a listener", ({ listeners }) => `/listeners/${listeners[0].id}`],
    ["a pool", ({ pools }) => `/pools/${pools[0].id}`],
    ["a member", ({ pools }) => `/pools/${pools[0].id}/members/${pools[0].members[0].id}`],
    ["a monitor", ({ pools }) => `/healthmonitors/${pools[0].monitor.id}`],
    ["the load balancer", ({ id }) => `/loadbalancers/${id}?cascade=true`],
  ])("brings back %s that was deleted by hand, at the same address", async ([, path]) => {
    const { rig, cloud, ingress, balancer } = await serving({ conf: "create-monitor=true" });
    await rig.resync();
    await rig.served(WEB);
    await cloud.changeLoadBalancer(balancer.id, "DELETE", path(balancer));
    await rig.resync();
    expect((await rig.served(WEB)).ingress).toEqual(ingress);
    const { id, listeners, pools } = await rig.balancer();
    expect([listeners.map(membersOf), pools]).toMatchObject([[NODES], [{ monitor: { type: "TCP" } }]]);
    expect([rig.services.get(WEB).annotations[ID], rig.errors]).toEqual([id, []]);
  });

  test("brings back a floating IP that was detached", async () => {
    const { rig, cloud, balancer } = await serving();
    const [{ id }] = await cloud.floatingIPs();
    await cloud.must("neutron", "PUT", `/floatingips/${id}`, { floatingip: { port_id: null } });
    await rig.resync();
    await rig.served(WEB);
    expect(await cloud.floatingIPs()).toMatchObject([{ id, port_id: balancer.vip_port_id }]);
  });

  test("collects what Services left that vanished while berth was down, but only after a whole list", async () => {
    const { rig, cloud, balancer } = await serving({ conf: "manage-security-groups=true" });
    rig.add(API, [443], { annotations: { [ID]: balancer.id } });
    rig.add("shop/kept", [80], { annotations: { [`${LB}keep-floatingip`]: "true" } });
    const [, { ingress }] = await Promise.all([rig.served(API), rig.served("shop/kept")]);
    await rig.stop();
    rig.services.delete(API);
    rig.services.delete("shop/kept");
    await rig.start();
    await rig.served(WEB);
    cloud.clearCalls();
    const mend = cloud.fault({ service: "octavia", path: /^\/loadbalancers$/, times: 1 }, { status: 500 });
    await rig.resync();
    expect(rig.writes()).toEqual([]);
    mend();

    const after = async () => {
      await rig.resync();
      return cloud.loadBalancers();
    };
    const tags = expect.not.arrayContaining(["kube_service_kubernetes_shop_api"]);
    await expect.poll(after).toMatchObject([{ id: balancer.id, tags, listeners: [{ protocol_port: 80 }] }]);
    rig.services.delete(WEB);
    await expect.poll(after).toEqual([]);
    await rig.resync();
    expect(await cloud.floatingIPs()).toMatchObject([{ floating_ip_address: ingress[0].ip }]);
  });

  test("collects what a call made that landed after its Service had come and gone", async () => {
    const rig = await startOctavia();
    await rig.resync();
    rig.cloud.fault(CREATE, { status: 504 });
    rig.add(WEB);
    await rig.failed(WEB);
    await rig.remove(WEB);
    await rig.resync();
    await rig.cloud.createLoadBalancer(rig.cloud.writes()[0].body.loadbalancer);
    await rig.resync();
    await expect.poll(() => rig.cloud.loadBalancers()).toEqual([]);
  });

  test("collects the security group of a Service that came back on the gateways", async () => {
    const rig = await startOctavia({ conf: "manage-security-groups=true" });
    await rig.cloud.create("neutron", "security_group", {
      name: "lb-sg-earlier-shop-web",
      description: "[berth-ccm.dev/v1 octavia c1]",
    });
    rig.services.set(WEB, serviceView(WEB, [80], { backend: "gateway" }));
    await rig.resync();
    expect(await rig.cloud.securityGroups()).toEqual([]);
  });

  test("costs nothing after the first while no Service uses Octavia", async () => {
    const rig = await startOctavia();
    await rig.resync();
    expect(rig.cloud.calls.filter(({ service }) => service !== "keystone")).toHaveLength(3);
    rig.cloud.clearCalls();
    await rig.resync();
    expect(rig.cloud.calls).toEqual([]);
  });
});
