import type { FloatingIP, IPFamily, L3Port } from "../../cloudprovider/l3ports.ts";
import type { Handover } from "../../cloudprovider/loadbalancer.ts";

/** Settled when an address is made, so that no later setting exposes or replaces it. */
export interface Kind {
  readonly family: IPFamily;
  /** Whether it is to have a floating IP. */
  readonly floating: boolean;
  /** Where that comes from. */
  readonly network?: string | undefined;
  /** Clients must know it as this, or it is of no use. */
  readonly requested?: string | undefined;
}

/** One address that Services can be put on, and what the cloud is known to hold for it. */
export interface Address {
  /** Names it in the PortMapper, and is the token of a port made for it. */
  readonly handle: string;
  kind: Kind;
  port?: L3Port | undefined;
  floatingIP?: FloatingIP | undefined;
  /** What clients know it as. A repair keeps that if it can. Undefined until it has been whole once. */
  published?: string | undefined;
  /** The address to give a new port, if it is free. */
  readonly preferred?: string | undefined;
  /** Whether its floating IP is to outlive it. Undefined leaves that as the cloud has it. */
  keep?: boolean | undefined;
  /** Its floating IP is still with another back end. It is taken once it is `due`, and no other is allocated. */
  incoming?: { readonly handover: Handover; readonly due: boolean } | undefined;
}

/** What clients connect to, once the address is whole. */
export function publicAddress({ port, floatingIP, kind }: Address): string | undefined {
  if (port && floatingIP?.portID === port.id) return floatingIP.address;
  return kind.floating ? undefined : port?.address;
}
