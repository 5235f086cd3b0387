import { isDeepStrictEqual } from "node:util";
import type { Handover, LoadBalancedService, Notice, Pending, Served } from "../../../cloudprovider/loadbalancer.ts";
import { canonicalAddress, familyOf } from "../../../net/address.ts";
import type { Balancer } from "./balancers.ts";
import type { Certificates } from "./certificates.ts";
import type { Change } from "./changes.ts";
import { refusalOf } from "./creation.ts";
import type { PublicAddress } from "./floating/addresses.ts";
import { annotations } from "./model/annotations.ts";
import { ingressOf } from "./model/ingress.ts";
import { memberAddress, selectedNodes } from "./model/members.ts";
import type { Reading } from "./model/settings.ts";
import type { Situation } from "./model/types.ts";
import { wantedOf } from "./model/wanted.ts";
import type { Parts } from "./parts.ts";
import { type Goal, planBalancer, planChildren, planMembers, socketOf } from "./plan.ts";
import type { Progress } from "./progress.ts";
import { RECORD, recordText } from "./record.ts";
import { sharingProblems } from "./sharing.ts";
import { floatingRole, type Home, isOwnListener } from "./tenancy.ts";
import type { Tree } from "./trees.ts";
import { write } from "./writer.ts";

interface Inputs {
  readonly situation: Situation;
  readonly home: Home;
  readonly progress: Progress;
  readonly handover: Handover | undefined;
  readonly certificates: Certificates;
}

/** Stands in for a tree that is known to need nothing. */
const UNREAD: Tree = { branches: [], loosePools: [] };

export const secondVIP = ({ families }: LoadBalancedService, { additional_vips }: Balancer) =>
  additional_vips.find(({ ip_address }) => familyOf(ip_address) === families[1]);

/** One pass over a Service whose load balancer is `ACTIVE`. It makes at most one write to Octavia. */
export class Pass {
  readonly #parts: Parts;
  readonly #inputs: Inputs;
  readonly #goal: Goal;
  readonly #signal: AbortSignal;

  constructor(parts: Parts, inputs: Inputs, signal: AbortSignal) {
    const { situation, home } = inputs;
    const { service, cluster, settings } = situation;
    this.#parts = parts;
    this.#inputs = inputs;
    this.#goal = { service, cluster, home, wanted: wantedOf(situation), serial: settings.serialAPICalls };
    this.#signal = signal;
  }

