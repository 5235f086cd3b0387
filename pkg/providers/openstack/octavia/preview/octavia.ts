import * as shapes from "../../../../openstack/octavia-shapes.ts";
import type { OpenStack } from "../../../../openstack/openstack.ts";
import type { Clock } from "../../../../runtime/clock.ts";
import type { Balancer } from "../balancers.ts";
import type { Change } from "../changes.ts";
import type { Cloud } from "../cloud.ts";
import type { Surroundings } from "../parts.ts";
import { type Tree, Trees } from "../trees.ts";
import { DraftCollection } from "./collection.ts";
import { Draft, newID } from "./draft.ts";
import type { DraftNeutron } from "./neutron.ts";
import { made, treeAfter, treeOf } from "./tree-changes.ts";

/** A monitor port that was not read is one that no monitor uses, and is taken to be unset. */
const withMonitorPorts = ({ branches, loosePools }: Tree): Tree => ({
  branches: branches.map((branch) => ({
    ...branch,
    members: branch.members.map((member) => ({ ...member, monitor_port: member.monitor_port ?? null })),
  })),
  loosePools,
});

/** Octavia as the passes would leave it. It takes every write, and carries it out at once. */
export class DraftOctavia {
  readonly balancers: DraftCollection<Balancer>;
  /** By load balancer. */
  readonly children = new Draft<Tree>();
  /** The load balancers that the passes take for busy, since they have written to them. */
  readonly busy = new Set<string>();
  readonly calls: Cloud["octavia"];
  /** A draft is never out of date, so only `of` has work to do. */
  readonly trees: Surroundings["trees"] = {
    of: (balancer, signal) => this.#treeOf(balancer, signal),
    touch() {},
    touchMembers() {},
    forget() {},
    async refresh() {},
  };
  readonly #cloud: OpenStack;
  readonly #neutron: DraftNeutron;
  readonly #real: Trees;
  readonly #reads = new Map<string, Promise<Tree>>();

  constructor(cloud: OpenStack, neutron: DraftNeutron, clock: Clock) {
    this.#cloud = cloud;
    this.#neutron = neutron;
    this.balancers = new DraftCollection(cloud, cloud.octavia.loadBalancers);
    this.#real = new Trees(cloud, { peek: (id) => this.balancers.get(id) }, clock);
    this.calls = {
      version: (signal) => cloud.octavia.version(signal),
      loadBalancers: {
        list: (_, signal) => this.balancers.list(signal),
        get: (id, signal) => this.balancers.find(id, signal),
        create: (body, signal) => this.#create(body, signal),
      },
    };
  }

  async send(balancer: Balancer, change: Change, signal: AbortSignal): Promise<void> {
    const { id } = balancer;
    const tree = await this.#treeOf(balancer, signal);
    this.busy.add(id);
    if (change.kind === "update load balancer") {
      await this.balancers.update(id, change.body, signal);
    } else if (change.kind === "delete load balancer") {
      this.balancers.write(id, undefined);
      this.children.write(id, undefined);
      await this.#neutron.vacate(balancer.vip_port_id, signal);
    } else {
      this.children.write(id, treeAfter(tree, change));
    }
  }

  async #treeOf(balancer: Balancer, signal: AbortSignal): Promise<Tree> {
    const { id } = balancer;
    if (!this.children.knows(id)) {
      const read = this.#reads.get(id) ?? this.#real.inFull(balancer, signal);
      this.#reads.set(id, read);
      this.children.learn(id, withMonitorPorts(await read));
    }
    return this.children.get(id) ?? treeOf({});
  }

  /** An address that Neutron would choose is given in words. Those hold its subnet's range, and so show its family. */
  async #create(body: shapes.LoadBalancerBody, signal: AbortSignal): Promise<Balancer> {
    const { subnets, ports } = this.#neutron.calls;
    const all = await subnets.list({}, signal);
    const port = body.vip_port_id === undefined ? undefined : await ports.get(body.vip_port_id, signal);
    const addressIn = (id: string | undefined): string =>
      port?.fixed_ips.find(({ subnet_id }) => subnet_id === id)?.ip_address ??
      `a new address in ${all.find((subnet) => subnet.id === id)?.cidr ?? `the network ${body.vip_network_id}`}`;
    const vip_subnet_id =
      body.vip_subnet_id ?? all.find((one) => one.network_id === body.vip_network_id && one.ip_version === 4)?.id;
    const balancer = shapes.loadBalancer.parse({
      ...made(body),
      project_id: await this.#cloud.projectID(signal),
      listeners: [],
      vip_subnet_id,
      vip_port_id: body.vip_port_id ?? newID(),
      vip_address: body.vip_address ?? addressIn(vip_subnet_id),
      additional_vips: body.additional_vips?.map(({ subnet_id }) => ({ subnet_id, ip_address: addressIn(subnet_id) })),
    });
    this.children.write(balancer.id, treeOf(body));
    return this.balancers.put(balancer);
  }
}
