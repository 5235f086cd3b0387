import type { KnownEndpoints, ServiceEndpoint } from "../../cloudprovider/endpoints.ts";
import { type NetworkPolicy, networkPolicies, type Pod, pods } from "../../kube/backends.ts";
import { keyOf } from "../../kube/resources.ts";
import { selects } from "../../kube/selector.ts";
import { canonicalAddress } from "../../net/address.ts";
import { Feed, type FeedParts } from "./feed.ts";
import type { Member } from "./members.ts";
import { type CompiledPolicy, compile, restrictsIngress, rulesFor } from "./policy.ts";

const podTopic = (key: string): string => `pod ${key}`;
const addressTopic = (address: string): string => `address ${address}`;
const namespaceTopic = (namespace = ""): string => `namespace ${namespace}`;

function topicsOfPod(pod: Pod): string[] {
  const own = pod.spec.hostNetwork ? [] : (pod.status.podIPs ?? []);
  return [podTopic(keyOf(pod)), ...own.map(({ ip }) => addressTopic(canonicalAddress(ip) ?? ip))];
}

/** Works out which clients NetworkPolicy lets reach each endpoint. */
export class Isolation {
  readonly pods: Feed<Pod>;
  readonly policies: Feed<NetworkPolicy>;
  /** Filled on first use, so a policy that selects no served pod is never compiled. */
  readonly #compiled = new WeakMap<NetworkPolicy, CompiledPolicy>();

  constructor(parts: FeedParts) {
    this.pods = new Feed(pods, topicsOfPod, parts);
    const topicsOf = (policy: NetworkPolicy): string[] =>
      restrictsIngress(policy) ? [namespaceTopic(policy.metadata.namespace)] : [];
    this.policies = new Feed(networkPolicies, topicsOf, parts);
  }

  /** Adds to `topics` all that the answer depends on. */
  apply(members: readonly Member[], topics: Set<string>): Pick<KnownEndpoints, "endpoints" | "policyProblems"> {
    const problems = new Set<string>();
    const endpoints = members.flatMap((member): ServiceEndpoint | [] => {
      const pod = this.#podOf(member, topics);
      if (pod === "awaited") return [];
      if (!pod) return member;
      const { namespace, labels } = pod.metadata;
      const selecting = this.#policiesIn(namespace, topics)
        .filter(({ spec }) => selects(spec.podSelector, labels))
        .map((policy) => this.#compile(policy));
      for (const problem of selecting.flatMap((policy) => policy.problems)) problems.add(problem);
      return selecting.length === 0 ? member : { ...member, rules: selecting.flatMap((one) => rulesFor(one, pod)) };
    });
    return { endpoints, policyProblems: [...problems].sort() };
  }

  /** A slice written by hand may name no pod, or another than the one with that address, so the address decides. */
  #podOf({ address, pod: named }: Member, topics: Set<string>): Pod | "awaited" | undefined {
    const look = (topic: string): Pod[] => {
      topics.add(topic);
      return this.pods.get(topic);
    };
    const holders = look(addressTopic(address));
    if (!named) return holders[0];
    const pod = look(podTopic(keyOf({ metadata: named }))).find(
      ({ metadata }) => !named.uid || metadata.uid === named.uid,
    );
    if (!pod && this.#policiesIn(named.namespace, topics).length > 0) return "awaited";
    return holders.find((holder) => holder === pod) ?? holders[0] ?? pod;
  }

  #policiesIn(namespace: string | undefined, topics: Set<string>): NetworkPolicy[] {
    const topic = namespaceTopic(namespace);
    topics.add(topic);
    return this.policies.get(topic);
  }

  #compile(policy: NetworkPolicy): CompiledPolicy {
    const compiled = this.#compiled.get(policy) ?? compile(policy);
    this.#compiled.set(policy, compiled);
    return compiled;
  }
}
