import { randomUUID } from "node:crypto";
import { NeutronInterfaces } from "../../pkg/providers/openstack/interfaces/interfaces.ts";
import { NeutronAddresses } from "../../pkg/providers/openstack/interfaces/pool-addresses.ts";
import { systemClock } from "../../pkg/runtime/clock.ts";
import { clientOf, signal } from "../contract/contract.ts";

/** The OpenStack provider's `interfaces` and `addresses` on a project, by default for a cluster of its own. */
export function interfacesOf(cloud, { id = randomUUID(), clock = systemClock, regionalProviderID = false } = {}) {
  const cluster = { name: "test", id };
  const settings = { auth: cloud.credentials, regionalProviderID };
  const client = clientOf(cloud);
  const interfaces = new NeutronInterfaces(client, settings, { cluster, clock });
  /** Creates a port for the server: a normal one on the project's network, unless `fields` say otherwise. */
  const create = ({ providerID }, fields = {}) =>
    interfaces.create(
      { providerID, slot: "storage/data/0", networkID: cloud.ids.network, vnicType: "normal", ...fields },
      signal,
    );
  const attached = async (server, fields = {}) => interfaces.attach((await create(server, fields)).id, signal);
  return { interfaces, addresses: new NeutronAddresses(client, { cluster, clock }), cluster, create, attached };
}

/** How a call ended: `ok`, the reason of a refusal, or else the error's name. */
export const ending = (call: Promise<unknown>) =>
  call.then(
    () => "ok",
    ({ reason, name }) => reason ?? name,
  );
