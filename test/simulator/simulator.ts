import { randomUUID } from "node:crypto";
import { Barbican } from "./barbican/service.ts";
import { serve } from "./http.ts";
import { Directory } from "./keystone/directory.ts";
import { keystoneService } from "./keystone/service.ts";
import { Tokens, VALIDATION_CACHE_MS } from "./keystone/tokens.ts";
import { Neutron } from "./neutron/neutron.ts";
import { neutronService } from "./neutron/service.ts";
import { Nova } from "./nova/nova.ts";
import { novaService } from "./nova/service.ts";
import { Octavia } from "./octavia/octavia.ts";
import { octaviaService } from "./octavia/service.ts";
import { hexID, type Settings, World } from "./world.ts";

export const REGION = "RegionOne";

/** What an operator sets up before the first project: an administrator and an external network. */
function bootstrap(directory: Directory, neutron: Neutron) {
  const project = directory.add(directory.projects, { name: "admin" });
  const user = directory.add(directory.users, { name: "admin", password: hexID() });
  directory.grant(project.id, user.id, directory.roles[0]);
  const caller = { userID: user.id, projectID: project.id, admin: true };
  const network = neutron.networks.create({ name: "public", "router:external": true }, caller);
  const subnet = neutron.subnets.create({ network_id: network.id, cidr: "198.18.0.0/16", ip_version: 4 }, caller);
  return { adminPassword: user.password, publicNetwork: network.id, publicSubnet: subnet.id, image: randomUUID() };
}

/**
 * An empty OpenStack in this process, one loopback port per service. It behaves as the lab does, quirks included;
 * test/contract holds the two to the same answers. A new service is a handler and a line in `services`.
 */
export async function startSimulator(settings: Partial<Settings> = {}) {
  const world = new World(settings);
  const directory = new Directory();
  const tokens = new Tokens(directory, world);
  const neutron = new Neutron(world);
  const nova = new Nova(world, neutron);
  const barbican = new Barbican();
  const octavia = new Octavia(world, neutron, barbican);
  const guard = () => tokens.guard(VALIDATION_CACHE_MS);
  const services = [
    { name: "keystone", type: "identity", path: "/v3", handle: keystoneService(directory, tokens) },
    { name: "neutron", type: "network", path: "", handle: neutronService(neutron, guard()) },
    { name: "nova", type: "compute", path: "/v2.1", handle: novaService(nova, guard()) },
    { name: "octavia", type: "load-balancer", path: "", handle: octaviaService(octavia, guard()) },
    { name: "barbican", type: "key-manager", path: "", handle: barbican.service(guard()) },
  ];

  const servers = new Map();
  const endpoints: Record<string, string> = {};
  for (const { name, type, path, handle } of services) {
    const server = await serve((request) => {
      nova.catchUp();
      octavia.provisioning.catchUp();
      return handle(request);
    });
    servers.set(name, server);
    endpoints[type] = server.origin + path;
    const endpoint = (kind) => ({
      id: hexID(),
      interface: kind,
      region: REGION,
      region_id: REGION,
      url: endpoints[type],
    });
    tokens.catalog.push({ id: hexID(), name, type, endpoints: ["public", "internal"].map(endpoint) });
  }

  return {
    ...bootstrap(directory, neutron),
    /** The catalog's URLs, by service type. */
    endpoints,
    world,
    provisioning: octavia.provisioning,
    exchange: (service: string, ...request) => servers.get(service).exchange(...request),
    close: () => Promise.all(Array.from(servers.values(), (server) => server.close())),
  };
}
