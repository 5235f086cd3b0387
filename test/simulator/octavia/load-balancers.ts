import { addListener, addMember, addMonitor, addPool, withDefaults } from "./children.ts";
import { invalid, octaviaError } from "./errors.ts";
import type { Octavia } from "./octavia.ts";
import { checkEnabled, checkSupport } from "./providers.ts";
import { Vip } from "./vips.ts";

function addNested(octavia: Octavia, balancer, { default_pool, ...fields }) {
  const listener = addListener(octavia, balancer, fields);
  if (!default_pool) return;
  const { members, healthmonitor, ...own } = default_pool;
  if (!own.name) throw invalid("Pools must be named when creating a fully populated loadbalancer.");
  const pool = addPool(octavia, balancer, listener, own);
  for (const member of members ?? []) addMember(octavia, pool, member);
  if (healthmonitor) addMonitor(octavia, pool, healthmonitor);
}

export function createBalancer(octavia: Octavia, { listeners, ...fields }, caller) {
  const { balancers, neutron, world } = octavia;
  const provider = fields.provider ?? world.settings.octaviaProvider;
  checkEnabled(provider);
  const balancer = octavia.atomically(() => {
    const own = { flavor_id: null, availability_zone: null, ...withDefaults(balancers, fields), provider };
    const row = balancers.insert(caller.projectID, [], own);
    row.vip = new Vip(neutron, row, caller);
    Object.assign(row, row.vip.attributes);
    // A refusal from here on leaves the port behind, as in Octavia.
    checkSupport(provider, "loadbalancer", { ...fields, listeners });
    for (const listener of listeners ?? []) addNested(octavia, row, listener);
    return row;
  });
  octavia.provision(balancer, "PENDING_CREATE", (told) => {
    const failed = told || !balancer.vip.plug();
    octavia.settleChildren(balancer, failed);
    return failed ? "ERROR" : "ACTIVE";
  });
  return balancer;
}

function requireStatus({ id, provisioning_status: status }, ...allowed: string[]) {
  if (!allowed.includes(status)) throw octaviaError(409, `Invalid state ${status} of loadbalancer resource ${id}`);
}

export function updateBalancer(octavia: Octavia, balancer, fields) {
  requireStatus(balancer, "ACTIVE");
  octavia.balancers.change(balancer, withDefaults(octavia.balancers, { ...balancer, ...fields }));
  octavia.provision(balancer, "PENDING_UPDATE", (failed) => (failed ? "ERROR" : "ACTIVE"));
  return balancer;
}

export function deleteBalancer(octavia: Octavia, balancer, cascade: boolean) {
  if (!cascade && octavia.tables.some((table) => table.under(balancer).length > 0)) {
    throw invalid(`Cannot delete Load Balancer ${balancer.id} with children`);
  }
  requireStatus(balancer, "ACTIVE", "ERROR");
  octavia.provision(balancer, "PENDING_DELETE", (failed) => {
    if (failed) return "ERROR";
    balancer.vip.release();
    octavia.remove(octavia.balancers, balancer);
    return "DELETED";
  });
}
