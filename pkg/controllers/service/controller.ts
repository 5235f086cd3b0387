import { isDeepStrictEqual } from "node:util";
import { patiently } from "../../cloudprovider/waiting.ts";
import type { Service } from "../../kube/objects.ts";
import { keyOf, nodes, services } from "../../kube/resources.ts";
import { ReconcileLoop } from "../../runtime/loop.ts";
import type { ControllerDefinition } from "../controller.ts";
import { EndpointDirectory } from "../endpoints/directory.ts";
import { Gate } from "../endpoints/gate.ts";
import { whyNoLoadBalancers } from "../load-balancing.ts";
import { NodeOutlook } from "../node/outlook.ts";
import { isLeaving, settingOf } from "./claim.ts";
import { createHost, involvesLoadBalancer } from "./host.ts";
import { NodeSyncs } from "./node-syncs.ts";
import { previewServices } from "./preview.ts";
import { ServiceReconciler } from "./reconciler.ts";
import { isRecorded } from "./record.ts";
import { nodeView } from "./view.ts";
import { ServiceWriter } from "./writer.ts";

const DEFAULT_WORKERS = 16;

/** Conditions are left out: a failure writes one, and that must not cut its back-off short. */
const inputsOf = ({ metadata: { annotations, finalizers, deletionTimestamp }, spec, status }: Service): unknown[] => [
  annotations,
  finalizers,
  deletionTimestamp,
  spec,
  status.loadBalancer,
];

/** Serves `type: LoadBalancer` through whichever back ends are configured. */
export const serviceController: ControllerDefinition = {
  name: "service-lb-controller",
  alias: "service",
  component: "service-controller",
  account: "service-controller",

  create(context) {
    const { informers, tuning } = context;
    const reason = whyNoLoadBalancers(context);
    if (reason !== undefined) return { kind: "skipped", reason };

    const endpoints = informers.view(EndpointDirectory, context);
    const loadBalancers = new Map(
      Array.from(context.loadBalancers, ([name, backend]) => [name, new Gate(backend, endpoints, context.clock)]),
    );
    const cache = informers.of(services);
    const writer = new ServiceWriter(context, cache);
    const reconciler = new ServiceReconciler({ ...context, loadBalancers }, cache, writer);
    const nodeSyncs = new NodeSyncs(context, (key) => {
      const service = cache.get(key);
      if (service) context.events.normal(service, "UpdatedLoadBalancer", "it has followed a change of Nodes");
    });
    const reconcile = nodeSyncs.counting(patiently((key, signal) => reconciler.reconcile(key, signal)));
    const workers = tuning.serviceWorkers ?? DEFAULT_WORKERS;
    const kindOf = loadBalancers.size > 1 ? (key: string) => reconciler.backendOf(key) : undefined;
    const loop = new ReconcileLoop({ name: "service", workers, reconcile, kindOf }, context);
    const host = createHost({
      services: cache,
      nodes: informers.of(nodes),
      endpoints,
      writer,
      requeue(key, forNodes) {
        if (forNodes) nodeSyncs.begin(key);
        loop.add(key);
      },
    });

    cache.onChange((previous, current) => {
      const doubted = previous !== undefined && writer.settleDoubt(previous);
      const service = [current, previous].find((one) => one && involvesLoadBalancer(one));
      if (!service) return;
      // Replacing a Service can drop its type, its record and its finalizer in one write.
      if (previous && (!current || (isLeaving(current) && !isRecorded(current)))) reconciler.noteDeparted(previous);
      else if (!doubted && previous && current && isDeepStrictEqual(inputsOf(previous), inputsOf(current))) return;
      loop.add(keyOf(service));
    });

    const outlook = informers.view(NodeOutlook, context);
    return {
      kind: "ready",
      async run(signal) {
        const backends = [...loadBalancers.values()].map((backend) => backend.run(host, signal));
        await Promise.all([...backends, loop.run(signal)]);
      },
      async preview(signal) {
        const members = [...(await outlook.nodes(signal)).values()].flatMap((node) => nodeView(node) ?? []);
        const onlooker = { ...host, nodes: () => members, requeue() {}, async annotate() {} };
        const parts = { setting: settingOf(context), loadBalancers, host: onlooker };
        return endpoints.during(() => previewServices([...cache.values()].filter(involvesLoadBalancer), parts, signal));
      },
    };
  },
};
