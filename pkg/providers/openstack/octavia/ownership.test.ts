import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { backendNode, ID, LB, membersOf, startOctavia } from "../../../../test/support/octavia-rig.ts";
import { byOCCM, inherit, listener, nameOf } from "../../../../test/support/predecessors.ts";

const [WEB, API] = ["shop/web", "shop/api"];
const NAME = nameOf(WEB);
const MARK = "[berth-ccm.dev/v1 octavia c1]";
const INTERNAL = { "service.beta.kubernetes.io/openstack-internal-load-balancer": "true" };

const octaviaWrites = (rig) => rig.writes().filter((write) => !write.includes("floatingips"));

describe("adoption", () => {
  test("of OCCM's load balancer adds the mark and nothing else", async () => {
    const rig = await startOctavia();
    const { ip, live } = await byOCCM(rig);
    const { tags: _, updated_at: __, ...before } = await rig.balancer();
    rig.add(WEB, [80], live);
    expect((await rig.served(WEB)).ingress).toMatchObject([{ ip }]);
    expect(octaviaWrites(rig)).toEqual(["PUT /loadbalancers/ID"]);
    expect(await rig.balancer()).toMatchObject({ ...before, tags: [NAME, MARK] });
  });

  test("finds what OCCM made before it had tags and annotations, by its address once all Nodes are new", async () => {
    const rig = await startOctavia();
    const { id, ip } = await byOCCM(rig, { tagged: false, net: "10.0.7" });
    rig.add(WEB, [80], { ingress: [{ ip }], backend: undefined });
    expect(await rig.running.backend.recognizes(rig.services.get(WEB), rig.running.signal)).toBe(true);
    await rig.served(WEB);
    expect(await rig.balancer()).toMatchObject({ id, listeners: [{ tags: [NAME] }] });
  });

  test.for([false, true])(
    "keeps the in-tree provider's names, and deletes it in the end (annotated: %s)",
    async (annotated) => {
      const rig = await startOctavia();
      const uid = randomUUID();
      const name = `a${uid.replaceAll("-", "")}`.slice(0, 32);
      const listeners = [listener(80, `listener_${name}_0`, { tags: annotated ? undefined : ["mine"], prefix: "m_" })];
      const { id, ip, live } = await inherit(rig, { name, listeners });
      rig.add(WEB, [80], { uid, ...(annotated ? live : { ingress: live.ingress }) });
      expect((await rig.served(WEB)).ingress).toMatchObject([{ ip }]);
      expect(octaviaWrites(rig)).toEqual(["PUT /loadbalancers/ID", "PUT /listeners/ID"]);
      rig.setNodes([backendNode(1), backendNode(4)]);
      await rig.served(WEB);
      const balancer = await rig.balancer();
      const tags = annotated ? [NAME] : ["mine", NAME];
      expect(balancer).toMatchObject({ id, name, listeners: [{ name: `listener_${name}_0`, tags }] });
      expect(membersOf(balancer.listeners[0])).toEqual(["m_node-1", "node-4"]);
      await rig.remove(WEB);
      expect([await rig.cloud.loadBalancers(), await rig.cloud.floatingIPs()]).toEqual([[], []]);
    },
  );

  test("is not needed to delete: a Service that was leaving at the takeover takes all with it", async () => {
    const rig = await startOctavia({ conf: "cascade-delete=false" });
    rig.add(WEB, [80], { ...(await byOCCM(rig)).live, leaving: true });
    await rig.remove(WEB);
    expect([await rig.cloud.loadBalancers(), await rig.cloud.floatingIPs()]).toEqual([[], []]);
  });

  test("under another --cluster-name renames in place, with a warning", async () => {
    const rig = await startOctavia();
    const { id, live } = await byOCCM(rig, { cluster: "old_name" });
    rig.add(WEB, [80], live);
    expect((await rig.served(WEB)).warnings).toMatchObject([{ reason: "LoadBalancerRename" }]);
    const listeners = [{ name: `listener_0_${NAME}`, tags: [NAME], pool: { name: `pool_0_${NAME}` } }];
    const description = expect.stringMatching(/from cluster old_name$/);
    expect(await rig.balancer()).toMatchObject({ id, name: NAME, description, tags: [NAME, MARK], listeners });
  });

  test("works on an Octavia without tags, where the mark is in the description", async () => {
    const rig = await startOctavia({ settings: { octaviaVersion: "2.4" } });
    rig.add(WEB);
    await rig.served(WEB);
    const description = `Kubernetes external service shop/web ${MARK} from cluster kubernetes`;
    expect(await rig.balancer()).toMatchObject({ description });
    await rig.start();
    await rig.remove(WEB);
    expect(await rig.cloud.loadBalancers()).toEqual([]);
  });
});