  async run(reading: Reading): Promise<Served | Pending> {
    const { progress, home } = this.#inputs;
    const { wanted } = this.#goal;
    const asBuilt = isDeepStrictEqual(progress.built, { id: home.balancer.id, listeners: wanted.listeners });
    if (!asBuilt) progress.built = undefined;
    const tree = asBuilt ? UNREAD : await this.#parts.trees.of(home.balancer, this.#signal);
    const refusal = refusalOf(reading.problems) ?? refusalOf(await this.#problems(tree));
    if (refusal) {
      await this.#followNodes(tree);
      throw refusal;
    }

    // A guest that would have no address must leave no trace.
    if (home.role === "guest") await this.#publish();
    const joining = await this.#join();
    if (joining) return joining;
    // Node ports open before members are sent there, but a failure of that must not hold the members up.
    const opening = this.#openNodePorts();
    await Promise.allSettled([opening]);
    const pending = await this.#advance(asBuilt ? [] : planChildren(tree, this.#goal));
    if (pending) return pending;

    const warnings = [...reading.warnings, ...wanted.warnings, ...(await opening), ...progress.conclude()];
    return this.#served([...warnings, ...this.#shortfalls(tree)]);
  }

  async #problems(tree: Tree): Promise<Notice[]> {
    const { situation, certificates } = this.#inputs;
    const { settings } = situation;
    const { wanted } = this.#goal;
    const held = tree.branches.some(({ listener }) => listener.default_tls_container_ref === settings.tls?.ref);
    const ofTLS = held || tree === UNREAD ? [] : await certificates.problems(settings, wanted, this.#signal);
    return [...wanted.problems, ...sharingProblems(situation, this.#goal, tree), ...ofTLS];
  }

  /** A refused Service still loses and gains Nodes, or a typing mistake would become an outage at the next upgrade. */
  async #followNodes(tree: Tree): Promise<void> {
    const changes = planMembers(tree, this.#goal);
    if (changes.length > 0 && this.#goal.wanted.problems.length === 0) await this.#openNodePorts();
    await this.#advance(changes);
  }

  /** Tags the load balancer, and then says on the Service that it is this one. */
  async #join(): Promise<Pending | undefined> {
    const { progress } = this.#inputs;
    const { service, home } = this.#goal;
    const { id, name, project_id: project } = home.balancer;
    const change = planBalancer(this.#goal);
    if (change) {
      const pending = await this.#advance([change]);
      if (!pending) progress.conclude();
      const message = `--cluster-name has changed, so the load balancer ${name} is renamed ${change.body.name}`;
      if (change.body.name) progress.renamed = { reason: "LoadBalancerRename", message };
      return pending;
    }
    progress.failures = 0;
    const record = recordText({ uid: service.uid, project, id, guest: home.role === "guest" });
    await this.#parts.host.annotate(service, { [annotations.loadBalancerID.name]: id, [RECORD]: record }, this.#signal);
    return undefined;
  }

  #advance(changes: readonly Change[]): Promise<Pending | undefined> {
    const target = { balancer: this.#goal.home.balancer, key: this.#goal.service.key };
    return this.#inputs.progress.advance(changes, (change) => write(this.#parts, target, change, this.#signal));
  }

  async #openNodePorts(): Promise<readonly Notice[]> {
    const { service, settings, features, nodes, memberSubnetID } = this.#inputs.situation;
    const inUse = this.#goal.wanted.listeners.flatMap(({ default_pool }) => default_pool.members);
    const families = service.families.filter(
      (family, index) => index === 0 || inUse.some(({ address }) => familyOf(address) === family),
    );
    const members = selectedNodes(settings, nodes).flatMap((node) =>
      families
        .flatMap((family) => memberAddress(node, family) ?? [])
        .map((address) => ({ node: node.name, address, providerID: node.providerID })),
    );
    const managed = settings.manageSecurityGroups;
    const request = { service, managed, memberSubnetID, members, preservesClientIP: features.ovn };
    return (await this.#parts.groups.ensure(request, this.#signal)).warnings;
  }

  #vips(): string[] {
    const { service, home } = this.#goal;
    const second = secondVIP(service, home.balancer);
    return [home.balancer.vip_address, ...(second ? [second.ip_address] : [])];
  }

  #publish(): Promise<PublicAddress> {
    const { situation, home, handover } = this.#inputs;
    const { service, settings } = situation;
    const { internal, floating } = settings;
    const { vip_port_id: portID, vip_address, name: balancerName } = home.balancer;
    const address = this.#vips().find((vip) => familyOf(vip) === "IPv4") ?? vip_address;
    const tenancy = { service, role: floatingRole(service, home), keep: floating.keep, balancerName };
    const request = { ...tenancy, vip: { portID, address }, internal, source: floating, handover };
    return this.#parts.floating.ensure(request, this.#signal);
  }

  async #served(warnings: readonly Notice[]): Promise<Served> {
    const { situation, progress } = this.#inputs;
    const { service, settings } = situation;
    const { address, warnings: ofAddress } = await this.#publish();
    await this.#parts.host.annotate(service, { [annotations.loadBalancerAddress.name]: address }, this.#signal);
    const addresses = this.#vips().map((vip) => (familyOf(vip) === "IPv4" ? address : vip));
    return {
      kind: "served",
      ingress: ingressOf(settings, addresses),
      warnings: [...warnings, ...ofAddress, ...(progress.renamed ? [progress.renamed] : [])],
    };
  }

  /** What is not as asked, and no write of berth's would put right. */
  #shortfalls({ branches }: Tree): Notice[] {
    const { requestedAddress, internal } = this.#inputs.situation.settings;
    const { home, cluster } = this.#goal;
    const notices = branches
      .filter(({ listener }) => isOwnListener(listener, home, cluster))
      .filter(({ listener, pool, monitor }) =>
        [listener, pool, monitor].some((c) => c?.provisioning_status === "ERROR"),
      )
      .map(({ listener }) => ({
        reason: "LoadBalancerDegraded",
        message: `Octavia has ${socketOf(listener)} in ERROR; delete the listener ${listener.id} to have it made again`,
      }));
    if (this.#inputs.situation.nodes.length === 0) {
      notices.push({
        reason: "UnAvailableLoadBalancer",
        message: "no Node is eligible, so the members stay as they are",
      });
    }
    const vip = home.balancer.vip_address;
    if (requestedAddress && (internal || familyOf(vip) === "IPv6") && requestedAddress !== canonicalAddress(vip)) {
      const message = `spec.loadBalancerIP is ${requestedAddress}, but a load balancer keeps its own address, ${vip}; create the Service anew`;
      notices.push({ reason: "AddressUnavailable", message });
    }
    return notices;
  }
}
