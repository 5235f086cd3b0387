import type { Notice, ServicePort } from "../../cloudprovider/loadbalancer.ts";
import type { GatewayConfig } from "../../config/config.ts";
import { familyOf } from "../../net/address.ts";
import type { Endpoint, Frontend } from "../../wire/table.ts";
import { clusterIPLayer } from "./cluster-ip.ts";
import type { Layer, Situation } from "./layer.ts";
import { nodePortLayer } from "./node-port.ts";
import { podLayer } from "./pod.ts";

export const LAYERS: Readonly<Record<GatewayConfig["backendLayer"], Layer>> = {
  NodePort: nodePortLayer,
  ClusterIP: clusterIPLayer,
  Pod: podLayer,
};

/** For one Service on one address. A table too large to send would stop every Service. */
const MOST_BACKENDS = 50_000;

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
    const all = ports.map((port) => ({
      address,
      protocol: port.protocol,
      port: port.port,
      ...routing.target(port),
      sourceRanges: ranges,
      sticky: clientIPAffinity,
    }));
    if (all.reduce((sum, one) => sum + listed(one).length, 0) <= MOST_BACKENDS) return all;
    const each = Math.floor(MOST_BACKENDS / all.length) || 1;
    const message = `its ports times its backends exceed ${MOST_BACKENDS}, so each port uses only ${each}; split the Service`;
    warnings.push({ reason: "TooManyBackends", message });
    return all.map((frontend, index) => thinned(frontend, each, index));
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

const listed = ({ backends }: Frontend): readonly Endpoint[] => (backends.kind === "nodes" ? [] : backends.endpoints);

/** Each port begins where the one before ended, so that together they still use all backends. */
function thinned(frontend: Frontend, most: number, index: number): Frontend {
  const all = listed(frontend);
  if (all.length <= most) return frontend;
  const start = (index * most) % all.length;
  return { ...frontend, backends: { kind: "endpoints", endpoints: [...all, ...all].slice(start, start + most) } };
}
