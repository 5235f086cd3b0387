import { isDeepStrictEqual } from "node:util";
import type { InterfacePolicy } from "../../apis/interface-policy.ts";
import type { NodeInterfaceSet } from "../../apis/node-interface-set.ts";
import { interfacePolicies, nodeInterfaceSets } from "../../apis/resources.ts";
import type { Interfaces } from "../../cloudprovider/interfaces.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Node } from "../../kube/objects.ts";
import { nodes } from "../../kube/resources.ts";
import { canonicalAddress } from "../../net/address.ts";
import { MultiMap } from "../endpoints/multimap.ts";
import type { Wants } from "./policy/wanted.ts";
import type { Situation } from "./situation.ts";

export interface Caches {
  readonly nodes: Informer<Node>;
  readonly sets: Informer<NodeInterfaceSet>;
  readonly policies: Informer<InterfacePolicy>;
}

export function primaryAddressOf({ status }: Node): string | undefined {
  const first = status.addresses?.find(({ type }) => type === "InternalIP");
  return first && canonicalAddress(first.address);
}

/** All that a pass reads of a Node. A heartbeat changes none of it. */
export const inputsOf = (node: Node | undefined) =>
  node && [
    node.metadata.uid,
    node.metadata.labels,
    node.spec.providerID,
    primaryAddressOf(node),
    node.status.allocatable?.pods,
  ];

/** What Kubernetes holds about each server. */
export class Roster {
  readonly #kube: KubeClient;
  readonly #caches: Caches;
  readonly #interfaces: Pick<Interfaces, "canonical">;
  readonly #wants: Pick<Wants, "wantedOn">;
  /** Names, by canonical providerID. */
  readonly #byNode = new MultiMap<string>();
  readonly #bySet = new MultiMap<string>();

  constructor(
    kube: KubeClient,
    caches: Caches,
    interfaces: Pick<Interfaces, "canonical">,
    wants: Pick<Wants, "wantedOn">,
  ) {
    this.#kube = kube;
    this.#caches = caches;
    this.#interfaces = interfaces;
    this.#wants = wants;
    const index =
      (names: MultiMap<string>) => (previous?: Node | NodeInterfaceSet, current?: Node | NodeInterfaceSet) => {
        if (previous?.spec.providerID === current?.spec.providerID) return;
        const [before, after] = [this.serverOf(previous), this.serverOf(current)];
        if (previous && before) names.delete(before, previous.metadata.name);
        if (current && after) names.add(after, current.metadata.name);
      };
    caches.nodes.onChange(index(this.#byNode));
    caches.sets.onChange(index(this.#bySet));
  }

  /** The canonical providerID, if the object has one of this cloud. */
  serverOf(object: Node | NodeInterfaceSet | undefined): string | undefined {
    return object?.spec.providerID ? this.#interfaces.canonical(object.spec.providerID) : undefined;
  }

  /** The names of the server's Nodes and sets. */
  namesOf(providerID: string): string[] {
    return [...new Set([...this.#byNode.get(providerID), ...this.#bySet.get(providerID)])];
  }

  elsewhere(name: string, providerID: string): Situation["elsewhere"] {
    const others = <T>(names: MultiMap<string>, cache: { get(name: string): T | undefined }): T[] =>
      names.get(providerID).flatMap((other) => (other === name ? [] : (cache.get(other) ?? [])));
    const wanted = others(this.#byNode, this.#caches.nodes).map((node) => this.#wants.wantedOn(node));
    const entries = others(this.#bySet, this.#caches.sets).flatMap(({ spec }) => spec.interfaces);
    return {
      slots: new Set(wanted.flatMap(({ slots }) => slots.map(({ slot }) => slot))),
      portIDs: new Set(entries.map(({ portID }) => portID)),
      frozen: new Set(wanted.flatMap(({ frozen }) => [...frozen])),
    };
  }

  /**
   * Asks the API server itself whether the Node, the set and those policies are as a pass took them to be. Each cache
   * lags in its own way, so together they can show a state that never was.
   */
  async confirms(
    name: string,
    seen: { readonly node: Node | undefined; readonly set: NodeInterfaceSet | undefined },
    policies: ReadonlyMap<string, InterfacePolicy | undefined>,
    signal: AbortSignal,
  ): Promise<boolean> {
    const version = (object?: InterfacePolicy | NodeInterfaceSet) => [
      object?.metadata.uid,
      object?.metadata.generation,
    ];
    const same = await Promise.all([
      this.#kube.get(nodes, { name }, signal).then((node) => isDeepStrictEqual(inputsOf(node), inputsOf(seen.node))),
      this.#kube
        .get(nodeInterfaceSets, { name }, signal)
        .then((set) => isDeepStrictEqual(version(set), version(seen.set))),
      ...Array.from(policies, async ([policy, cached]) =>
        isDeepStrictEqual(version(await this.#kube.get(interfacePolicies, { name: policy }, signal)), version(cached)),
      ),
    ]);
    return same.every(Boolean);
  }
}
