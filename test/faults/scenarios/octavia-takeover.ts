import type { Scenario, Stage } from "../scenario.ts";
import { HTTP, leadUp, NODE_PORT, octaviaScene, WEB } from "./octavia-scene.ts";

const FINALIZER = "service.kubernetes.io/load-balancer-cleanup";
const ABOUT = `Kubernetes external service default/${WEB} from cluster kubernetes`;
const MANAGED = "manage-security-groups=true";

interface Naming {
  readonly name: string;
  readonly listener: string;
  readonly pool: string;
  readonly member: string;
  readonly tags?: readonly string[];
  readonly floatingIP: string;
}

/** A Service as a predecessor leaves it: a load balancer, a floating IP, and a security group without rules. */
async function inherited(stage: Stage, namingFor: (uid: string) => Naming) {
  const { cloud, kube, api } = stage;
  const scene = await octaviaScene(stage, MANAGED);
  const { uid } = (await kube.createService(WEB, { ports: [HTTP], finalizers: [FINALIZER] })).metadata;
  const { name, tags, ...naming } = namingFor(uid);
  const members = [{ name: naming.member, address: scene.server.address, protocol_port: NODE_PORT }];
  const default_pool = { name: naming.pool, protocol: "TCP", lb_algorithm: "ROUND_ROBIN", members };
  const listeners = [{ name: naming.listener, protocol: "TCP", protocol_port: 80, tags, default_pool }];
  const balancer = await cloud.createLoadBalancer({ name, description: ABOUT, tags, listeners });
  const { id, floating_ip_address: ip } = await cloud.create("neutron", "floatingip", {
    floating_network_id: cloud.ids.publicNetwork,
    port_id: balancer.vip_port_id,
    description: naming.floatingIP,
  });
  const group = await cloud.create("neutron", "security_group", {
    name: `lb-sg-${uid}-default-${WEB}`,
    description: `Security Group for default/${WEB} Service LoadBalancer in cluster kubernetes`,
  });
  const status = { loadBalancer: { ingress: [{ ip }] } };
  await api("PATCH", `/api/v1/namespaces/default/services/${WEB}/status`, { status });
  stage.inherit(balancer.id, id, group.id);

  const allow = (security_group_id: string, port: number, from: object) =>
    cloud.create("neutron", "security_group_rule", {
      security_group_id,
      direction: "ingress",
      protocol: "tcp",
      port_range_min: port,
      port_range_max: port,
      ...from,
    });
  const guard = (portID: string, groupID: string) =>
    cloud.must("neutron", "PUT", `/ports/${portID}`, { port: { security_groups: [groupID] } });
  const takeOver = { name: "take over", until: () => scene.serves([80]) };
  return { ...scene, balancer, ip, group, allow, guard, takeOver };
}

async function fromOCCM(stage: Stage) {
  const name = `kube_service_kubernetes_default_${WEB}`;
  const scene = await inherited(stage, () => ({
    name,
    listener: `listener_0_${name}`,
    pool: `pool_0_${name}`,
    member: "node-1",
    tags: [name],
    floatingIP: `Floating IP for ${ABOUT}`,
  }));
  await scene.allow(scene.group.id, NODE_PORT, { remote_ip_prefix: "10.0.0.0/16" });
  await scene.guard(scene.server.portID, scene.group.id);
  const annotations = {
    "loadbalancer.openstack.org/load-balancer-id": scene.balancer.id,
    "loadbalancer.openstack.org/load-balancer-address": scene.ip,
  };
  await stage.kube.patchService(WEB, { metadata: { annotations } });
  return scene;
}

/** Its group guards the VIP, and a rule in the Nodes' own group lets that group in. */
async function fromInTree(stage: Stage) {
  const scene = await inherited(stage, (uid) => {
    const name = `a${uid.replaceAll("-", "")}`.slice(0, 32);
    return {
      name,
      listener: `listener_0_${name}`,
      pool: `pool_0_${name}`,
      member: `member_0_node-1_${name}`,
      floatingIP: "",
    };
  });
  const ofNodes = await stage.cloud.create("neutron", "security_group", { name: "nodes" });
  await scene.guard(scene.server.portID, ofNodes.id);
  await scene.guard(scene.balancer.vip_port_id, scene.group.id);
  await scene.allow(scene.group.id, 80, { remote_ip_prefix: "0.0.0.0/0" });
  stage.inherit((await scene.allow(ofNodes.id, NODE_PORT, { remote_group_id: scene.group.id })).id);
  return scene;
}

export const scenarios: Scenario[] = [
  {
    name: "occm-takeover",
    focus: /:PUT:|^octavia:GET/,
    async arrange(stage) {
      const { berth, takeOver, remove } = await fromOCCM(stage);
      return { berth, steps: [takeOver, leadUp(remove)] };
    },
  },
  {
    // Nothing bears berth's mark, so no resync would collect what the deletion missed.
    name: "occm-deleted-before-takeover",
    focus: /:DELETE:/,
    async arrange(stage) {
      const { berth, isGone } = await fromOCCM(stage);
      await stage.kube.deleteService(WEB);
      return { berth, steps: [{ name: "finish the deletion", until: isGone }] };
    },
  },
  {
    name: "in-tree-takeover",
    focus: /:PUT:|:DELETE:/,
    async arrange(stage) {
      const { berth, takeOver, remove } = await fromInTree(stage);
      return { berth, steps: [takeOver, leadUp(remove)] };
    },
  },
];
