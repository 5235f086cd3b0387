import { isDeepStrictEqual } from "node:util";
import type { BackendNode, LoadBalancerHost } from "../../cloudprovider/loadbalancer.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Node, Service } from "../../kube/objects.ts";
import type { EndpointDirectory } from "../endpoints/directory.ts";
import { hasFinalizer } from "./claim.ts";
import { isRecorded } from "./record.ts";
import { nodeView, serviceView } from "./view.ts";
import { readyCondition, type ServiceWriter } from "./writer.ts";

interface HostParts {
  readonly services: Informer<Service>;
  readonly nodes: Informer<Node>;
  readonly endpoints: EndpointDirectory;
  readonly writer: ServiceWriter;
  /** `forNodes`: a back end asked for it on hearing that the Nodes have changed. */
  readonly requeue: (key: string, forNodes: boolean) => void;
}

/** Whether a Service has, had or wants a load balancer. */
export const involvesLoadBalancer = (service: Service): boolean =>
  service.spec.type === "LoadBalancer" ||
  hasFinalizer(service) ||
  readyCondition(service) !== undefined ||
  isRecorded(service);

/** The caches, as the back ends see them. */
export function createHost({ services, nodes, endpoints, writer, requeue }: HostParts): LoadBalancerHost {
  const eligible = new Map<string, BackendNode>();
  const listeners: (() => void)[] = [];
  let announcing = false;
  let telling = false;

  nodes.onChange((previous, current) => {
    const name = (current ?? previous)?.metadata.name ?? "";
    const view = current && nodeView(current);
    if (isDeepStrictEqual(eligible.get(name), view)) return;
    if (view) eligible.set(name, view);
    else eligible.delete(name);
    // Listeners go through every Node, so changes that arrive together are announced once.
    if (announcing) return;
    announcing = true;
    setImmediate(() => {
      announcing = false;
      telling = true;
      for (const listener of listeners) listener();
      telling = false;
    });
  });

  return {
    services: () => [...services.values()].filter(involvesLoadBalancer).map(serviceView),
    nodes: () => [...eligible.values()],
    onNodesChanged: (listener) => void listeners.push(listener),
    watchEndpoints: (key, options) => endpoints.watch(key, options),
    requeue: (key) => requeue(key, telling),
    async annotate({ key, uid }, annotations, signal) {
      const service = services.get(key);
      if (service?.metadata.uid !== uid) throw new Error(`the Service ${key} was deleted`);
      await writer.setMetadata(service, { annotations }, signal);
    },
  };
}