describe("another cluster's load balancer", () => {
  test("of the same name is neither used, changed nor deleted", async () => {
    const first = await startOctavia();
    first.add(WEB);
    await first.served(WEB);
    await byOCCM(first, { net: "10.0.7" });
    const [before, addresses] = [await first.cloud.loadBalancers(), await first.cloud.floatingIPs()];
    const second = await startOctavia({ cloud: first.cloud, id: "c2" });
    second.add(WEB, [80, 443]);
    await second.served(WEB);
    expect(await first.cloud.loadBalancers()).toHaveLength(3);
    await second.remove(WEB);
    await second.resync();
    expect([await first.cloud.loadBalancers(), await first.cloud.floatingIPs()]).toEqual([before, addresses]);
  });

  test.for(["berth", "OCCM", "OCCM elsewhere"])(
    "is not taken over by a copy of the Service that %s serves",
    async (maker) => {
      const rig = await startOctavia({ id: "c2" });
      let annotations;
      if (maker === "berth") {
        const other = await startOctavia({ cloud: rig.cloud });
        other.add(WEB);
        await other.served(WEB);
        annotations = other.services.get(WEB).annotations;
      } else {
        const cluster = maker === "OCCM" ? "kubernetes" : "other";
        annotations = (await byOCCM(rig, { cluster, net: "10.0.7" })).live.annotations;
      }
      rig.cloud.clearCalls();
      rig.add(WEB, [80], { annotations });
      expect(await rig.failed(WEB)).toMatchObject({ reason: "ForeignLoadBalancer" });
      await rig.remove(WEB);
      expect(rig.writes()).toEqual([]);
    },
  );

  test.for([
    ["kubernetes", true],
    ["staging", true],
    ["staging", false],
  ])(
    "survives in a clone named %s with the same Nodes and node ports (annotated: %s)",
    async ([cluster, annotated]) => {
      const rig = await startOctavia();
      await byOCCM(rig, { cluster });
      const before = [await rig.cloud.loadBalancers(), await rig.cloud.floatingIPs()];
      rig.add(WEB, [80], annotated ? (await byOCCM(rig)).live : {});
      await rig.served(WEB);
      await rig.remove(WEB);
      expect([await rig.cloud.loadBalancers(), await rig.cloud.floatingIPs()]).toEqual(before);
    },
  );

  test("is what berth's own becomes under credentials for another project", async () => {
    const rig = await startOctavia();
    rig.add(WEB);
    await rig.served(WEB);
    rig.cloud.clearCalls();
    await rig.start({ login: await rig.cloud.newProject() });
    expect(await rig.failed(WEB)).toMatchObject({ reason: "ProjectMismatch" });
    rig.edit(WEB, { leaving: true });
    expect(await rig.failed(WEB)).toMatchObject({ reason: "ProjectMismatch" });
    expect(rig.writes()).toEqual([]);
  });
});

