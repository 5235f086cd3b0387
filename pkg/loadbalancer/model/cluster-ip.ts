import type { Notice } from "../../cloudprovider/loadbalancer.ts";
import { familyOf } from "../../net/address.ts";
import { type Layer, NOWHERE } from "./layer.ts";

/** To the Service's cluster IP, which the gateways must have a route to. */
export const clusterIPLayer: Layer = {
  reads: () => "nothing",

  route({ service }, family) {
    const warnings: Notice[] = [];
    const warn = (reason: string, message: string): void => void warnings.push({ reason, message });
    const address = service.clusterIPs.find((one) => familyOf(one) === family);
    if (address === undefined) {
      warn("NoClusterIP", `it has no ${family} cluster IP, so ${family} connections are rejected; see spec.ipFamilies`);
    }
    if (service.externalTrafficPolicy === "Local") {
      const why = "the gateways forward to the cluster IP, to which externalTrafficPolicy: Local does not apply";
      warn("TrafficPolicyIgnored", `${why}; set it to Cluster`);
    }
    if (service.clientIPAffinity) {
      const why = "sessionAffinity is left to the cluster IP, which takes a masquerading gateway for one client";
      warn("AffinityByGateway", `${why} and sends all its traffic to one pod`);
    }
    return {
      warnings,
      target: ({ port }) => (address ? { backends: { kind: "endpoints", endpoints: [{ address, port }] } } : NOWHERE),
    };
  },
};
