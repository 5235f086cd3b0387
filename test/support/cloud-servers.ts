import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 150_000;

export interface ServerOptions {
  zone?: "az1" | "az2";
  flavor?: "m1.small" | "m1.large";
  /** As Nova takes them. Default: one port on the project's network. */
  networks?: ({ uuid: string; fixed_ip?: string } | { port: string })[];
  metadata?: Record<string, string>;
  tags?: string[];
  /** Gives the first IPv4 address a floating IP, and waits until Nova shows it. */
  floatingIP?: boolean;
}

/** Changes to a project's servers. Each resolves once Nova shows its result. */
export function serverActions({ api, must, create, list }, ids, flavors, pause = sleep) {
  /** Polls until `reached` holds for the server, which is undefined once it is gone. */
  async function until(id: string, reached) {
    const deadline = Date.now() + PATIENCE_MS;
    for (let looks = 0; ; looks++) {
      const { status, body } = await api("nova", "GET", `/servers/${id}`);
      if ((status === 200 || status === 404) && reached(body.server)) return body.server;
      const failed = body.server?.status === "ERROR" && !body.server["OS-EXT-STS:task_state"];
      if (failed || Date.now() > deadline) throw new Error(`server ${id} is stuck: ${JSON.stringify(body)}`);
      if (looks > 0) await pause(400);
    }
  }

  const untilStatus = (id: string, status: string) =>
    until(id, (server) => server?.status === status && !server["OS-EXT-STS:task_state"]);

  const action = (name: string, status: string) => async (id: string) => {
    await must("nova", "POST", `/servers/${id}/action`, { [name]: null });
    await untilStatus(id, status);
  };

  const addressesOf = (server) => Object.values(server.addresses).flat();

  async function createServer(name: string, options: ServerOptions = {}) {
    const { zone = "az1", flavor = "m1.small", networks = [{ uuid: ids.network }], metadata, tags } = options;
    const flavorRef = flavors.find((each) => each.name === flavor).id;
    const fields = { name, imageRef: ids.image, flavorRef, availability_zone: zone, metadata, tags };
    const body = { server: { ...fields, networks: networks.length > 0 ? networks : "none" } };
    const { id } = (await must("nova", "POST", "/servers", body, { "openstack-api-version": "compute 2.52" })).server;
    const addresses = addressesOf(await untilStatus(id, "ACTIVE"));
    const [address, address6] = [4, 6].map((family) => addresses.find(({ version }) => version === family)?.addr);
    const ports = await list("neutron", "ports", `device_id=${id}`);
    const portID = (ports.find((port) => port.fixed_ips.some((ip) => ip.ip_address === address)) ?? ports[0])?.id;
    const server = { id, providerID: `openstack:///${id}`, address, address6, portID, floatingAddress: undefined };
    if (!options.floatingIP) return server;
    const floating = { floating_network_id: ids.publicNetwork, port_id: portID, fixed_ip_address: address };
    const floatingAddress = (await create("neutron", "floatingip", floating)).floating_ip_address;
    await until(id, (shown) => addressesOf(shown).some(({ addr }) => addr === floatingAddress));
    return { ...server, floatingAddress };
  }

  /** Resolves once Neutron shows the port free or gone. */
  async function detachPort(serverID: string, portID: string) {
    await must("nova", "DELETE", `/servers/${serverID}/os-interface/${portID}`);
    const deadline = Date.now() + PATIENCE_MS;
    while ((await list("neutron", "ports", `id=${portID}&device_id=${serverID}`)).length > 0) {
      if (Date.now() > deadline) throw new Error(`port ${portID} does not leave server ${serverID}`);
      await pause(200);
    }
  }

  return {
    createServer,
    attachPort: (serverID: string, portID: string) =>
      must("nova", "POST", `/servers/${serverID}/os-interface`, { interfaceAttachment: { port_id: portID } }),
    detachPort,
    /** A locked server refuses to attach and detach. */
    lockServer: (id: string) => must("nova", "POST", `/servers/${id}/action`, { lock: null }),
    unlockServer: (id: string) => must("nova", "POST", `/servers/${id}/action`, { unlock: null }),
    stopServer: action("os-stop", "SHUTOFF"),
    startServer: action("os-start", "ACTIVE"),
    shelveServer: action("shelve", "SHELVED_OFFLOADED"),
    deleteServer: async (id: string) => {
      await must("nova", "DELETE", `/servers/${id}`);
      await until(id, (server) => server === undefined);
    },
  };
}
