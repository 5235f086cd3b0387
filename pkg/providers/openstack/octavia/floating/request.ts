import type { Handover, LoadBalancedService } from "../../../../cloudprovider/loadbalancer.ts";
import type { FloatingSettings } from "../model/placement.ts";

/** Where a new floating IP comes from. */
export type FloatingSource = Pick<FloatingSettings, "networkID" | "subnet">;

/** A Service's standing on its load balancer. */
export interface Tenancy {
  readonly service: LoadBalancedService;
  /** `in-tree`: the owner of a load balancer that bears the legacy name. */
  readonly role: "owner" | "in-tree" | "guest";
  readonly keep: boolean;
  /** The load balancer's name. For a guest, it proves that OCCM made the floating IP for the owner. */
  readonly balancerName?: string | undefined;
}

export interface AddressRequest extends Tenancy {
  readonly vip: { readonly portID: string; readonly address: string };
  readonly internal: boolean;
  readonly source: FloatingSource;
  readonly handover?: Handover | undefined;
}

export interface ReleaseRequest extends Tenancy {
  /** Undefined if the load balancer is already gone. */
  readonly vipPortID: string | undefined;
}
