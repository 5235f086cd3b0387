import type { Change } from "../../cloudprovider/forecast.ts";
import type { Node, NodeAddress } from "../../kube/objects.ts";
import { merged } from "../../runtime/merged.ts";
import { forecastFor } from "../forecasts.ts";
import { taintValues } from "../nodesync/record.ts";
import type { Foreseen } from "./outlook.ts";
import type { Problem } from "./problems.ts";
import type { NodeEdit } from "./writer.ts";

type Values = Readonly<Record<string, string>>;

interface Writes {
  readonly addresses?: readonly NodeAddress[] | undefined;
  readonly edit?: NodeEdit | undefined;
  readonly problems?: readonly (Problem | undefined)[];
}

/** What these writes would make of the Node. `purpose` heads the list of changes. */
export function foresee(node: Node, { addresses, edit = {}, problems = [] }: Writes, purpose?: string): Foreseen {
  const { metadata, spec, status } = node;
  const after: Node = {
    ...node,
    metadata: {
      ...metadata,
      labels: merged(metadata.labels, edit.labels),
      annotations: merged(metadata.annotations, edit.annotations),
    },
    spec: { ...spec, providerID: edit.providerID ?? spec.providerID, taints: edit.taints ?? spec.taints },
    status: { ...status, addresses: addresses ?? status.addresses },
  };
  const was = status.addresses?.length ? `, in place of ${spell(status.addresses)}` : "";
  const details = {
    providerID: after.spec.providerID === spec.providerID ? "" : after.spec.providerID,
    addresses: addresses && spell(addresses) + was,
    labels: difference(metadata.labels, after.metadata.labels),
    annotations: difference(metadata.annotations, after.metadata.annotations),
    taints: difference(taintValues(spec.taints), taintValues(after.spec.taints)),
  };
  const changes = Object.entries({ Node: purpose, ...details }).flatMap(([kind, detail]): Change[] =>
    detail ? [{ action: "change", kind, name: kind === "Node" ? metadata.name : "", detail }] : [],
  );
  return { after, forecast: forecastFor(node, { changes, problems }) };
}

export const untouched = (node: Node): Foreseen => ({ after: node, forecast: forecastFor(node, {}) });

/** Completes a change's detail. */
export const ifHooksAllow = (names: readonly string[]): string =>
  names.length > 0 ? `, if the hook ${names.join(" and the hook ")} ${names.length > 1 ? "allow" : "allows"} it` : "";

const spell = (addresses: readonly NodeAddress[]): string =>
  addresses.map(({ type, address }) => `${type} ${address}`).join(", ");

function difference(before: Values = {}, after: Values = {}): string {
  const set = Object.entries(after).flatMap(([key, value]) => {
    if (before[key] === value) return [];
    return `${key}${value && `=${value}`}${before[key] === undefined ? "" : ` (was ${before[key]})`}`;
  });
  const removed = Object.keys(before).filter((key) => after[key] === undefined);
  return Object.entries({ set, remove: removed })
    .flatMap(([verb, items]) => (items.length > 0 ? `${verb} ${items.join(", ")}` : []))
    .join("; ");
}
