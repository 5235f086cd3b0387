import type { Change } from "../../cloudprovider/forecast.ts";
import { afterReading, nextChange, type Situation } from "./plan.ts";

/** The requests that a pass would make, in words. Nothing follows an addition: only the cloud knows its addresses. */
export function describeResize(situation: Situation): Change[] {
  const change = nextChange(situation);
  const { port } = situation;
  const onPort = (detail: string): Change => ({ action: "change", kind: "port", name: port.id, detail });
  const after = (changed: Partial<typeof port>) => describeResize(afterReading(situation, { ...port, ...changed }));
  switch (change?.kind) {
    case undefined:
      return [];
    case "saveHostIP":
      return [onPort(`note ${change.address} as the Node's own address`), ...after({ hostIP: change.address })];
    case "finishFence":
      return [onPort("remove what an interrupted pass left on it"), ...after({ halfFenced: false })];
    case "remove": {
      const detail = `berth-node has released them from port ${port.id}`;
      return [
        { action: "delete", kind: "pod addresses", name: change.addresses.join(", "), detail },
        ...after({ addresses: port.addresses.filter(({ address }) => !change.addresses.includes(address)) }),
      ];
    }
    case "add":
      return [{ action: "create", kind: "pod addresses", name: "", detail: `${change.count} on port ${port.id}` }];
  }
}
