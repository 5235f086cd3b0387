import type { Config, OpenStackConfig } from "../../config/config.ts";
import type { ServiceName } from "../../openstack/errors.ts";
import type { OpenStack } from "../../openstack/openstack.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type Checks, type Outcome, softened } from "./check.ts";
import type { Uses } from "./uses.ts";

/** What the checks of the cloud share, once the login has worked. */
export interface Site {
  readonly checks: Checks;
  readonly cloud: OpenStack;
  readonly projectID: string;
  readonly config: Config;
  readonly openstack: OpenStackConfig;
  readonly uses: Uses;
  /** Absent if the cluster gave no answer. */
  readonly kube: KubeClient | undefined;
}

/** A fault of Octavia is only a warning where no Service gets Octavia unless it asks. */
export const weightOf =
  ({ uses }: Site, service: ServiceName) =>
  (outcome: Outcome): Outcome =>
    ["octavia", "barbican"].includes(service) && uses.octavia === "on request" ? softened(outcome) : outcome;

/** Whether Octavia's load balancers get floating IPs unless their Service says otherwise. */
export const octaviaFloats = ({ uses, openstack }: Site): boolean =>
  uses.octavia !== undefined && !openstack.loadBalancer.internal;

export const managesGroups = ({ uses, openstack }: Site): boolean =>
  uses.octavia !== undefined && openstack.loadBalancer.manageSecurityGroups;

/** Whether berth makes Neutron's ports, itself or through Octavia. */
export const makesPorts = ({ uses }: Site): boolean =>
  uses.gateway !== undefined || uses.octavia !== undefined || uses.interfaces;
