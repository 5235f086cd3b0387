import { describe, expect, test } from "vitest";
import { backendNode, ID, LB, membersOf, startOctavia } from "../../../../test/support/octavia-rig.ts";

const WEB = "shop/web";
const NAME = "kube_service_kubernetes_shop_web";
const MARK = "[berth-ccm.dev/v1 octavia c1]";
const NODES = ["node-1", "node-2", "node-3"];

async function serving(ports = [80], fields = {}, options = {}) {
  const rig = await startOctavia(options);
  rig.add(WEB, ports, fields);
  const result = await rig.served(WEB);
  const writes = rig.writes();
  rig.cloud.clearCalls();
  /** Edits the Service, and gives the writes that followed. */
  const change = async (edit) => {
    rig.cloud.clearCalls();
    rig.edit(WEB, edit);
    await rig.served(WEB);
    return rig.writes();
  };
  return { rig, cloud: rig.cloud, result, writes, change };
}

describe("a new Service", () => {
  test("gets a whole load balancer from one call, with OCCM's names and annotations, and leaves nothing", async () => {
    const { rig, cloud, result, writes } = await serving([80, 443], {}, { conf: "create-monitor=true" });
    expect(writes).toEqual(["POST /loadbalancers", "POST /floatingips"]);
    const balancer = await rig.balancer();
    const [{ floating_ip_address: ip, port_id }] = await cloud.floatingIPs();
    expect(port_id).toBe(balancer.vip_port_id);
    expect(result).toEqual({ kind: "served", ingress: [{ ip, ipMode: "VIP" }], warnings: [] });
    expect(balancer).toMatchObject({
      name: NAME,
      description: "Kubernetes external service shop/web from cluster kubernetes",
    });
    expect(new Set(balancer.tags)).toEqual(new Set([NAME, MARK]));
    expect(balancer.listeners.map(membersOf)).toEqual([NODES, NODES]);
    expect(balancer.listeners[1]).toMatchObject({ name: `listener_1_${NAME}`, pool: { monitor: { type: "TCP" } } });
    expect(rig.services.get(WEB).annotations).toMatchObject({ [ID]: balancer.id, [`${LB}load-balancer-address`]: ip });

    await rig.resync();
    await rig.served(WEB);
    expect(rig.writes()).toEqual([]);
    await rig.remove(WEB);
    expect([await cloud.loadBalancers(), await cloud.floatingIPs(), rig.errors]).toEqual([[], [], []]);
    const metrics = await rig.running.env.metrics.metrics();
    expect(metrics).toMatch(/cloudprovider_openstack_reconcile_total{operation="loadbalancer_delete"} [1-9]/);
  });

  test("is built and deleted call by call where the provider needs that", async () => {
    const conf =
      "lb-provider=serial\nprovider-requires-serial-api-calls=true\ncreate-monitor=true\ncascade-delete=false";
    const { rig, cloud, writes } = await serving([80], {}, { conf });
    const member = "POST /pools/ID/members";
    const parts = ["POST /listeners", "POST /pools", member, member, member, "POST /healthmonitors"];
    expect(writes).toEqual(["POST /loadbalancers", ...parts, "POST /floatingips"]);
    rig.setNodes([2, 3, 4].map((index) => backendNode(index)));
    await rig.served(WEB);
    expect(rig.writes()).toEqual([member, "DELETE /pools/ID/members/ID"]);
    await rig.remove(WEB);
    expect(cloud.calls.some(({ query }) => query.includes("cascade"))).toBe(false);
    expect([await cloud.loadBalancers(), await cloud.floatingIPs(), rig.errors]).toEqual([[], [], []]);
  });

  test("with two families gets an address of each, or a warning that says why not", async () => {
    const families = ["IPv4", "IPv6"];
    const { rig, result } = await serving([80], { families });
    expect(result.ingress.map(({ ip }) => ip.includes(":"))).toEqual([false, true]);
    await rig.resync();
    await rig.served(WEB);
    expect(rig.writes()).toEqual([]);
    const old = await serving([80], { families }, { settings: { octaviaVersion: "2.24" } });
    expect(old.result).toMatchObject({ ingress: [{}], warnings: [{ reason: "LoadBalancerSingleStack" }] });
  });

  test("of IPv6 alone goes on the IPv6 subnet beside the configured one", async () => {
    const rig = await startOctavia();
    rig.setNodes([{ ...backendNode(1), addresses: [{ type: "InternalIP", address: "fd00:10::99" }] }]);
    rig.add(WEB, [80], { families: ["IPv6"] });
    const { ingress } = await rig.served(WEB);
    const { vip_subnet_id, vip_address, listeners } = await rig.balancer();
    const { subnet6 } = rig.cloud.ids;
    expect([vip_subnet_id, listeners[0].pool.members[0].subnet_id]).toEqual([subnet6, subnet6]);
    expect(ingress).toMatchObject([{ ip: vip_address }]);
  });

  test("goes on a port that is named, which outlives it", async () => {
    const rig = await startOctavia();
    const port = await rig.cloud.create("neutron", "port", { network_id: rig.cloud.ids.network });
    rig.add(WEB, [80], { annotations: { [`${LB}port-id`]: port.id } });
    await rig.served(WEB);
    expect((await rig.balancer()).vip_port_id).toBe(port.id);
    await rig.remove(WEB);
    expect(await rig.cloud.ports()).toMatchObject([{ id: port.id }]);
  });

  test("goes on the Nodes' subnet if none is configured, at the address that an internal one asks for", async () => {
    const rig = await startOctavia({ conf: (text) => text.replace(/subnet-id=.*/, "") });
    const { address, providerID } = await rig.cloud.createServer("node-1");
    rig.setNodes([{ ...backendNode(1), providerID, addresses: [{ type: "InternalIP", address }] }]);
    const annotations = { "service.beta.kubernetes.io/openstack-internal-load-balancer": "true" };
    rig.add(WEB, [80], { annotations, requestedAddress: "10.0.9.9" });
    expect((await rig.served(WEB)).ingress).toMatchObject([{ ip: "10.0.9.9" }]);
    expect(await rig.cloud.floatingIPs()).toEqual([]);
  });

  test("is not served as if Octavia were old when its version cannot be read", async () => {
    const rig = await startOctavia();
    const mend = rig.cloud.fault({ service: "octavia", path: /^\/$/ }, { status: 500 });
    rig.add(WEB, [80], { sourceRanges: ["192.0.2.0/24"] });
    await rig.failed(WEB);
    expect(rig.writes()).toEqual([]);
    mend();
    await rig.served(WEB);
    expect((await rig.balancer()).listeners[0].allowed_cidrs).toEqual(["192.0.2.0/24"]);
  });
});

