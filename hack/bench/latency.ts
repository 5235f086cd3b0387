import { type EventEmitter, on } from "node:events";
import { isInitialized } from "../../test/support/objects.ts";
import type { Benchmark } from "./figures.ts";
import { startStack } from "./stack.ts";

const ROUNDS = 25;

/** Milliseconds from the start of `act` until a watch shows the named object as `done`. */
export async function timed(
  changes: EventEmitter,
  name: string,
  done: (object) => unknown,
  act: () => Promise<unknown>,
) {
  const versions = on(changes, "change", { signal: AbortSignal.timeout(60_000) });
  const began = performance.now();
  await act();
  for await (const [object] of versions) if (object.metadata.name === name && done(object)) break;
  return performance.now() - began;
}

export const nodeLatency: Benchmark = {
  name: "node",
  about: "from registering a new server's Node until its taint is gone",
  async run() {
    const { cluster, cloud, kube, startBerth } = await startStack();
    await startBerth();
    const nodes = await cluster.watch("/api/v1/nodes");
    const samples: number[] = [];
    const reference: number[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      const [name, plain] = [`node-${round}`, `plain-${round}`];
      await cloud.createServer(name);
      samples.push(await timed(nodes, name, isInitialized, () => kube.createNode(name)));

      const createAndPatch = async () => {
        await kube.createNode(plain, { initialized: true, providerID: `elsewhere://${plain}` });
        await kube.patchNode(plain, { spec: { unschedulable: true } });
      };
      reference.push(await timed(nodes, plain, ({ spec }) => spec.unschedulable, createAndPatch));
      await kube.deleteNode(plain);
    }
    return [{ what: "A Node is initialised", unit: "ms", samples, reference, target: 1000 }];
  },
};

const served = ({ status }) => status.loadBalancer.ingress;

export const serviceLatency: Benchmark = {
  name: "service",
  about: "from creating a Service that fits on an existing address until its status shows it",
  async run() {
    const { cluster, cloud, kube, startBerth, populate } = await startStack();
    await startBerth();
    await populate({ nodes: 3, services: 1 });
    const services = await cluster.watch("/api/v1/services");
    const samples: number[] = [];
    const reference: number[] = [];
    cloud.clearCalls();
    for (let round = 0; round < ROUNDS; round++) {
      const [name, plain] = [`shared-${round}`, `plain-${round}`];
      samples.push(await timed(services, name, served, () => kube.createService(name, { ports: [9000 + round] })));

      const createAndPatch = async () => {
        await kube.createService(plain, { spec: { loadBalancerClass: "example.test/other" } });
        const status = { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } };
        await cluster.api("PATCH", `/api/v1/namespaces/default/services/${plain}/status`, { status });
      };
      reference.push(await timed(services, plain, served, createAndPatch));
    }
    return [
      { what: "A Service is served on an existing address", unit: "ms", samples, reference, target: 250 },
      { what: `Cloud calls for all ${ROUNDS} such Services`, unit: "calls", samples: [cloud.calls.length], target: 0 },
    ];
  },
};
