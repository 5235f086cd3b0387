import { Checker } from "./checker.ts";
import type { Node, Service } from "./objects.ts";
import type { Cloud, ClusterState, Reading, Resource, Rule } from "./state.ts";

export const BERTH = { berth: "blue" };

export const inCluster = (parts: Partial<ClusterState>): Reading => ({ clusters: { blue: parts } });
export const withObjects = (...objects: ClusterState["objects"]): Reading => inCluster({ objects });

/** A checker that has seen the scenario set this up. */
export function checkerOn(cloud: Partial<Cloud>, cluster: Partial<ClusterState> = {}): Checker {
  const checker = new Checker();
  checker.observe({ cloud, ...inCluster(cluster) }, "scenario");
  return checker;
}

export const rulesOf = ({ violations }: Checker): Rule[] => violations.map(({ rule }) => rule);

type Extras<T extends Service | Node> = { metadata?: Partial<T["metadata"]>; spec?: T["spec"] };

export const service = (name: string, ip?: string, { metadata, spec }: Extras<Service> = {}): Service => ({
  kind: "Service",
  metadata: { name, namespace: "shop", uid: `uid-${name}`, ...metadata },
  spec: { type: "LoadBalancer", ports: [{ port: 80 }], ...spec },
  status: { loadBalancer: { ingress: ip ? [{ ip }] : [] } },
});

export const node = (ready: boolean, { metadata, spec }: Extras<Node> = {}): Node => ({
  kind: "Node",
  metadata: { name: "worker", uid: "uid-worker", ...metadata },
  spec: { providerID: "openstack:///server", podCIDRs: ["10.244.1.0/24"], ...spec },
  status: { addresses: [{ address: "10.0.0.5" }], conditions: [{ type: "Ready", status: ready ? "True" : "Unknown" }] },
});

export const port = (id: string, address: string, fields: Partial<Resource> = {}): Resource => ({
  id,
  fixed_ips: [{ ip_address: address }],
  ...fields,
});

export const floatingIP = (id: string, address: string, on?: Resource): Resource => ({
  id,
  floating_ip_address: address,
  port_id: on?.id ?? null,
  fixed_ip_address: on?.fixed_ips?.[0]?.ip_address ?? null,
});

export const pairs = (...addresses: string[]) => ({
  allowed_address_pairs: addresses.map((ip_address) => ({ ip_address })),
});

export const PUBLIC = "203.0.113.7";
export const SERVER: Resource = { id: "server", name: "worker", status: "ACTIVE" };
export const VIP = port("vip", "10.0.0.9");
export const FORWARD = { address: "10.0.0.9", protocol: "TCP", port: 80 };
export const BALANCER: Resource = { id: "lb", name: "web", vip_port_id: "vip", provisioning_status: "ACTIVE" };
export const LISTENER: Resource = { id: "http", protocol: "HTTP", protocol_port: 80, loadbalancers: [{ id: "lb" }] };

/** A checker that has seen berth serve `shop/web` at `PUBLIC`. */
export function serving(backEnd: "gateway" | "octavia"): Checker {
  const checker = checkerOn({}, { objects: [service("web")] });
  checker.observe({ cloud: { ports: [VIP], floatingips: [floatingIP("fip", PUBLIC, VIP)] } }, BERTH);
  const carried = { cloud: { loadbalancers: [BALANCER], listeners: [LISTENER] } };
  checker.observe(backEnd === "octavia" ? carried : inCluster({ tables: { gw: [FORWARD] } }), BERTH);
  checker.observe(withObjects(service("web", PUBLIC)), BERTH);
  return checker;
}
