import type { ControllerDefinition } from "../controller.ts";
import { whyNoLoadBalancers } from "../load-balancing.ts";
import { EndpointDirectory } from "./directory.ts";

/** Tells the load balancer back ends where their Services' pods are. It writes nothing to the cluster. */
export const endpointsController: ControllerDefinition = {
  name: "endpoints-controller",
  alias: "endpoints",
  accompanies: "service",
  component: "service-controller",

  create(context) {
    const reason = whyNoLoadBalancers(context);
    if (reason !== undefined) return { kind: "skipped", reason };
    const directory = context.informers.view(EndpointDirectory, context);
    directory.enable();
    return { kind: "ready", run: (signal) => directory.run(signal), preview: async () => [] };
  },
};
