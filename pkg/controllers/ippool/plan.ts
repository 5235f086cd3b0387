import type { NodeNetworkConfig, NodeNetworkConfigStatus } from "../../apis/node-network-config.ts";
import type { AddressPort } from "../../cloudprovider/addresses.ts";
import type { Pool } from "./pool.ts";

export interface Situation {
  readonly pool: Pool;
  readonly config: NodeNetworkConfig;
  readonly port: AddressPort;
  /** The status's addresses that no reading has found missing. One that went and came back is not among them. */
  readonly standing: ReadonlySet<string>;
}

/** One request to the cloud. None both removes and adds: Neutron would keep the address that was to go. */
export type Change =
  | { readonly kind: "saveHostIP"; readonly address: string }
  | { readonly kind: "finishFence" }
  | { readonly kind: "remove"; readonly addresses: readonly string[] }
  | { readonly kind: "add"; readonly count: number };

const byValue = new Intl.Collator("en", { numeric: true }).compare;

/** The port's addresses in the pool's subnet, lowest first. */
const addressesOn = (port: AddressPort, { subnetID }: Pool): string[] =>
  port.addresses.flatMap((it) => (it.subnetID === subnetID ? it.address : [])).sort(byValue);

/** A status about another port says nothing of this one. */
export const shownFor = ({ portID }: Pool, { status }: NodeNetworkConfig): NodeNetworkConfigStatus =>
  status?.portID === portID ? status : {};

export function situationOf(pool: Pool, config: NodeNetworkConfig, port: AddressPort): Situation {
  return afterReading({ pool, config, port, standing: new Set(shownFor(pool, config).ips) }, port);
}

export function afterReading(before: Situation, port: AddressPort): Situation {
  const standing = new Set(addressesOn(port, before.pool).filter((address) => before.standing.has(address)));
  return { ...before, port, standing };
}

/** The status's addresses that have left the port although the agent had not released them. */
export const lostAddresses = ({ pool, config, standing }: Situation): string[] =>
  (shownFor(pool, config).ips ?? []).filter(
    (address) => !standing.has(address) && !config.spec.releasedIPs.includes(address),
  );

/** Once chosen it stays, and it is never an address that a pod may hold, whatever has been done to the tag. */
export function hostIPOf({ pool, config, port }: Situation): string | undefined {
  const { hostIP, ips = [] } = shownFor(pool, config);
  const candidates = addressesOn(port, pool).filter((address) => !ips.includes(address));
  return [hostIP, port.hostIP].find((address) => address && candidates.includes(address)) ?? candidates[0];
}

function podAddresses(situation: Situation): string[] {
  const hostIP = hostIPOf(situation);
  return addressesOn(situation.port, situation.pool).filter((address) => address !== hostIP);
}

/** The spec is the agent's word, so the policy bounds what it can ask for. */
export function wantedCount({ pool: { scaler }, config }: Situation): number {
  return scaler.mode === "Static" ? scaler.maxIPs : Math.min(config.spec.requestedIPCount, scaler.maxIPs);
}

/**
 * The free addresses that a pool needs before its subnet may count as having room: a batch at least, and all that it can
 * ask for on going from one spare back to its usual size. With less, the pools would exhaust the subnet again at once.
 */
export function roomToRecover({ scaler }: Pick<Pool, "scaler">, config: NodeNetworkConfig | undefined): number {
  const { batchSize, minFreePercent, maxIPs } = scaler;
  const minFree = Math.ceil((batchSize * minFreePercent) / 100);
  const unmet = Math.max(0, (config?.spec.requestedIPCount ?? 0) - (config?.status?.ips?.length ?? 0));
  return Math.min(unmet + batchSize + Math.max(0, minFree - 2), maxIPs);
}

const released = ({ pool, config }: Situation): ReadonlySet<string> =>
  new Set(pool.scaler.mode === "Static" ? [] : config.spec.releasedIPs);

export const shortfall = (situation: Situation): number =>
  Math.max(0, wantedCount(situation) - podAddresses(situation).length);

/**
 * The addresses for the status. One that the cloud has handed back is withheld while the spec still lists it: the agent
 * waits for it to leave the status before it stops listing it.
 */
export function usableAddresses(situation: Situation): string[] {
  const listed = released(situation);
  return podAddresses(situation).filter((address) => !listed.has(address) || situation.standing.has(address));
}

export function nextChange(situation: Situation): Change | undefined {
  const { pool, port, standing } = situation;
  const hostIP = hostIPOf(situation);
  if (hostIP === undefined) return pool.releasing ? undefined : { kind: "add", count: 1 };
  if (hostIP !== port.hostIP) return { kind: "saveHostIP", address: hostIP };
  if (port.halfFenced) return { kind: "finishFence" };
  if (pool.scaler.mode === "Static") return undefined;

  const [held, listed] = [podAddresses(situation), released(situation)];
  const leaving = held.filter((address) => listed.has(address) && standing.has(address));
  // Removing one that was handed back and is needed would only have it handed back again.
  const handedBack = held.filter((address) => listed.has(address) && !standing.has(address));
  const surplus = Math.max(0, held.length - leaving.length - wantedCount(situation));
  const addresses = [...leaving, ...handedBack.slice(0, surplus)];
  if (addresses.length > 0) return { kind: "remove", addresses };

  const count = shortfall(situation);
  return count > 0 && !pool.releasing ? { kind: "add", count } : undefined;
}
