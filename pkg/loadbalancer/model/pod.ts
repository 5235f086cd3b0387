import { type IngressRule, preferReady, type ServiceEndpoint } from "../../cloudprovider/endpoints.ts";
import type { Notice, ServicePort } from "../../cloudprovider/loadbalancer.ts";
import { type Family, familyOf } from "../../net/address.ts";
import type { Endpoint, Protocol } from "../../wire/table.ts";
import type { Layer } from "./layer.ts";

/** For one Service and family. Ranges multiply by pods and ports, and a table too large to send would stop every Service. */
const MOST_RANGES = 50_000;

/** Straight to the Service's pods, which the gateways must have a route to. */
export const podLayer: Layer = {
  reads: () => "endpoints and policies",

  route({ service, endpoints: reading }, family) {
    if (reading?.kind !== "known") throw new Error(`the endpoints of ${service.key} are not known`);
    const warnings: Notice[] = reading.policyProblems.map((message) => ({ reason: "InvalidNetworkPolicy", message }));
    if (reading.firstFamilyOnly && family !== service.families[0]) {
      const message = `${family} connections are rejected: ${reading.firstFamilyOnly}`;
      warnings.push({ reason: "EndpointsUnavailable", message });
    }

    const candidates = reading.endpoints
      .filter(({ address }) => familyOf(address) === family)
      .sort((a, b) => Number(a.address > b.address) - Number(a.address < b.address));
    const admission = new Admission(family);
    const lists = new Map(service.ports.map((port) => [port.name, backendsOf(candidates, port, admission)]));
    const ranges = [...lists.values()].flat().reduce((sum, { allowed }) => sum + (allowed?.length ?? 0), 0);
    if (ranges > MOST_RANGES) {
      for (const [name, list] of lists)
        lists.set(
          name,
          list.filter(({ allowed }) => !allowed),
        );
      const message =
        `its NetworkPolicies come to over ${MOST_RANGES} ${family} ranges across its pods and ports, so the pods that ` +
        "they restrict get no traffic; use fewer ipBlocks and exceptions, or spec.loadBalancerSourceRanges";
      warnings.push({ reason: "NetworkPolicyTooLarge", message });
    }
    return { warnings, target: ({ name }) => ({ backends: { kind: "endpoints", endpoints: lists.get(name) ?? [] } }) };
  },
};

function backendsOf(
  candidates: readonly ServiceEndpoint[],
  { name, protocol }: ServicePort,
  admission: Admission,
): Endpoint[] {
  const backends = new Map<string, Endpoint>();
  for (const { address, ports, rules } of preferReady(candidates.filter(({ ports }) => ports.has(name)))) {
    const port = ports.get(name) ?? 0;
    const allowed = rules && admission.allowed(rules, protocol, port);
    backends.set(`${address} ${port}`, allowed ? { address, port, allowed } : { address, port });
  }
  return [...backends.values()];
}

/** Unites the sources of rules, once for each combination: most pods and ports of a Service have the same. */
class Admission {
  readonly #family: Family;
  readonly #numbers = new Map<readonly string[], number>();
  readonly #unions = new Map<string, readonly string[] | undefined>();

  constructor(family: Family) {
    this.#family = family;
  }

  /** The clients that may reach a port of a pod. Undefined is everyone. */
  allowed(rules: readonly IngressRule[], protocol: Protocol, port: number): readonly string[] | undefined {
    const lists = rules
      .filter(
        ({ ports }) => ports?.some((one) => one.protocol === protocol && one.first <= port && port <= one.last) ?? true,
      )
      .map(({ sources }) => sources);
    for (const list of lists) if (!this.#numbers.has(list)) this.#numbers.set(list, this.#numbers.size);
    const combination = lists.map((list) => this.#numbers.get(list)).join();
    if (!this.#unions.has(combination)) {
      const union = [...new Set(lists.flat())].filter((range) => familyOf(range) === this.#family).sort();
      this.#unions.set(combination, union.some((range) => range.endsWith("/0")) ? undefined : union);
    }
    return this.#unions.get(combination);
  }
}
