import type { Cloud } from "../support/cloud.ts";
import { POLICIES, POOLS, SETS } from "../support/interface-api.ts";
import type { ApiServer } from "./api-server.ts";
import { Checker, type Forward, type Writer } from "./checker/checker.ts";

/** Where one cluster's part of the state is read. */
export interface Sources {
  readonly server: ApiServer;
  readonly crds: boolean;
  readonly gateways: (() => Forward[] | undefined)[];
  readonly sinks: (() => object[])[];
  leases: readonly string[];
}

const NEUTRON = ["ports", "floatingips", "routers", "security-groups", "security-group-rules"];
const OCTAVIA = ["listeners", "pools", "healthmonitors"];

/** All that the project holds, as the checker takes it. */
export async function readCloud({ list, must, api, ids }: Cloud) {
  const lists = async (service, plurals: string[], query?: string) =>
    Object.fromEntries(
      await Promise.all(plurals.map(async (name) => [name.replaceAll("-", "_"), await list(service, name, query)])),
    );
  const [neutron, { servers }, loadbalancers] = await Promise.all([
    lists("neutron", NEUTRON, `project_id=${ids.project}`),
    must("nova", "GET", "/servers/detail", undefined, { "openstack-api-version": "compute 2.52" }),
    list("octavia", "loadbalancers"),
  ]);
  const parts = loadbalancers.length > 0 ? await lists("octavia", OCTAVIA) : {};
  const { listeners = [], pools = [], healthmonitors = [] } = parts;
  // On the lab a pool can go between two reads.
  const membersOf = async ({ id }) =>
    ((await api("octavia", "GET", `/pools/${id}/members`)).body.members ?? []).map((one) => ({
      ...one,
      pool_id: id,
    }));
  const members = (await Promise.all(pools.map(membersOf))).flat();
  return { ...neutron, servers, loadbalancers, listeners, pools, healthmonitors, members };
}

/** Reads the cloud, the API servers, the gateways and the sinks over their APIs, and tells the checker. */
export class Witness {
  readonly checker = new Checker();
  readonly clusters = new Map<string, Sources>();
  readonly #cloud: Cloud;
  #lastCloud = "";
  readonly #lastLists = new Map<string, unknown[]>();

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
  }

  async readAll(writer: Writer) {
    const [cloud, clusters] = await Promise.all([this.#readCloud(), this.#readClusters()]);
    this.checker.observe({ cloud, clusters }, writer);
  }

  async readCloud(writer: Writer) {
    const cloud = await this.#readCloud();
    if (cloud) this.checker.observe({ cloud }, writer);
  }

  async readClusters(writer: Writer) {
    this.checker.observe({ clusters: await this.#readClusters() }, writer);
  }

  /** Undefined if nothing has changed. */
  async #readCloud() {
    const cloud = await readCloud(this.#cloud);
    const [last, text] = [this.#lastCloud, JSON.stringify(cloud)];
    this.#lastCloud = text;
    return text === last ? undefined : cloud;
  }

  async #readClusters() {
    const clusters = {};
    for (const [id, { server, crds, gateways, sinks, leases }] of this.clusters) {
      const kinds = ["/api/v1/services", "/api/v1/nodes", ...(crds ? [POLICIES, SETS, POOLS] : [])];
      const lists = await Promise.all(kinds.map((kind) => server.list(kind)));
      const isNew = lists.some((items, index) => items !== this.#lastLists.get(id)?.[index]);
      this.#lastLists.set(id, lists);
      const named = withNames(lists[0]);
      clusters[id] = {
        ...(isNew && { objects: lists.flat().map(withoutServerPort) }),
        tables: Object.fromEntries(gateways.map((read, index) => [`gateway-${index + 1}`, read()?.map(named)])),
        deliveries: Object.fromEntries(sinks.map((read, index) => [`sink-${index + 1}`, read()])),
        leases,
      };
    }
    return clusters;
  }
}

/** Each API server has a port of its own, which its Service shows, and a clean run may have had another server. */
function withoutServerPort(object) {
  const { kind, metadata, spec } = object;
  if (kind !== "Service" || metadata.namespace !== "default" || metadata.name !== "kubernetes") return object;
  return { ...object, spec: { ...spec, ports: spec.ports.map((port) => ({ ...port, targetPort: 0 })) } };
}

/** The API server draws node ports and cluster IPs at random, so backends are compared by whose they are. */
function withNames(services) {
  const names = new Map<unknown, string>();
  for (const { metadata, spec } of services) {
    for (const { port, nodePort } of spec.ports ?? []) names.set(nodePort, `node port of ${metadata.name}:${port}`);
    for (const ip of spec.clusterIPs ?? []) names.set(ip, `cluster IP of ${metadata.name}`);
    names.set(spec.healthCheckNodePort, `health port of ${metadata.name}`);
  }
  names.delete(undefined);
  return (forward: Forward): Forward => ({
    ...forward,
    backends: JSON.parse(JSON.stringify(forward.backends, (_key, value) => names.get(value) ?? value)),
  });
}
