import { randomBytes } from "node:crypto";
import pLimit from "p-limit";
import type { Credentials } from "../../pkg/openstack/credentials.ts";
import { REGION } from "../simulator/simulator.ts";
import { defer } from "./cleanup.ts";
import { passwordLogin, session } from "./cloud-api.ts";
import { balancerActions } from "./cloud-balancers.ts";
import { serverActions } from "./cloud-servers.ts";

const NEUTRON_QUOTAS = ["network", "subnet", "port", "router", "floatingip", "security_group", "security_group_rule"];

/** A few at a time: dozens of deletes at once use up Neutron's database connections, and it answers 500. */
const each = (items, action) => pLimit(4).map(items, action);

/** The dual-stack network `nodes`, behind a router on the public network. */
async function createNetwork({ create, must }, publicNetwork: string, cidr: string) {
  const [{ id: network }, { id: router }] = await Promise.all([
    create("neutron", "network", { name: "nodes" }),
    create("neutron", "router", { name: "router", external_gateway_info: { network_id: publicNetwork } }),
  ]);
  const addSubnet = async (fields) => (await create("neutron", "subnet", { network_id: network, ...fields })).id;
  const subnet = await addSubnet({ name: "nodes-v4", ip_version: 4, cidr });
  const mode = "dhcpv6-stateful";
  const v6 = { name: "nodes-v6", ip_version: 6, cidr: "fd00:10::/64", ipv6_address_mode: mode, ipv6_ra_mode: mode };
  const subnet6 = await addSubnet(v6);
  for (const subnet_id of [subnet, subnet6]) {
    await must("neutron", "PUT", `/routers/${router}/add_router_interface`, { subnet_id });
  }
  return { network, subnet, subnet6, router };
}

/**
 * Deletes all that a project holds, but for the Neutron resources and routes whose ID or destination is `kept`. It acts
 * as the project's user, and so can touch nothing of anyone else's.
 */
async function empty(member, project: string, { deleteServer, deleteLoadBalancer }, kept = new Set<string>()) {
  const all = (plural: string) => member.list("neutron", plural, `project_id=${project}`);
  const owned = async (plural: string) => (await all(plural)).filter(({ id }) => !kept.has(id));
  const remove = (plural: string) => (item) => member.must("neutron", "DELETE", `/${plural}/${item.id}`);
  await each(await member.list("octavia", "loadbalancers"), ({ id }) => deleteLoadBalancer(id));
  await each(await member.list("nova", "servers"), ({ id }) => deleteServer(id));
  await each(await owned("floatingips"), remove("floatingips"));
  for (const router of await all("routers")) {
    const routes = router.routes.filter(({ destination }) => kept.has(destination));
    if (routes.length < router.routes.length)
      await member.must("neutron", "PUT", `/routers/${router.id}`, { router: { routes } });
  }
  await each(await owned("ports"), (port) =>
    port.device_owner === "network:router_interface"
      ? member.must("neutron", "PUT", `/routers/${port.device_id}/remove_router_interface`, { port_id: port.id })
      : remove("ports")(port),
  );
  await each(["routers", "networks"], async (plural) => each(await owned(plural), remove(plural)));
  await each(
    (await owned("security-groups")).filter(({ name }) => name !== "default"),
    remove("security-groups"),
  );
}

/** The security groups, of which only an administrator can delete the default one, and the quotas. */
async function forget(admin, project: string) {
  for (const { id } of await admin.list("neutron", "security-groups", `project_id=${project}`)) {
    await admin.must("neutron", "DELETE", `/security-groups/${id}`);
  }
  await admin.must("neutron", "DELETE", `/quotas/${project}`);
  await admin.must("nova", "DELETE", `/os-quota-sets/${project}`);
}

