// Services from creation to deletion on the real Octavia, under the shipped RBAC. Each step builds on those before it;
// within one, the Services are independent and go side by side.
import { beforeAll, describe, expect, test, vi } from "vitest";
import { type RecordingAgent, startRecordingAgent } from "../support/agent.ts";
import { gatewayConfig, ready, startCCM } from "../support/ccm.ts";
import { type LabScene, PATIENTLY, startLabScene } from "../support/lab-scene.ts";
import { until } from "../support/process.ts";

const PREFIX = "loadbalancer.openstack.org";
const NODES = ["worker-1", "worker-2"];
const NODE_PORTS = { edited: 30_080, tuned: 30_081, owner: 30_082, drifting: 30_083, moving: 30_084 };
const NAMES = Object.keys(NODE_PORTS);

let lab: LabScene;
let gateway: RecordingAgent;
const addresses: Record<string, string> = {};
const loadBalancerIDs: Record<string, string> = {};

const eventually = <T>(check: () => Promise<T>) => vi.waitFor(check, { timeout: PATIENTLY.timeoutMs, interval: 1000 });
const forEachService = (action: (name: string) => Promise<unknown>) => Promise.all(NAMES.map(action));
const nameOf = (service: string) => `kube_service_lab_default_${service}`;
const floatingIPOf = async (name: string) =>
  (await lab.cloud.floatingIPs()).find((ip) => ip.floating_ip_address === addresses[name]);
const groups = () => lab.cloud.list("neutron", "security-groups");

function annotate(name: string, values: Record<string, string | null>) {
  const annotations = Object.fromEntries(Object.entries(values).map(([key, value]) => [`${PREFIX}/${key}`, value]));
  return lab.kube.patchService(name, { metadata: { annotations } });
}

/** A Service's load balancer with its listeners. Throws while Octavia is still at work on it. */
async function settled(name: string) {
  const found = (await lab.loadBalancers()).find(({ id }) => id === loadBalancerIDs[name]);
  expect(found?.provisioning_status).toBe("ACTIVE");
  return found;
}

/** Once Octavia has finished with it. */
const loadBalancerOf = (name: string) => eventually(() => settled(name));

const expectListeners = (name: string, listeners: object[]) =>
  eventually(async () => expect((await settled(name)).listeners).toMatchObject(listeners));

/** The Service's security group lets in these node ports and no others, and is on these Nodes' ports and no others. */
async function expectGroup(name: string, nodePorts: string[], nodes: string[]) {
  const { uid } = (await lab.kube.getService(name)).metadata;
  const group = (await groups()).find((each) => each.name === `lb-sg-${uid}-default-${name}`);
  const ingress = group.security_group_rules.filter(({ direction }) => direction === "ingress");
  expect(ingress.map((rule) => `${rule.protocol}/${rule.port_range_min} ${rule.remote_ip_prefix}`).sort()).toEqual(
    nodePorts.map((port) => `${port} 10.0.0.0/16`),
  );
  const ports = await lab.cloud.list("neutron", "ports", `security_groups=${group.id}`);
  expect(ports.map(({ id }) => id).sort()).toEqual(nodes.map((node) => lab.servers[node].portID).sort());
}

async function noteLoadBalancer(name: string) {
  loadBalancerIDs[name] = (await lab.kube.getService(name)).metadata.annotations[`${PREFIX}/load-balancer-id`];
}

beforeAll(async () => {
  [lab, gateway] = await Promise.all([startLabScene(NODES), startRecordingAgent()]);
  const { cluster, cloud } = lab;
  const config = {
    ...gatewayConfig(cloud, [gateway]),
    loadBalancer: { defaultBackend: "octavia", resyncInterval: "15s" },
  };
  const managed = { cloudConf: () => cloud.cloudConf("manage-security-groups=true\n") };
  await ready(await startCCM({ cluster, cloud: managed, config, args: ["--cluster-name=lab"], outlivesTest: true }));
  await lab.kube.createNode("worker-1");
  await until("worker-1 to be initialised", () => lab.kube.initializedNode("worker-1"), PATIENTLY);
});