describe("sharing", () => {
  async function shared() {
    const rig = await startOctavia();
    rig.add(WEB);
    const { ingress } = await rig.served(WEB);
    const { id } = await rig.balancer();
    rig.add(API, [443], { annotations: { [ID]: id } });
    expect((await rig.served(API)).ingress).toEqual(ingress);
    rig.cloud.clearCalls();
    return { rig, id };
  }

  test.for([
    [WEB, API, 443],
    [API, WEB, 80],
  ])("lets %s leave first, and the last one deletes it", async ([first, last, port]) => {
    const { rig } = await shared();
    await rig.remove(first);
    await rig.resync();
    await rig.served(last);
    const { tags, listeners, pools } = await rig.balancer();
    expect(new Set(tags)).toEqual(new Set([nameOf(last), MARK]));
    expect([listeners, pools.length]).toMatchObject([[{ protocol_port: port }], 1]);
    expect(await rig.cloud.floatingIPs()).toHaveLength(1);
    await rig.remove(last);
    expect([await rig.cloud.loadBalancers(), await rig.cloud.floatingIPs(), rig.errors]).toEqual([[], [], []]);
  });

  test("takes turns when a Node joins, and reads nothing half-way", async () => {
    const { rig } = await shared();
    const release = rig.cloud.provisioning.hold();
    rig.setNodes([backendNode(4)]);
    await expect.poll(() => rig.writes()).toHaveLength(1);
    await rig.resync();
    await Promise.all([rig.waiting(WEB), rig.waiting(API)]);
    release();
    await Promise.all([rig.served(WEB), rig.served(API)]);
    expect((await rig.balancer()).listeners.map(membersOf)).toEqual([["node-4"], ["node-4"]]);
    expect([rig.writes().length, rig.errors]).toEqual([2, []]);
  });

  test("leaves nothing when both go at once", async () => {
    const { rig } = await shared();
    await Promise.all([rig.remove(WEB), rig.remove(API)]);
    expect([await rig.cloud.loadBalancers(), await rig.cloud.floatingIPs()]).toEqual([[], []]);
  });

  test("refuses a guest too many, an internal one and a taken port, and deleting them harms nothing", async () => {
    const { rig, id } = await shared();
    const refused = async (ports, extra = {}) => {
      rig.add("shop/third", ports, { annotations: { [ID]: id, ...extra } });
      const { message } = await rig.failed("shop/third");
      await rig.remove("shop/third");
      return message;
    };
    expect(await refused([8080])).toMatch(/already serves shop\/web, shop\/api; raise max-shared-lb/);
    await rig.start({ conf: "max-shared-lb=3" });
    expect(await refused([8080], INTERNAL)).toMatch(/internal Service cannot share/);
    expect(await refused([443])).toMatch(/TCP\/443 .* is held by shop\/api/);
    expect(rig.writes()).toEqual([]);
  });

  test("keeps both from moving to another back end, at no cost", async () => {
    const { rig } = await shared();
    const { backend, signal } = rig.running;
    await expect(backend.handOver(rig.services.get(WEB), signal)).rejects.toThrow(/shares with shop\/api/);
    await expect(backend.handOver(rig.services.get(API), signal)).rejects.toThrow(/shares with shop\/web/);
    expect(rig.cloud.calls).toEqual([]);
  });

  test("follows a change of --cluster-name", async () => {
    const { rig } = await shared();
    await rig.start({ name: "new" });
    await Promise.all([rig.served(WEB), rig.served(API)]);
    const { tags, listeners } = await rig.balancer();
    expect(new Set(tags)).toEqual(new Set([nameOf(WEB, "new"), nameOf(API, "new"), MARK]));
    expect(listeners.map(({ name }) => name)).toEqual([WEB, API].map((key) => `listener_0_${nameOf(key, "new")}`));
    expect(rig.writes().filter((write) => !write.startsWith("PUT"))).toEqual([]);
  });

  test("borrows a user's load balancer once it has an address, and gives it back as it was", async () => {
    const rig = await startOctavia();
    const { cloud } = rig;
    const { id, vip_port_id } = await cloud.createLoadBalancer({ name: "mine", listeners: [listener(22, "listener")] });
    rig.add(WEB, [80], { annotations: { [ID]: id } });
    expect(await rig.failed(WEB)).toMatchObject({ reason: "NoFloatingIP" });
    expect(rig.writes()).toEqual([]);
    await cloud.create("neutron", "floatingip", { floating_network_id: cloud.ids.publicNetwork, port_id: vip_port_id });
    const [{ updated_at: _, ...before }, addresses] = [await rig.balancer(), await cloud.floatingIPs()];
    await rig.served(WEB);
    expect(await rig.balancer()).toMatchObject({
      tags: [NAME],
      listeners: [{ protocol_port: 22 }, { protocol_port: 80 }],
    });
    await rig.remove(WEB);
    expect([await rig.balancer(), await cloud.floatingIPs()]).toMatchObject([before, addresses]);
  });

  test("has the last guest delete what OCCM made for an owner that is gone", async () => {
    const rig = await startOctavia();
    const tags = [nameOf(API)];
    const fields = { name: NAME, tags: ["", ...tags], listeners: [listener(443, "listener_0", { tags })] };
    const { live } = await inherit(
      rig,
      fields,
      "Floating IP for Kubernetes external service shop/web from cluster kubernetes",
    );
    rig.add(API, [443], live);
    await rig.served(API);
    await rig.start();
    await rig.remove(API);
    expect([await rig.cloud.loadBalancers(), await rig.cloud.floatingIPs()]).toEqual([[], []]);
  });

  test("does not move or strand a served Service whose ID annotation is edited", async () => {
    const { rig, id } = await shared();
    const other = await rig.cloud.createLoadBalancer();
    for (const [value, reason] of [
      [other.id, "LoadBalancerChanged"],
      [randomUUID(), "LoadBalancerNotFound"],
    ]) {
      rig.edit(WEB, { annotations: { [ID]: value } });
      expect(await rig.failed(WEB)).toMatchObject({ reason, message: expect.stringContaining(`set it back to ${id}`) });
    }
    for (const key of [WEB, API]) {
      const lost = Object.keys(rig.services.get(key).annotations).map((name) => [name, null]);
      rig.edit(key, { annotations: Object.fromEntries(lost) });
      await rig.served(key);
      expect(rig.services.get(key).annotations).toMatchObject({
        [ID]: id,
        [`${LB}load-balancer-address`]: expect.any(String),
      });
    }
    expect(rig.writes()).toEqual([]);
  });
});