/** A new project with a member, unlimited quotas and, unless it is `bare`, a routed network. */
export async function createProject(
  { site, connection, admin, authURL, pause },
  { cidr = "10.0.0.0/16", bare = false },
) {
  // The simulator vanishes whole; only a cloud that outlives the test needs tidying.
  const tidy = site.shared ? defer : () => {};
  const addIdentity = async (kind: string, fields) => {
    const { id } = await admin.create("keystone", kind, { domain_id: "default", ...fields });
    tidy(() => admin.must("keystone", "DELETE", `/${kind}s/${id}`));
    return id;
  };
  async function createUser() {
    const [name, password] = [`test-${randomBytes(6).toString("hex")}`, randomBytes(12).toString("hex")];
    return { id: await addIdentity("user", { name, password }), name, password };
  }

  const user = await createUser();
  const project = await addIdentity("project", { name: user.name });
  const roles = (await admin.list("keystone", "roles")).filter(({ name }) => name.endsWith("member"));
  await each(roles, ({ id }) => admin.must("keystone", "PUT", `/projects/${project}/users/${user.id}/roles/${id}`));

  /** Sets Neutron's limits, as in `{ floatingip: 1 }`; -1 lifts one. */
  const setQuota = (quota) => admin.must("neutron", "PUT", `/quotas/${project}`, { quota });
  const member = session(connection, passwordLogin(user.name, user.password));
  const [flavors] = await Promise.all([
    member.list("nova", "flavors"),
    setQuota(Object.fromEntries(NEUTRON_QUOTAS.map((resource) => [resource, -1]))),
    admin.must("nova", "PUT", `/os-quota-sets/${project}`, { quota_set: { instances: -1, cores: -1, ram: -1 } }),
  ]);
  const { publicNetwork, publicSubnet, image } = site;
  const ids = { project, publicNetwork, publicSubnet, image };
  const servers = serverActions(member, ids, flavors, pause);
  const balancers = balancerActions(member, { ids, provisioning: site.provisioning });
  tidy(() => forget(admin, project));
  tidy(() => empty(member, project, { ...servers, ...balancers }));
  if (!bare) Object.assign(ids, await createNetwork(member, publicNetwork, cidr));

  const credentials: Credentials = {
    authURL,
    region: REGION,
    interface: "public",
    tls: { insecure: false },
    identity: { kind: "password", user: { name: user.name, domain: { name: "Default" } }, password: user.password },
    scope: { kind: "project", id: project },
  };

  return {
    ...member,
    ...servers,
    ...balancers,
    ids,
    /** The member. The project has the same name. */
    user,
    credentials,
    setQuota,
    empty: (kept: Set<string>) => empty(member, project, { ...servers, ...balancers }, kept),
    /** As in `{ loadbalancer: 1 }`, or `listener`, `pool`, `member` or `healthmonitor`. */
    setOctaviaQuota: (quota) => admin.must("octavia", "PUT", `/quotas/${project}`, { quota }),
    /** A user with no role anywhere. */
    createUser,
    /** The text of a cloud.conf, with `extra` appended. */
    cloudConf: (extra = "") => `[Global]
auth-url=${authURL}
username=${user.name}
password=${user.password}
tenant-id=${project}
domain-name=Default
region=${REGION}

[LoadBalancer]
${bare ? "" : `subnet-id=${ids.subnet}`}
floating-network-id=${publicNetwork}
${extra}`,
    /** The project's ports that belong to no server and no router. A network's owner sees amphorae's ports too. */
    ports: async () =>
      (await member.list("neutron", "ports", `project_id=${project}`)).filter(
        (port) => !/^(compute|network):/.test(port.device_owner),
      ),
    floatingIPs: () => member.list("neutron", "floatingips"),
    /** With their rules, and without the project's default group. */
    securityGroups: async () =>
      (await member.list("neutron", "security-groups")).filter(({ name }) => name !== "default"),
    routes: async () => (await member.must("neutron", "GET", `/routers/${ids.router}`)).router.routes,
  };
}
