import type { Neutron } from "../../../openstack/neutron.ts";
import type { Octavia } from "../../../openstack/octavia.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";

/** The client, less what `Trees` reads and `send` writes. A preview stands in for every write that is named here. */
export interface Cloud extends Pick<OpenStack, "hasService" | "projectID"> {
  readonly keyManager: Pick<OpenStack["keyManager"], "has">;
  readonly octavia: Pick<Octavia, "version"> & {
    readonly loadBalancers: Pick<Octavia["loadBalancers"], "list" | "get" | "create">;
  };
  readonly neutron: {
    readonly networks: Pick<Neutron["networks"], "list">;
    readonly subnets: Pick<Neutron["subnets"], "list" | "get">;
    readonly ports: Pick<Neutron["ports"], "list" | "get" | "update" | "replaceTags">;
    readonly floatingIPs: Pick<Neutron["floatingIPs"], "list" | "create" | "update" | "delete">;
    readonly securityGroups: Pick<Neutron["securityGroups"], "list" | "create" | "update" | "delete">;
    readonly securityGroupRules: Pick<Neutron["securityGroupRules"], "create" | "delete">;
  };
}
