import type { KubeObject, Quantities } from "../../../kube/objects.ts";
import { type Nanos, parseQuantity } from "../../../kube/quantity.ts";
import type { Resource } from "../../../kube/resources.ts";

export type ResourceName = keyof Quantities;
type Bound = "requests" | "limits";
type Requirements = Readonly<Partial<Record<Bound, Quantities>>>;

interface Container {
  readonly restartPolicy?: string;
  readonly resources?: Requirements;
}

interface PodSpec {
  readonly nodeName: string;
  readonly containers: readonly Container[];
  readonly initContainers?: readonly Container[];
  readonly resources?: Requirements;
  readonly overhead?: Quantities;
}

export interface BoundPod extends KubeObject {
  readonly spec: PodSpec;
}

/** The pods that take room on a Node. They are summed as they come and never cached, so nothing is trimmed. */
export const boundPods: Resource<BoundPod> = {
  apiVersion: "v1",
  kind: "Pod",
  plural: "pods",
  only: { fieldSelector: "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed" },
};

/** What the pods of one Node ask for. */
export type Demand = Record<Bound, Record<ResourceName, Nanos>>;

export const noDemand = (): Demand => ({ requests: { cpu: 0n, memory: 0n }, limits: { cpu: 0n, memory: 0n } });

/** Sums the pods by the name of their Node, and keeps none of them. */
export async function demandByNode(pods: AsyncIterable<BoundPod>): Promise<ReadonlyMap<string, Demand>> {
  const demands = new Map<string, Demand>();
  for await (const { spec } of pods) {
    const demand = demands.get(spec.nodeName) ?? noDemand();
    demands.set(spec.nodeName, demand);
    for (const bound of ["requests", "limits"] as const) {
      for (const name of ["cpu", "memory"] as const) demand[bound][name] += podFigure(spec, bound, name);
    }
  }
  return demands;
}

/** For quantities that the API server has validated. One that is not set counts as 0. */
export const amountOf = (quantity: string | undefined): Nanos =>
  quantity === undefined ? 0n : (parseQuantity(quantity) ?? 0n);

export function podFigure(spec: PodSpec, bound: Bound, name: ResourceName): Nanos {
  const podLevel = spec.resources?.[bound]?.[name];
  const figure =
    podLevel === undefined ? peak(spec, ({ resources }) => amountOf(resources?.[bound]?.[name])) : amountOf(podLevel);
  // Overhead does not give a limit to a pod that has none.
  return bound === "limits" && figure === 0n ? 0n : figure + amountOf(spec.overhead?.[name]);
}

/** The most that runs at once. Init containers run in turn, each beside the sidecars that started before it. */
function peak({ containers, initContainers = [] }: PodSpec, amount: (container: Container) => Nanos): Nanos {
  let sidecars = 0n;
  let starting = 0n;
  for (const container of initContainers) {
    const together = sidecars + amount(container);
    if (container.restartPolicy === "Always") sidecars = together;
    else if (together > starting) starting = together;
  }
  const running = containers.reduce((sum, container) => sum + amount(container), sidecars);
  return running > starting ? running : starting;
}
