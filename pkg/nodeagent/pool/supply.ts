import { isIPv4 } from "node:net";
import type { NodeNetworkConfig, Scaler } from "../../apis/node-network-config.ts";
import { canonicalCIDR } from "../../net/address.ts";
import type { Handshake } from "./release.ts";

/** What the controller has published about one port. */
export interface Supply extends Handshake {
  readonly portID: string;
  readonly hostIP: string;
  readonly subnet: string;
  readonly prefixLength: number;
  readonly gateway: string | undefined;
  readonly scaler: Scaler;
  /** `spec.requestedIPCount`. */
  readonly requested: number;
  readonly exhausted: boolean;
  /** The controller's own words on why the port lacks addresses. */
  readonly trouble: string | undefined;
}

/** Undefined unless the status is complete, and about this port. */
export function supplyOf(config: NodeNetworkConfig | undefined, portID: string | undefined): Supply | undefined {
  if (portID === undefined || config?.status?.portID !== portID) return undefined;
  const { hostIP = "", subnet, scaler, ips, conditions = [], observedGeneration } = config.status;
  const cidr = canonicalCIDR(subnet?.cidr ?? "");
  if (!isIPv4(hostIP) || cidr === undefined || !scaler || !ips) return undefined;
  return {
    portID,
    hostIP,
    subnet: cidr,
    prefixLength: Number(cidr.split("/")[1]),
    gateway: subnet?.gateway,
    scaler,
    ips: [...new Set(ips)].filter((ip) => isIPv4(ip) && ip !== hostIP),
    requested: config.spec.requestedIPCount,
    listed: config.spec.releasedIPs,
    observed: observedGeneration === config.metadata.generation,
    exhausted: conditions.some(({ type, status }) => type === "SubnetExhausted" && status === "True"),
    trouble: conditions.find(({ type, status }) => type === "Ready" && status === "False")?.message,
  };
}
