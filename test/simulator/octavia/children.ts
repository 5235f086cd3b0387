import { canonicalCIDR, familyOf } from "../../../pkg/net/address.ts";
import { invalid, invalidOption, octaviaError } from "./errors.ts";
import type { Octavia } from "./octavia.ts";
import { checkSupport } from "./providers.ts";
import type { Table } from "./table.ts";

const ABOVE_HTTP = ["HTTP", "PROXY", "PROXYV2"];
const POOL_PROTOCOLS = {
  TCP: [...ABOVE_HTTP, "HTTPS", "TCP"],
  HTTP: ABOVE_HTTP,
  HTTPS: ["HTTPS", "PROXY", "PROXYV2", "TCP"],
  TERMINATED_HTTPS: ABOVE_HTTP,
  UDP: ["UDP"],
  SCTP: ["SCTP"],
};

/** What an attribute is when a create leaves it out, or any write sets it to null. */
const DEFAULTS = {
  loadbalancer: { description: "" },
  listener: {
    description: "",
    default_pool_id: null,
    connection_limit: -1,
    default_tls_container_ref: null,
    insert_headers: {},
    allowed_cidrs: null,
    timeout_client_data: 50_000,
    timeout_member_connect: 5000,
    timeout_member_data: 50_000,
    timeout_tcp_inspect: 0,
  },
  pool: { description: "", session_persistence: null },
  member: { subnet_id: null, weight: 1, backup: false, monitor_address: null, monitor_port: null },
  healthmonitor: { max_retries_down: 3, http_method: null, url_path: null, expected_codes: null },
};

export function withDefaults({ singular }: Table, fields) {
  const defaults = Object.entries({ name: "", admin_state_up: true, tags: [], ...DEFAULTS[singular] });
  return { ...fields, ...Object.fromEntries(defaults.map(([key, value]) => [key, fields[key] ?? value])) };
}

function checkProtocols(listener, pool) {
  if (POOL_PROTOCOLS[listener.protocol].includes(pool.protocol)) return;
  throw invalid(
    `The pool protocol '${pool.protocol}' is invalid while the listener protocol is '${listener.protocol}'.`,
  );
}

function checkCertificate({ barbican }: Octavia, { protocol, default_tls_container_ref: reference }) {
  if (protocol === "TERMINATED_HTTPS" && !reference) {
    throw invalid("An SNI or default certificate container reference must be provided for TERMINATED_HTTPS listeners.");
  }
  if (!reference) return;
  if (protocol !== "TERMINATED_HTTPS") {
    throw invalid(`Certificate container references are not allowed on ${protocol} protocol listeners.`);
  }
  if (barbican.lacks(reference)) throw octaviaError(400, `Could not retrieve certificate: ['${reference}']`);
}

/** Each refuses a row as a write would leave it, or returns what Octavia stores in place of what was sent. */
const CHECKS = {
  listener(octavia: Octavia, listener, [balancer]) {
    const { protocol, insert_headers, allowed_cidrs, default_pool_id } = listener;
    const [header] = Object.keys(insert_headers);
    if (header && !["HTTP", "TERMINATED_HTTPS"].includes(protocol)) {
      throw invalidOption("insert-headers", `a ${protocol} protocol listener.`);
    }
    checkCertificate(octavia, listener);
    const families = [balancer.vip_address, ...balancer.additional_vips.map((vip) => vip.ip_address)].map(familyOf);
    const alien = allowed_cidrs?.find((cidr) => !families.includes(familyOf(cidr.split("/")[0])));
    if (alien) throw invalid(`CIDR ${alien} IP version incompatible with all VIPs ${balancer.vip_address} IP version.`);
    if (default_pool_id) {
      const pool = octavia.pools.under(balancer).find(({ id }) => id === default_pool_id);
      if (!pool) throw octaviaError(404, `Pool ${default_pool_id} not found.`);
      checkProtocols(listener, pool);
    }
    return { allowed_cidrs: allowed_cidrs?.length > 0 ? [...new Set(allowed_cidrs.map(canonicalCIDR))].sort() : null };
  },
  pool: (_, { session_persistence: given }) => ({
    session_persistence: given && {
      cookie_name: null,
      persistence_timeout: null,
      persistence_granularity: null,
      ...given,
    },
  }),
  member({ neutron }: Octavia, { subnet_id }) {
    if (subnet_id && !neutron.subnets.items.has(subnet_id)) throw octaviaError(404, `Subnet ${subnet_id} not found.`);
    return {};
  },
  healthmonitor(octavia: Octavia, monitor, [, { protocol }]) {
    const { type, delay, http_method, url_path, expected_codes } = monitor;
    const own = ["UDP-CONNECT", "SCTP"].includes(type);
    const fits = ["UDP", "SCTP"].includes(protocol)
      ? own || (["TCP", "HTTP"].includes(type) && octavia.since(16))
      : !own;
    if (!fits) throw invalid(`The ${type} type is not supported for pools of type ${protocol}.`);
    if (type === "UDP-CONNECT" && delay < 3) {
      throw invalid(`The request delay value ${delay} should be larger than 3 for ${type} health monitor type.`);
    }
    if (type.startsWith("HTTP")) {
      return { http_method: http_method ?? "GET", url_path: url_path ?? "/", expected_codes: expected_codes ?? "200" };
    }
    const needless = ["http_method", "url_path", "expected_codes"].find((key) => monitor[key]);
    if (needless) throw invalidOption(needless, `health monitors of type ${type}`);
    return {};
  },
};

