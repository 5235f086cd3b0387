import type { Node } from "../../../kube/objects.ts";
import { divideUp, MILLI, type Nanos, UNIT } from "../../../kube/quantity.ts";
import { isReady } from "../../node/state.ts";
import { amountOf, type Demand, noDemand, type ResourceName } from "./pods.ts";
import type { Usage } from "./usage.ts";

/** By the name of the Node. A source that could not be read is undefined. */
export interface Readings {
  readonly demands: ReadonlyMap<string, Demand> | undefined;
  readonly usages: ReadonlyMap<string, Usage> | undefined;
}

/** `null` is unknown, which a receiver must be able to tell from 0. */
interface Figures {
  readonly allocatable: number;
  readonly usage: number | null;
  readonly requests: number | null;
  readonly limits: number | null;
  readonly usagePercent: number | null;
  readonly requestsPercent: number | null;
  readonly limitsPercent: number | null;
}

export interface NodeLoad {
  readonly name: string;
  readonly providerID: string | null;
  readonly ready: boolean;
  readonly schedulable: boolean;
  /** In millicores. */
  readonly cpu: Figures;
  /** In bytes. */
  readonly memory: Figures;
}

export function loadOf(node: Node, { demands, usages }: Readings): NodeLoad {
  const { name } = node.metadata;
  const demand = demands && (demands.get(name) ?? noDemand());

  function figures(resource: ResourceName, unit: Nanos): Figures {
    const allocatable = amountOf(node.status.allocatable?.[resource]);
    const usage = usages?.get(name)?.[resource];
    const requests = demand?.requests[resource];
    const limits = demand?.limits[resource];
    const whole = (amount: Nanos | undefined) => (amount === undefined ? null : Number(divideUp(amount, unit)));
    const percent = (amount: Nanos | undefined) =>
      amount === undefined || allocatable === 0n ? null : Number((100n * amount) / allocatable);
    return {
      allocatable: Number(divideUp(allocatable, unit)),
      usage: whole(usage),
      requests: whole(requests),
      limits: whole(limits),
      usagePercent: percent(usage),
      requestsPercent: percent(requests),
      limitsPercent: percent(limits),
    };
  }

  return {
    name,
    providerID: node.spec.providerID || null,
    ready: isReady(node),
    schedulable: node.spec.unschedulable !== true,
    cpu: figures("cpu", MILLI),
    memory: figures("memory", UNIT),
  };
}

const NODES_PER_PART = 50;

export interface Part {
  /** Counted from 1. */
  readonly part: number;
  readonly parts: number;
  readonly nodes: readonly NodeLoad[];
}

/** No Nodes make one empty part, so that a receiver can tell an empty pool from silence. */
export function inParts(loads: readonly NodeLoad[]): Part[] {
  const parts = Math.max(1, Math.ceil(loads.length / NODES_PER_PART));
  return Array.from({ length: parts }, (_, index) => ({
    part: index + 1,
    parts,
    nodes: loads.slice(index * NODES_PER_PART, (index + 1) * NODES_PER_PART),
  }));
}
