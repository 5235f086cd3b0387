import type { Notice, ServicePort } from "../../cloudprovider/loadbalancer.ts";
import type { GatewayConfig } from "../../config/config.ts";
import { familyOf } from "../../net/address.ts";
import type { Frontend } from "../../wire/table.ts";
import { clusterIPLayer } from "./cluster-ip.ts";
import type { Layer, Situation } from "./layer.ts";
import { nodePortLayer } from "./node-port.ts";
import { podLayer } from "./pod.ts";

export const LAYERS: Readonly<Record<GatewayConfig["backendLayer"], Layer>> = {
  NodePort: nodePortLayer,
  ClusterIP: clusterIPLayer,
  Pod: podLayer,
};

/** Those of a Service's ports that it has on one address. */
export interface Binding {
  readonly address: string;
  readonly ports: readonly ServicePort[];
}

export interface Model {
  readonly frontends: readonly Frontend[];
  /** What the Service asks of its traffic and does not get, each once. */
  readonly warnings: readonly Notice[];
}

/** A Service's forwards on all its addresses. */
export function modelOf(layer: Layer, situation: Situation, bindings: readonly Binding[]): Model {
  const { sourceRanges, clientIPAffinity, affinityTimeoutSeconds } = situation.service;
  const warnings: Notice[] = [];
  const frontends = bindings.flatMap(({ address, ports }) => {
    const family = familyOf(address);
    const routing = layer.route(situation, family);
    const ranges = sourceRanges?.filter((range) => familyOf(range) === family);
    warnings.push(...routing.warnings);
    if (sourceRanges?.length && !ranges?.length) {
      const message = `no source range is of ${family}, so its ${family} address admits nobody; add one to open it`;
      warnings.push({ reason: "NoSourceRangeOfFamily", message });
    }
    return ports.map((port) => ({
      address,
      protocol: port.protocol,
      port: port.port,
      ...routing.target(port),
      sourceRanges: ranges,
      sticky: clientIPAffinity,
    }));
  });
  // Behind a cluster IP it is kube-proxy that keeps the affinity, and its timeout.
  if (clientIPAffinity && affinityTimeoutSeconds !== undefined && layer !== clusterIPLayer) {
    const message =
      `the affinity timeout of ${affinityTimeoutSeconds} s is not honoured: the gateways keep a client with one backend ` +
      "for as long as the backends stay the same; remove spec.sessionAffinityConfig";
    warnings.push({ reason: "AffinityTimeoutIgnored", message });
  }
  return { frontends, warnings: [...new Map(warnings.map((one) => [one.message, one])).values()] };
}
