import { ApiFailure, type Cluster } from "./cluster.ts";

export const UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized";

export const isInitialized = ({ spec }) => !spec.taints?.some(({ key }) => key === UNINITIALIZED);

type Strings = Record<string, string>;

interface NodeOptions {
  readonly labels?: Strings;
  readonly annotations?: Strings;
  readonly providerID?: string;
  /** Leaves the uninitialized taint out. */
  readonly initialized?: boolean;
  readonly ready?: boolean;
  readonly internalIP?: string;
  readonly spec?: object;
}

/** A Node as a kubelet with `--cloud-provider=external` registers it. */
export function node(name: string, options: NodeOptions = {}) {
  const { labels, annotations, providerID, initialized, ready = true, internalIP, spec } = options;
  const taints = initialized ? [] : [{ key: UNINITIALIZED, value: "true", effect: "NoSchedule" }];
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: { name, labels, annotations },
    spec: { providerID, taints, ...spec },
    status: {
      conditions: [readyCondition(ready)],
      addresses: internalIP ? [{ type: "InternalIP", address: internalIP }] : [],
    },
  };
}

interface ServiceOptions {
  readonly namespace?: string;
  /** A number is that TCP port. */
  readonly ports?: readonly (number | object)[];
  readonly annotations?: Strings;
  readonly finalizers?: readonly string[];
  readonly spec?: object;
}

/** A Service of type LoadBalancer. */
export function service(name: string, options: ServiceOptions = {}) {
  const { namespace = "default", ports = [80], annotations, finalizers, spec } = options;
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name, namespace, annotations, finalizers },
    spec: {
      type: "LoadBalancer",
      ports: ports.map((port, index) => ({ name: `p${index}`, ...(typeof port === "number" ? { port } : port) })),
      ...spec,
    },
  };
}

function readyCondition(ready: boolean | "Unknown") {
  const now = new Date().toISOString();
  const status = ready === "Unknown" ? ready : ready ? "True" : "False";
  return { type: "Ready", status, lastHeartbeatTime: now, lastTransitionTime: now };
}

const nodePath = (name = "") => `/api/v1/nodes/${name}`;

/** A Service's key is `namespace/name`, or a name in `default`. */
function servicePath(key: string) {
  const [name, namespace = "default"] = key.split("/").reverse();
  return `/api/v1/namespaces/${namespace}/services/${name}`;
}

function ignoreNotFound(error: unknown) {
  if (!(error instanceof ApiFailure && error.status === 404)) throw error;
}

/** Shortcuts on a cluster. Patches are merge patches; getting or deleting what is not there gives undefined. */
export function objects({ api }: Pick<Cluster, "api">) {
  const get = (path: string) => api("GET", path).catch(ignoreNotFound);
  const remove = (path: string) => api("DELETE", path).catch(ignoreNotFound);
  return {
    createNamespace: (name: string) => api("POST", "/api/v1/namespaces", { metadata: { name } }),

    createNode: (name: string, options?: NodeOptions) => api("POST", nodePath(), node(name, options)),
    getNode: (name: string) => get(nodePath(name)),
    patchNode: (name: string, patch: object) => api("PATCH", nodePath(name), patch),
    deleteNode: (name: string) => remove(nodePath(name)),
    setReady: (name: string, ready: boolean | "Unknown") =>
      api("PATCH", `${nodePath(name)}/status`, { status: { conditions: [readyCondition(ready)] } }),
    /** The Node once its uninitialized taint is gone. */
    async initializedNode(name: string) {
      const found = await get(nodePath(name));
      return found && isInitialized(found) ? found : undefined;
    },

    createService: (name: string, options: ServiceOptions = {}) =>
      api("POST", servicePath(`${options.namespace ?? "default"}/`), service(name, options)),
    getService: (key: string) => get(servicePath(key)),
    patchService: (key: string, patch: object) => api("PATCH", servicePath(key), patch),
    deleteService: (key: string) => remove(servicePath(key)),
    /** The first address in a Service's status. */
    addressOf: async (key: string): Promise<string | undefined> =>
      (await get(servicePath(key)))?.status.loadBalancer.ingress?.[0]?.ip,

    /** The events of the objects of that kind and name, in any namespace. */
    async eventsOf(kind: string, name: string) {
      const fieldSelector = `involvedObject.kind=${kind},involvedObject.name=${name}`;
      return (await api("GET", `/api/v1/events?${new URLSearchParams({ fieldSelector })}`)).items;
    },
  };
}
