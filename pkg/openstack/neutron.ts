import { z } from "zod";
import type { Api } from "./api.ts";
import { Collection } from "./collection.ts";
import { listOf, text } from "./fields.ts";
import { segment } from "./query.ts";
import { ResourceReader } from "./resource.ts";
import { parseReply } from "./replies.ts";

const common = {
  id: z.string(),
  description: text,
  project_id: text,
  tags: listOf(z.string()),
  revision_number: z.number().optional(),
};

/** Both are empty where Neutron lacks their extension. */
const times = { created_at: text, updated_at: text };

const port = z.object({
  ...common,
  ...times,
  name: text,
  network_id: z.string(),
  mac_address: text,
  "binding:vnic_type": text,
  status: text,
  device_id: text,
  device_owner: text,
  /** Sorted as text, so the first is not the primary. */
  fixed_ips: listOf(z.object({ subnet_id: z.string(), ip_address: z.string() }).readonly()),
  /** Absent where Neutron lacks the extension. */
  port_security_enabled: z.boolean().nullish(),
  allowed_address_pairs: listOf(z.object({ ip_address: z.string(), mac_address: z.string().optional() }).readonly()),
  security_groups: listOf(z.string()),
  trunk_details: z.object({ sub_ports: listOf(z.object({ port_id: z.string() })) }).nullish(),
});

export const floatingIP = z.object({
  ...common,
  ...times,
  floating_ip_address: z.string(),
  floating_network_id: z.string(),
  port_id: z.string().nullable(),
  fixed_ip_address: z.string().nullable(),
});

const subnet = z.object({
  ...common,
  name: text,
  network_id: z.string(),
  cidr: z.string(),
  ip_version: z.number(),
  gateway_ip: text,
  enable_dhcp: z.boolean().nullish(),
  allocation_pools: listOf(z.object({ start: z.string(), end: z.string() }).readonly()),
});

const network = z.object({
  ...common,
  name: text,
  subnets: listOf(z.string()),
  "router:external": z.boolean().optional(),
  /** Both are absent where Neutron lacks their extension. */
  mtu: z.number().nullish(),
  port_security_enabled: z.boolean().nullish(),
});

export const securityGroupRule = z.object({
  id: z.string(),
  description: text,
  security_group_id: z.string(),
  direction: z.string(),
  ethertype: z.string(),
  /** In lower case, or a number, as it was given. Null in any of these matches everything. */
  protocol: z.string().nullable(),
  port_range_min: z.number().nullable(),
  port_range_max: z.number().nullable(),
  remote_ip_prefix: z.string().nullable(),
  remote_group_id: z.string().nullable(),
});

export const securityGroup = z.object({
  ...common,
  ...times,
  name: text,
  security_group_rules: listOf(securityGroupRule.readonly()),
});

const route = z.object({ destination: z.string(), nexthop: z.string() }).readonly();

const router = z.object({ ...common, name: text, routes: listOf(route) });

const extensions = z.object({ extensions: z.array(z.object({ alias: z.string() })) });

/** A negative limit is none. */
const usage = z.object({ limit: z.number(), used: z.number(), reserved: z.number().default(0) });
const quotaDetails = z.object({ quota: z.record(z.string(), usage) });

export type Usage = Readonly<z.infer<typeof usage>>;
export type SecurityGroup = Readonly<z.infer<typeof securityGroup>>;
export type SecurityGroupRule = Readonly<z.infer<typeof securityGroupRule>>;
export type Route = z.infer<typeof route>;
export type Router = Readonly<z.infer<typeof router>>;
export type Port = Readonly<z.infer<typeof port>>;
export type FloatingIP = Readonly<z.infer<typeof floatingIP>>;
export type Subnet = Readonly<z.infer<typeof subnet>>;
export type Network = Readonly<z.infer<typeof network>>;

/** Has no `tags`, which a create drops without a word: mark a port in its `description`. */
export interface PortBody {
  readonly network_id: string;
  readonly name?: string;
  readonly description?: string;
  readonly admin_state_up?: boolean;
  readonly device_id?: string;
  readonly device_owner?: string;
  readonly "binding:vnic_type"?: string;
  readonly fixed_ips?: readonly { readonly subnet_id?: string; readonly ip_address?: string }[];
  readonly port_security_enabled?: boolean;
  readonly allowed_address_pairs?: Port["allowed_address_pairs"];
  readonly security_groups?: readonly string[];
}