describe("an edit", () => {
  test("of ports touches only those ports", async () => {
    const { rig } = await serving([80, 443]);
    const [, kept] = (await rig.balancer()).listeners;
    rig.setPorts(WEB, [443, 8080]);
    await rig.served(WEB);
    const removed = ["DELETE /pools/ID", "DELETE /listeners/ID"];
    expect(rig.writes()).toEqual([...removed, "POST /listeners", "POST /pools", "PUT /pools/ID/members"]);
    const { listeners, pools } = await rig.balancer();
    expect([listeners[0], membersOf(listeners[1]), pools.length]).toEqual([kept, NODES, 2]);
  });

  test("of the protocol removes the old listener before it makes the new one", async () => {
    const { rig, change } = await serving();
    await change({ annotations: { [`${LB}x-forwarded-for`]: "true" } });
    const headers = { "X-Forwarded-For": "true" };
    expect((await rig.balancer()).listeners).toMatchObject([{ insert_headers: headers, pool: { protocol: "HTTP" } }]);
    await change({ annotations: { [`${LB}x-forwarded-for`]: null, [`${LB}proxy-protocol`]: "v2" } });
    await change({ annotations: { [`${LB}proxy-protocol`]: "true" } });
    expect((await rig.balancer()).listeners).toMatchObject([{ protocol: "TCP", pool: { protocol: "PROXY" } }]);
    expect(rig.errors).toEqual([]);
  });

  test("of affinity, method, limits and source ranges is made in place, and undone", async () => {
    const { rig, change } = await serving();
    const [before] = (await rig.balancer()).listeners;
    const annotations = { [`${LB}lb-method`]: "LEAST_CONNECTIONS", [`${LB}connection-limit`]: "7" };
    await change({ annotations, clientIPAffinity: true, sourceRanges: ["192.0.2.0/24"] });
    const pool = { id: before.pool.id, lb_algorithm: "LEAST_CONNECTIONS", session_persistence: { type: "SOURCE_IP" } };
    expect((await rig.balancer()).listeners).toMatchObject([
      { id: before.id, connection_limit: 7, allowed_cidrs: ["192.0.2.0/24"], pool },
    ]);
    await change({ clientIPAffinity: false, sourceRanges: undefined });
    const undone = { allowed_cidrs: ["0.0.0.0/0"], pool: { session_persistence: null } };
    expect((await rig.balancer()).listeners).toMatchObject([undone]);
  });

  test("to policy Local and back changes the monitor and the members' monitor port", async () => {
    const { rig, change } = await serving([80], {}, { conf: "create-monitor=true" });
    const state = async () => {
      const { monitor, members } = (await rig.balancer()).pools[0];
      return [monitor?.type, members[0].monitor_port];
    };
    await change({ externalTrafficPolicy: "Local", healthCheckNodePort: 32_000 });
    expect(await state()).toEqual(["HTTP", 32_000]);
    await change({ externalTrafficPolicy: "Cluster", healthCheckNodePort: undefined });
    expect(await state()).toEqual(["TCP", null]);
    expect(await change({ annotations: { [`${LB}health-monitor-delay`]: "9" } })).toEqual(["PUT /healthmonitors/ID"]);
    await change({ annotations: { [`${LB}enable-health-monitor`]: "false" } });
    expect(await state()).toEqual([undefined, null]);
  });

  test("to a TLS reference that does not exist leaves the listener, and one that does replaces it", async () => {
    const { rig, cloud, change } = await serving([443]);
    const { container_ref } = await cloud.must("barbican", "POST", "/containers", {});
    rig.edit(WEB, { annotations: { [`${LB}default-tls-container-ref`]: container_ref.replace(/.{4}$/, "0000") } });
    expect(await rig.failed(WEB)).toMatchObject({ reason: "InvalidTLSReference" });
    expect(rig.writes()).toEqual([]);
    await change({ annotations: { [`${LB}default-tls-container-ref`]: container_ref } });
    const terminating = { protocol: "TERMINATED_HTTPS", default_tls_container_ref: container_ref };
    expect((await rig.balancer()).listeners).toMatchObject([terminating]);
  });

  test("to a method that the provider refuses only warns, and is not asked again on every pass", async () => {
    const { rig, cloud, change } = await serving();
    const body = { faultcode: "Server", faultstring: "Provider 'amphora' does not support a requested option" };
    cloud.fault({ service: "octavia", method: "PUT", path: /^\/pools\/[^/]+$/ }, { status: 501, body });
    await change({ annotations: { [`${LB}lb-method`]: "SOURCE_IP_PORT" } });
    expect((await rig.served(WEB)).warnings).toMatchObject([{ reason: "LoadBalancerLbMethodUnknown" }]);
    expect(await change({ annotations: { note: "any" } })).toEqual([]);
  });

  test("that Octavia accepts and does not carry out is reported, not repeated without end", async () => {
    const { rig, cloud } = await serving();
    const { listeners } = await rig.balancer();
    const ignore = cloud.fault(
      { method: "PUT", path: /^\/listeners/ },
      { status: 200, body: { listener: listeners[0] } },
    );
    rig.edit(WEB, { sourceRanges: ["192.0.2.0/24"] });
    expect(await rig.failed(WEB)).toMatchObject({ reason: "LoadBalancerRejected" });
    expect(rig.writes()).toEqual(["PUT /listeners/ID"]);
    ignore();
    await rig.resync();
    await rig.served(WEB);
    expect((await rig.balancer()).listeners[0].allowed_cidrs).toEqual(["192.0.2.0/24"]);
  });
});