test("each Service gets a load balancer, a floating IP and a security group under OCCM's names", async () => {
  await forEachService(async (name) => {
    await lab.kube.createService(name, { ports: [{ port: 80, nodePort: NODE_PORTS[name] }] });
    addresses[name] = await lab.served(name);
    await noteLoadBalancer(name);
    const described = `Kubernetes external service default/${name} from cluster lab`;
    const loadBalancer = await loadBalancerOf(name);
    expect(loadBalancer).toMatchObject({
      name: nameOf(name),
      description: described,
      tags: expect.arrayContaining([nameOf(name)]),
      listeners: [{ protocol: "TCP", protocol_port: 80, targets: lab.targets(["worker-1"], NODE_PORTS[name]) }],
    });
    expect(await floatingIPOf(name)).toMatchObject({
      port_id: loadBalancer.vip_port_id,
      description: expect.stringMatching(/^Floating IP for Kubernetes external service .* from cluster lab$/),
    });
    await expectGroup(name, [`tcp/${NODE_PORTS[name]}`], ["worker-1"]);
  });
  expect(await lab.loadBalancers()).toHaveLength(NAMES.length);
});

test("a new Node joins every pool and every security group", async () => {
  await lab.kube.createNode("worker-2");
  await forEachService(async (name) => {
    await expectListeners(name, [{ targets: lab.targets(NODES, NODE_PORTS[name]) }]);
    await eventually(() => expectGroup(name, [`tcp/${NODE_PORTS[name]}`], NODES));
  });
});

