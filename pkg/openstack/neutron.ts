import { z } from "zod";
import type { Api } from "./api.ts";
import { Collection } from "./collection.ts";
import { listOf, text } from "./fields.ts";

const common = {
  id: z.string(),
  description: text,
  project_id: text,
  tags: listOf(z.string()),
  revision_number: z.number().optional(),
};

const port = z.object({
  ...common,
  name: text,
  network_id: z.string(),
  status: text,
  device_id: text,
  device_owner: text,
  created_at: text,
  /** Sorted as text, so the first is not the primary. */
  fixed_ips: listOf(z.object({ subnet_id: z.string(), ip_address: z.string() }).readonly()),
  /** Absent where Neutron lacks the extension. */
  port_security_enabled: z.boolean().nullish(),
  allowed_address_pairs: listOf(z.object({ ip_address: z.string(), mac_address: z.string().optional() }).readonly()),
  trunk_details: z.object({ sub_ports: listOf(z.object({ port_id: z.string() })) }).nullish(),
});

const floatingIP = z.object({
  ...common,
  floating_ip_address: z.string(),
  floating_network_id: z.string(),
  port_id: z.string().nullable(),
  fixed_ip_address: z.string().nullable(),
});

const subnet = z.object({ ...common, name: text, network_id: z.string(), cidr: z.string(), ip_version: z.number() });

const network = z.object({
  ...common,
  name: text,
  subnets: listOf(z.string()),
  "router:external": z.boolean().optional(),
});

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

export interface Neutron {
  readonly ports: Collection<Port, PortBody>;
  readonly floatingIPs: Collection<FloatingIP, FloatingIPBody>;
  readonly subnets: Collection<Subnet>;
  readonly networks: Collection<Network>;
}

function kind<S extends z.ZodObject>(singular: string, notFound: string, schema: S, label = singular) {
  const plural = `${singular}s`;
  const path = plural.replaceAll("_", "-");
  return { singular, plural, path, label, notFound, schema, fields: Object.keys(schema.shape) };
}

export function neutron(api: Api): Neutron {
  return {
    ports: new Collection(api, kind("port", "PortNotFound", port)),
    floatingIPs: new Collection(api, kind("floatingip", "FloatingIPNotFound", floatingIP, "floating_ip")),
    subnets: new Collection(api, kind("subnet", "SubnetNotFound", subnet)),
    networks: new Collection(api, kind("network", "NetworkNotFound", network)),
  };
}