describe("members", () => {
  const members = async (rig) => membersOf((await rig.balancer()).listeners[0]);

  test("follow Nodes that enter and leave the selector, and no other Node costs anything", async () => {
    const { rig, cloud } = await serving([80], { annotations: { [`${LB}node-selector`]: "edge" } });
    rig.setNodes([backendNode(1, { edge: "" }), backendNode(2)]);
    await rig.served(WEB);
    expect(await members(rig)).toEqual(["node-1"]);
    rig.setNodes([backendNode(1), backendNode(2, { edge: "" })]);
    await rig.served(WEB);
    expect(await members(rig)).toEqual(["node-2"]);
    cloud.clearCalls();
    rig.setNodes([backendNode(2, { edge: "" }), backendNode(5)]);
    await rig.served(WEB);
    expect(cloud.calls).toEqual([]);
  });

  test("follow endpoints under policy Local, merge a burst, and stay when there is none", async () => {
    const { rig, cloud } = await serving([80], { externalTrafficPolicy: "Local", healthCheckNodePort: 32_000 });
    for (const node of NODES) rig.setEndpoints(WEB, [node]);
    await expect.poll(() => members(rig)).toEqual(["node-3"]);
    await rig.served(WEB);
    expect(rig.writes()).toEqual(["PUT /pools/ID/members"]);
    cloud.clearCalls();
    rig.setEndpoints(WEB, []);
    await rig.resync();
    await rig.served(WEB);
    expect([rig.writes(), await members(rig)]).toEqual([[], ["node-3"]]);
  });

  test("stay when the cluster has no eligible Node", async () => {
    const { rig } = await serving();
    rig.setNodes([]);
    expect((await rig.served(WEB)).warnings).toMatchObject([{ reason: "UnAvailableLoadBalancer" }]);
    expect(await members(rig)).toEqual(NODES);
  });

  test("follow Nodes despite a bad annotation, which changes nothing else, unless it is one that chooses them", async () => {
    const { rig, cloud } = await serving();
    rig.edit(WEB, { annotations: { [`${LB}proxy-protocol`]: "yes please", [`${LB}connection-limit`]: "5" } });
    expect(await rig.failed(WEB)).toMatchObject({ reason: "InvalidAnnotation" });
    await rig.start();
    rig.setNodes([backendNode(4)]);
    await expect.poll(() => members(rig)).toEqual(["node-4"]);
    expect(rig.writes()).toEqual(["PUT /pools/ID/members"]);

    rig.edit(WEB, { annotations: { [`${LB}node-selector`]: "=" } });
    await rig.failed(WEB);
    cloud.clearCalls();
    rig.setNodes([backendNode(5)]);
    await rig.failed(WEB);
    expect(rig.writes()).toEqual([]);
  });
});