describe.concurrent("in place, and at the same address", () => {
  test("listeners and security group rules follow the ports", async () => {
    const [first] = (await loadBalancerOf("edited")).listeners;
    const dns = { name: "dns", protocol: "UDP", port: 53, nodePort: 30_053 };
    const udp = { protocol: "UDP", protocol_port: 53, targets: lab.targets(NODES, dns.nodePort) };
    const { ports } = (await lab.kube.getService("edited")).spec;
    await lab.kube.patchService("edited", { spec: { ports: [dns, ...ports] } });
    await expectListeners("edited", [udp, { id: first.id, pool: { id: first.pool.id } }]);
    await eventually(() => expectGroup("edited", ["tcp/30080", "udp/30053"], NODES));

    await lab.kube.patchService("edited", { spec: { ports: [dns] } });
    await expectListeners("edited", [udp]);
    await eventually(() => expectGroup("edited", ["udp/30053"], NODES));
    expect((await loadBalancerOf("edited")).pools).toHaveLength(1);
  });

  test("a monitor, source ranges and the PROXY protocol are turned on, and a bad value undoes none", async () => {
    const [{ id }] = (await loadBalancerOf("tuned")).listeners;
    await lab.kube.patchService("tuned", { spec: { loadBalancerSourceRanges: ["192.0.2.0/24"] } });
    await annotate("tuned", { "enable-health-monitor": "true", "health-monitor-delay": "7" });
    const monitored = { id, allowed_cidrs: ["192.0.2.0/24"], pool: { monitor: { type: "TCP", delay: 7 } } };
    await expectListeners("tuned", [monitored]);

    await annotate("tuned", { "proxy-protocol": "v2" });
    const proxied = {
      ...monitored,
      pool: { ...monitored.pool, protocol: "PROXYV2" },
      targets: lab.targets(NODES, NODE_PORTS.tuned),
    };
    await expectListeners("tuned", [proxied]);
    const ingress = async () => (await lab.kube.getService("tuned")).status.loadBalancer.ingress;
    await eventually(async () => expect(await ingress()).toEqual([{ ip: addresses.tuned, ipMode: "Proxy" }]));

    await annotate("tuned", { "proxy-protocol": "v3" });
    const refused = { status: "False", message: expect.stringMatching(/proxy-protocol.*v3/) };
    await eventually(async () => expect(await lab.conditionOf("tuned")).toMatchObject(refused));
    expect((await loadBalancerOf("tuned")).listeners).toMatchObject([proxied]);
  });

  test("a guest shares a load balancer, which outlives its owner", async () => {
    const annotations = { [`${PREFIX}/load-balancer-id`]: loadBalancerIDs.owner };
    await lab.kube.createService("guest", { ports: [{ port: 443, nodePort: 30_443 }], annotations });
    addresses.guest = await lab.served("guest");
    expect(addresses.guest).toBe(addresses.owner);
    const guest = {
      protocol_port: 443,
      tags: expect.arrayContaining([nameOf("guest")]),
      targets: lab.targets(NODES, 30_443),
    };
    await expectListeners("owner", [{ protocol_port: 80 }, guest]);

    await lab.remove("owner");
    await expectListeners("owner", [guest]);
    const { tags, vip_port_id } = await loadBalancerOf("owner");
    expect(tags.filter((tag) => tag.startsWith("kube_service_"))).toEqual([nameOf("guest")]);
    expect(await floatingIPOf("guest")).toMatchObject({ port_id: vip_port_id });
  });

  test("a member, a listener and a floating IP that are removed by hand come back", async () => {
    const { must, changeLoadBalancer } = lab.cloud;
    const {
      vip_port_id,
      listeners: [{ id, pool }],
    } = await loadBalancerOf("drifting");
    const whole = [{ protocol_port: 80, targets: lab.targets(NODES, NODE_PORTS.drifting) }];
    await changeLoadBalancer(loadBalancerIDs.drifting, "DELETE", `/pools/${pool.id}/members/${pool.members[0].id}`);
    await expectListeners("drifting", whole);

    const floating = await floatingIPOf("drifting");
    await must("neutron", "PUT", `/floatingips/${floating.id}`, { floatingip: { port_id: null } });
    await changeLoadBalancer(loadBalancerIDs.drifting, "DELETE", `/listeners/${id}`);
    await expectListeners("drifting", whole);
    await eventually(async () => expect(await floatingIPOf("drifting")).toMatchObject({ port_id: vip_port_id }));
    await eventually(async () => expect((await settled("drifting")).pools).toHaveLength(1));
  });

  test("a Service moves to the gateway and back with its floating IP", async () => {
    const { id } = await floatingIPOf("moving");
    const shown = new Set();
    (await lab.cluster.watch("/api/v1/services")).on("change", ({ metadata, status }) => {
      if (metadata.name === "moving") shown.add(status.loadBalancer.ingress?.[0]?.ip);
    });
    const moveTo = (backend: string) =>
      lab.kube.patchService("moving", { metadata: { annotations: { "berth-ccm.dev/backend": backend } } });
    const own = () => lab.cloud.list("octavia", "loadbalancers", `name=${nameOf("moving")}`);

    await moveTo("gateway");
    await eventually(async () => expect(await own()).toEqual([]));
    const onGateway = await floatingIPOf("moving");
    expect(gateway.table().services["default/moving"]).toMatchObject([{ address: onGateway.fixed_ip_address }]);

    await moveTo("octavia");
    await eventually(async () => {
      expect((await lab.cloud.api("neutron", "GET", `/ports/${onGateway.port_id}`)).status).toBe(404);
    });
    await noteLoadBalancer("moving");
    await expectListeners("moving", [{ targets: lab.targets(NODES, NODE_PORTS.moving) }]);
    expect(await floatingIPOf("moving")).toMatchObject({ id, port_id: (await loadBalancerOf("moving")).vip_port_id });
    expect(gateway.table().services).toEqual({});
    expect(shown).toEqual(new Set([addresses.moving]));
  });
});

test("deleting the Services leaves nothing behind", async () => {
  await Promise.all([...NAMES, "guest"].map(lab.remove));
  expect(await lab.loadBalancers()).toEqual([]);
  expect(await lab.cloud.floatingIPs()).toEqual([]);
  expect(await lab.cloud.ports()).toEqual([]);
  const left = await groups();
  expect(left.map(({ name }) => name)).toEqual(["default"]);
  for (const { portID } of Object.values(lab.servers)) {
    expect((await lab.cloud.must("neutron", "GET", `/ports/${portID}`)).port.security_groups).toEqual([left[0].id]);
  }
});
