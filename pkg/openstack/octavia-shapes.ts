import { z } from "zod";
import { listOf, text } from "./fields.ts";

/** A field that an older Octavia lacks reads as one that is not set. */
const orNull = <T>(value: z.ZodType<T>) => value.nullish().transform((given) => given ?? null);

const references = listOf(z.object({ id: z.string() }).readonly());

const common = {
  id: z.string(),
  name: text,
  project_id: text,
  /** `ACTIVE`, `ERROR`, `PENDING_CREATE`, `PENDING_UPDATE`, `PENDING_DELETE` or `DELETED`. */
  provisioning_status: z.string(),
  operating_status: text,
  admin_state_up: z.boolean().default(true),
  /** In whole seconds, and empty until the first change. */
  updated_at: text,
  tags: listOf(z.string()),
};

export const loadBalancer = z.object({
  ...common,
  description: text,
  created_at: text,
  provider: text,
  vip_address: text,
  vip_port_id: text,
  vip_subnet_id: text,
  vip_network_id: text,
  additional_vips: listOf(z.object({ subnet_id: z.string(), ip_address: text }).readonly()),
  listeners: references,
  pools: references,
});

export const listener = z.object({
  ...common,
  description: text,
  created_at: text,
  loadbalancers: references,
  protocol: z.string(),
  protocol_port: z.number(),
  default_pool_id: orNull(z.string()),
  connection_limit: orNull(z.number()),
  default_tls_container_ref: orNull(z.string()),
  insert_headers: z
    .record(z.string(), z.string())
    .nullish()
    .transform((headers) => headers ?? {}),
  /** Empty admits everyone. */
  allowed_cidrs: listOf(z.string()),
  timeout_client_data: orNull(z.number()),
  timeout_member_connect: orNull(z.number()),
  timeout_member_data: orNull(z.number()),
  timeout_tcp_inspect: orNull(z.number()),
});

export const pool = z.object({
  ...common,
  description: text,
  loadbalancers: references,
  listeners: references,
  members: references,
  healthmonitor_id: orNull(z.string()),
  protocol: z.string(),
  lb_algorithm: z.string(),
  session_persistence: orNull(z.object({ type: z.string() }).readonly()),
});

export const member = z.object({
  ...common,
  address: z.string(),
  protocol_port: z.number(),
  subnet_id: orNull(z.string()),
  weight: z.number().default(1),
  backup: z.boolean().default(false),
  monitor_address: orNull(z.string()),
  monitor_port: orNull(z.number()),
});

export const monitor = z.object({
  ...common,
  pools: references,
  type: z.string(),
  delay: z.number(),
  timeout: z.number(),
  max_retries: z.number(),
  max_retries_down: orNull(z.number()),
  http_method: orNull(z.string()),
  url_path: orNull(z.string()),
  expected_codes: orNull(z.string()),
});

const brief = { id: z.string(), name: text, provisioning_status: z.string(), operating_status: text };
const briefMember = z.object({ ...brief, address: z.string(), protocol_port: z.number() }).readonly();
const briefPool = z.object({ ...brief, members: listOf(briefMember) }).readonly();

/** It lacks a member's subnet, weight and monitor port, and any pool that no listener uses. */
export const statusTree = z.object({
  ...brief,
  listeners: listOf(z.object({ ...brief, pools: listOf(briefPool) }).readonly()),
});

export type StatusTree = Readonly<z.infer<typeof statusTree>>;
export type LoadBalancer = Readonly<z.infer<typeof loadBalancer>>;
export type Listener = Readonly<z.infer<typeof listener>>;
export type Pool = Readonly<z.infer<typeof pool>>;
export type Member = Readonly<z.infer<typeof member>>;
export type Monitor = Readonly<z.infer<typeof monitor>>;

/** A field that is undefined is not sent. In an update, null resets one. */
type Fields<T> = { readonly [K in keyof T]?: T[K] | undefined };

type Changes<T, K extends keyof T> = Fields<Pick<T, K | (keyof T & ("name" | "admin_state_up" | "tags"))>>;

export type LoadBalancerChanges = Changes<LoadBalancer, "description">;
export type ListenerChanges = Changes<
  Listener,
  | "description"
  | "default_pool_id"
  | "connection_limit"
  | "default_tls_container_ref"
  | "insert_headers"
  | "allowed_cidrs"
  | `timeout_${"client_data" | "member_connect" | "member_data" | "tcp_inspect"}`
>;
export type PoolChanges = Changes<Pool, "description" | "lb_algorithm" | "session_persistence">;
export type MemberChanges = Changes<Member, "weight" | "backup" | "monitor_address" | "monitor_port">;
export type MonitorChanges = Changes<
  Monitor,
  "delay" | "timeout" | "max_retries" | "max_retries_down" | "http_method" | "url_path" | "expected_codes"
>;

export type MemberBody = MemberChanges & Pick<Member, "address" | "protocol_port"> & Fields<Pick<Member, "subnet_id">>;

type NestedMonitor = MonitorChanges & Pick<Monitor, "type" | "delay" | "timeout" | "max_retries">;
type BarePool = PoolChanges & Pick<Pool, "protocol" | "lb_algorithm">;
type NestedPool = BarePool &
  Pick<Pool, "name"> &
  Fields<{ members: readonly MemberBody[]; healthmonitor: NestedMonitor }>;
type NestedListener = ListenerChanges &
  Pick<Listener, "protocol" | "protocol_port"> &
  Fields<{ default_pool: NestedPool }>;

export type MonitorBody = NestedMonitor & { readonly pool_id: string };
export type PoolBody = BarePool & ({ readonly listener_id: string } | { readonly loadbalancer_id: string });
export type ListenerBody = ListenerChanges &
  Pick<Listener, "protocol" | "protocol_port"> & { readonly loadbalancer_id: string };

/** If Octavia refuses a nested child, it leaves behind the VIP port that it had made, with nothing to trace it by. */
export type LoadBalancerBody = LoadBalancerChanges &
  Fields<Pick<LoadBalancer, "provider" | "vip_address" | "vip_port_id" | "vip_subnet_id" | "vip_network_id">> &
  Fields<{
    flavor_id: string;
    availability_zone: string;
    additional_vips: readonly { readonly subnet_id: string; readonly ip_address?: string | undefined }[];
    listeners: readonly NestedListener[];
  }>;
