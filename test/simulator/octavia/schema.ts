import { z } from "zod";
import { canonicalAddress, canonicalCIDR } from "../../../pkg/net/address.ts";
import { octaviaError } from "./errors.ts";
import type { Octavia } from "./octavia.ts";

/** The minor version of the API that brought each attribute or value. */
export const INTRODUCED = new Map(
  Object.entries({
    timeout_client_data: 1,
    timeout_member_connect: 1,
    timeout_member_data: 1,
    timeout_tcp_inspect: 1,
    backup: 1,
    tags: 5,
    flavor_id: 6,
    allowed_cidrs: 12,
    SOURCE_IP_PORT: 13,
    availability_zone: 14,
    PROXYV2: 22,
    SCTP: 23,
    additional_vips: 26,
  }),
);

const text = z.string().max(255);
const id = z.guid();
const between = (least: number, most: number) => z.int().min(least).max(most);
const port = between(1, 65_535);
const timeout = between(0, 2 ** 31 - 1);
const retries = between(1, 10);
const address = z.string().refine(canonicalAddress);
const common = { name: text, admin_state_up: z.boolean(), tags: z.array(text) };

const optional = (shape) => Object.fromEntries(Object.entries(shape).map(([key, value]) => [key, value.nullish()]));

/** What an update takes, what only a create takes, and what a create needs. */
const resource = (writable, createOnly, required) => ({
  PUT: z.strictObject(optional({ ...common, ...writable })),
  nested: z.strictObject({ ...optional({ ...common, ...writable, ...createOnly }), ...required }),
});

/** Octavia builds nested children only in the create of a load balancer, so elsewhere they are refused here. */
const withParent = (schemas, parent, children = {}) => ({
  ...schemas,
  POST: schemas.nested.omit(children).extend(parent),
});

const member = resource(
  { weight: between(0, 256), backup: z.boolean(), monitor_address: address, monitor_port: port },
  { subnet_id: id },
  { address, protocol_port: port },
);

const timing = { delay: timeout, timeout, max_retries: retries };
const monitor = resource(
  { ...timing, max_retries_down: retries, http_method: text, url_path: text, expected_codes: text },
  {},
  { ...timing, type: z.enum(["PING", "TCP", "HTTP", "HTTPS", "TLS-HELLO", "UDP-CONNECT", "SCTP"]) },
);

const lb_algorithm = z.enum(["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"]);
const persistence = z.looseObject({ type: z.enum(["SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"]) });
const pool = resource(
  { description: text, lb_algorithm, session_persistence: persistence },
  { members: z.array(member.nested), healthmonitor: monitor.nested },
  { lb_algorithm, protocol: z.enum(["TCP", "UDP", "SCTP", "HTTP", "HTTPS", "PROXY", "PROXYV2"]) },
);

const listener = resource(
  {
    description: text,
    default_pool_id: id,
    connection_limit: z.int().min(-1),
    default_tls_container_ref: text,
    insert_headers: z.record(z.string(), text),
    allowed_cidrs: z.array(z.string().refine(canonicalCIDR)),
    timeout_client_data: timeout,
    timeout_member_connect: timeout,
    timeout_member_data: timeout,
    timeout_tcp_inspect: timeout,
  },
  { default_pool: pool.nested },
  { protocol: z.enum(["TCP", "UDP", "SCTP", "HTTP", "HTTPS", "TERMINATED_HTTPS"]), protocol_port: port },
);

const balancer = resource(
  { description: text },
  {
    provider: text,
    flavor_id: id,
    availability_zone: text,
    vip_address: address,
    vip_port_id: id,
    vip_subnet_id: id,
    vip_network_id: id,
    additional_vips: z.array(z.strictObject({ subnet_id: id, ip_address: address.optional() })),
    listeners: z.array(listener.nested),
  },
  {},
);

const SCHEMAS = {
  loadbalancer: withParent(balancer, {}),
  listener: withParent(listener, { loadbalancer_id: id }, { default_pool: true }),
  pool: withParent(pool, optional({ listener_id: id, loadbalancer_id: id }), { members: true, healthmonitor: true }),
  healthmonitor: withParent(monitor, { pool_id: id }),
  member: withParent(member, {}),
  members: { PUT: z.array(member.nested) },
};

const ENUMERATIONS = ["protocol", "type", "lb_algorithm"];

function checkVersion(octavia: Octavia, fields) {
  for (const [key, value] of Object.entries(fields)) {
    const word = ENUMERATIONS.includes(key) ? value : key;
    if (!octavia.since(INTRODUCED.get(word) ?? 0)) throw octaviaError(400, `Unknown attribute for argument: ${word}`);
    if (typeof value === "object" && value) checkVersion(octavia, value);
  }
}

/** The attributes under `key` in a request's body, if this version of the API takes them. */
export function parse(octavia: Octavia, { method, body }, key: string) {
  const { data, error } = SCHEMAS[key][method].safeParse(body[key]);
  if (error) {
    const [{ path, message }] = error.issues;
    throw octaviaError(400, `Invalid input for field/attribute ${path.at(-1) ?? key}. ${message}`);
  }
  checkVersion(octavia, data);
  return data;
}
