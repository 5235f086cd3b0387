import pLimit from "p-limit";
import { FINALIZER } from "../../pkg/controllers/service/claim.ts";
import { inherit, nameOf } from "../../test/support/predecessors.ts";
import { SERVICES } from "./many-services.ts";
import type { Stack } from "./stack.ts";

/** Services as OCCM leaves them, each with an Octavia load balancer that leads to these Nodes, and a floating IP. */
export async function submitAsOCCM(stack: Stack, members: readonly { name: string; address: string }[]) {
  const { cluster, kube } = stack;
  const names = Array.from({ length: SERVICES }, (_, index) => `service-${index}`);
  await pLimit(16).map(names, async (service) => {
    const { spec } = await kube.createService(service, { finalizers: [FINALIZER] });
    const name = nameOf(`default/${service}`);
    const description = `Kubernetes external service default/${service} from cluster kubernetes`;
    const default_pool = {
      name: `pool_0_${name}`,
      protocol: "TCP",
      lb_algorithm: "ROUND_ROBIN",
      members: members.map((member) => ({ ...member, protocol_port: spec.ports[0].nodePort })),
    };
    const listeners = [{ name: `listener_0_${name}`, protocol: "TCP", protocol_port: 80, tags: [name], default_pool }];
    const fields = { name, description, tags: [name], listeners };
    const { annotations, ingress } = (await inherit(stack, fields, `Floating IP for ${description}`)).live;
    const patch = { metadata: { annotations }, status: { loadBalancer: { ingress } } };
    await cluster.api("PATCH", `/api/v1/namespaces/default/services/${service}/status`, patch);
  });
}