function checked(octavia: Octavia, table: Table, fields, parents) {
  const row = withDefaults(table, fields);
  const stored = CHECKS[table.singular](octavia, row, parents);
  checkSupport(parents[0].provider, table.singular, row);
  return { ...row, ...stored };
}

const insert = (octavia: Octavia, table: Table, parents, fields, leaving = 0) =>
  table.insert(parents[0].project_id, parents, checked(octavia, table, fields, parents), leaving);

export const updateChild = (octavia: Octavia, table: Table, row, fields) =>
  table.change(row, {
    ...checked(octavia, table, { ...row, ...fields }, row.parents),
    provisioning_status: "PENDING_UPDATE",
  });

/** Only TCP and what runs on it compete for a port. */
const transportOf = ({ protocol }) => (["UDP", "SCTP"].includes(protocol) ? protocol : "TCP");

export function addListener(octavia: Octavia, balancer, fields) {
  const { protocol, protocol_port } = fields;
  const rivals = octavia.listeners.under(balancer).filter((other) => other.protocol_port === protocol_port);
  if (rivals.some((other) => transportOf(other) === transportOf(fields))) {
    const taken = `protocol ${protocol} and protocol_port ${protocol_port}`;
    throw octaviaError(409, `Another Listener on this Load Balancer is already using ${taken}`);
  }
  return insert(octavia, octavia.listeners, [balancer], fields);
}

export function addPool(octavia: Octavia, balancer, listener, fields) {
  if (listener?.default_pool_id) throw octaviaError(409, "This listener already has a default pool");
  if (listener) checkProtocols(listener, fields);
  const pool = insert(octavia, octavia.pools, [balancer], fields);
  if (listener) octavia.listeners.change(listener, { default_pool_id: pool.id });
  return pool;
}

export function addMonitor(octavia: Octavia, pool, fields) {
  if (octavia.monitors.under(pool).length > 0) throw octaviaError(409, "This pool already has a health monitor");
  return insert(octavia, octavia.monitors, [...pool.parents, pool], fields);
}

const sameTarget = (one) => (other) => one.address === other.address && one.protocol_port === other.protocol_port;

export function addMember(octavia: Octavia, pool, fields, leaving = 0) {
  if (octavia.members.under(pool).some(sameTarget(fields))) {
    const taken = `ip ${fields.address} on protocol_port ${fields.protocol_port}`;
    throw octaviaError(409, `Another member on this pool is already using ${taken}`);
  }
  const member = { ...fields, operating_status: "NO_MONITOR" };
  return insert(octavia, octavia.members, [...pool.parents, pool], member, leaving);
}

const MEMBER_DEFAULTS = { admin_state_up: null, weight: null, backup: null, monitor_address: null, monitor_port: null };

/** A member that stays keeps its ID, and its name, subnet and tags if the batch leaves them out. The rest is reset. */
export function replaceMembers(octavia: Octavia, pool, wanted, additive: boolean) {
  checkSupport(pool.parents[0].provider, "members", wanted);
  const old = octavia.members.under(pool);
  const leaving = additive ? [] : old.filter((member) => !wanted.some(sameTarget(member)));
  for (const fields of wanted) if (!old.some(sameTarget(fields))) addMember(octavia, pool, fields, leaving.length);
  for (const member of old) {
    const fields = wanted.find(sameTarget(member));
    if (fields) updateChild(octavia, octavia.members, member, { ...MEMBER_DEFAULTS, ...fields });
  }
  for (const member of leaving) octavia.members.change(member, { provisioning_status: "PENDING_DELETE" });
}
