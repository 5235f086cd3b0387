import type { EndpointsReading } from "../../cloudprovider/endpoints.ts";
import type { LoadBalancedService, Notice, ServicePort } from "../../cloudprovider/loadbalancer.ts";
import type { Family } from "../../net/address.ts";
import type { Frontend } from "../../wire/table.ts";
import type { NodeSet } from "./nodes.ts";

/** What a Service's forwards are made from. */
export interface Situation {
  readonly service: LoadBalancedService;
  readonly nodes: NodeSet;
  /** Present if the layer `reads` them for this Service. */
  readonly endpoints?: EndpointsReading | undefined;
}

/** Where a Service's traffic of one family goes. */
export interface Routing {
  target(port: ServicePort): Pick<Frontend, "backends" | "healthPort">;
  /** What the Service asks for and does not get. */
  readonly warnings: readonly Notice[];
}

/** One way into the cluster. Its functions are pure. */
export interface Layer {
  reads(service: LoadBalancedService): "nothing" | "endpoints" | "endpoints and policies";
  route(situation: Situation, family: Family): Routing;
}

/** The gateways reject connections to such a port. */
export const NOWHERE = { backends: { kind: "endpoints", endpoints: [] } } as const;