export interface FloatingIPBody {
  readonly floating_network_id: string;
  /** By default only administrators may choose it. */
  readonly floating_ip_address?: string;
  readonly subnet_id?: string;
  readonly description?: string;
  /** An update takes the address from whichever port has it, so pass the revision. Null disassociates. */
  readonly port_id?: string | null;
  readonly fixed_ip_address?: string;
}

/** A new group has two rules, which let everything out. */
export interface SecurityGroupBody {
  readonly name: string;
  readonly description?: string;
}

export type SecurityGroupRuleBody = Pick<SecurityGroupRule, "security_group_id" | "direction" | "ethertype"> &
  Partial<Omit<SecurityGroupRule, "id">>;

export interface Neutron {
  readonly ports: Collection<Port, PortBody>;
  readonly floatingIPs: Collection<FloatingIP, FloatingIPBody>;
  readonly subnets: Collection<Subnet>;
  readonly networks: Collection<Network>;
  readonly securityGroups: Collection<SecurityGroup, SecurityGroupBody>;
  readonly securityGroupRules: Collection<SecurityGroupRule, SecurityGroupRuleBody, never>;
  readonly routers: Collection<Router, never, Pick<Router, "routes">>;
  /**
   * Need the extension `extraroute-atomic`, and may be repeated. A destination that is added with another next hop
   * gets a second route.
   */
  addRoutes(routerID: string, routes: readonly Route[], signal: AbortSignal): Promise<Router>;
  removeRoutes(routerID: string, routes: readonly Route[], signal: AbortSignal): Promise<Router>;
  /** Their aliases. Each call asks anew. */
  extensions(signal: AbortSignal): Promise<ReadonlySet<string>>;
  /** By resource, such as `port` or `floatingip`. Needs the extension `quota_details`. */
  usage(projectID: string, signal: AbortSignal): Promise<Readonly<Record<string, Usage>>>;
}

function kind<S extends z.ZodObject>(singular: string, notFound: string, schema: S, label = singular) {
  const plural = `${singular}s`;
  const path = plural.replaceAll("_", "-");
  return { singular, plural, path, label, notFound, schema, fields: Object.keys(schema.shape) };
}

export function neutron(api: Api): Neutron {
  const routers = kind("router", "RouterNotFound", router);
  const reader = new ResourceReader(api, routers);
  const editRoutes =
    (action: string): Neutron["addRoutes"] =>
    (id, routes, signal) => {
      const path = `${reader.pathOf(id)}/${action}`;
      return reader.one({ method: "PUT", path, body: { router: { routes } }, label: "router_update" }, signal);
    };
  return {
    ports: new Collection(api, kind("port", "PortNotFound", port)),
    floatingIPs: new Collection(api, kind("floatingip", "FloatingIPNotFound", floatingIP, "floating_ip")),
    subnets: new Collection(api, kind("subnet", "SubnetNotFound", subnet)),
    networks: new Collection(api, kind("network", "NetworkNotFound", network)),
    securityGroups: new Collection(api, kind("security_group", "SecurityGroupNotFound", securityGroup)),
    securityGroupRules: new Collection(
      api,
      kind("security_group_rule", "SecurityGroupRuleNotFound", securityGroupRule),
    ),
    routers: new Collection(api, routers),
    addRoutes: editRoutes("add_extraroutes"),
    removeRoutes: editRoutes("remove_extraroutes"),
    async extensions(signal) {
      const body = await api.call({ method: "GET", path: "extensions", label: "network_extension_list" }, signal);
      return new Set(parseReply(extensions, body, "neutron's list of extensions").extensions.map(({ alias }) => alias));
    },
    async usage(projectID, signal) {
      const path = `quotas/${segment(projectID)}/details`;
      const body = await api.call({ method: "GET", path, label: "network_quota_get" }, signal);
      return parseReply(quotaDetails, body, "neutron's quotas").quota;
    },
  };
}
