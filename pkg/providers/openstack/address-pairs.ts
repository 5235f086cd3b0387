import { RefusedError } from "../../cloudprovider/errors.ts";
import { canonicalAddress, canonicalCIDR } from "../../net/address.ts";
import { ApiError } from "../../openstack/errors.ts";
import type { Neutron, Port } from "../../openstack/neutron.ts";

export interface PairEdit {
  readonly add: readonly string[];
  readonly remove: readonly string[];
}

const ATTEMPTS = 5;

const spelling = (text: string): string => canonicalAddress(text) ?? canonicalCIDR(text) ?? text;

const pairsOf = (port: Port): string[] => port.allowed_address_pairs.map(({ ip_address }) => spelling(ip_address));

/** Undefined for a port without port security: it may use any address, and Neutron refuses it pairs. */
async function restrictedPort(ports: Neutron["ports"], id: string, signal: AbortSignal): Promise<Port | undefined> {
  const port = await ports.get(id, signal);
  if (!port) throw new RefusedError("PortNotFound", `Neutron shows no port ${id}; correct its id`);
  return port.port_security_enabled ? port : undefined;
}

/** Undefined if the port may use any address. */
export async function readAddressPairs(
  { ports }: Neutron,
  portID: string,
  signal: AbortSignal,
): Promise<string[] | undefined> {
  const port = await restrictedPort(ports, portID, signal);
  return port && pairsOf(port);
}

/** Edits a port's allowed address pairs, keeping everyone else's. Resolves to those of `add` that did not fit. */
export async function editAddressPairs(
  { ports }: Neutron,
  portID: string,
  edit: PairEdit,
  signal: AbortSignal,
): Promise<readonly string[]> {
  for (let attempt = 1; ; attempt++) {
    const port = await restrictedPort(ports, portID, signal);
    if (!port) return [];
    try {
      return await apply(ports, port, edit, signal);
    } catch (error) {
      if (error instanceof ApiError && error.status === 403) {
        const message = `the cloud user may not edit the port ${portID}; use credentials of its project`;
        throw new RefusedError("PortForbidden", message, { cause: error });
      }
      if (!(error instanceof ApiError && error.status === 412) || attempt === ATTEMPTS) throw error;
    }
  }
}

async function apply(ports: Neutron["ports"], read: Port, edit: PairEdit, signal: AbortSignal): Promise<string[]> {
  const unwanted = new Set(edit.remove);
  const present = new Set(pairsOf(read));
  const missing = [...new Set(edit.add)].filter((address) => !present.has(address));
  let port = read;

  /** Resolves to false if Neutron has no room for them. */
  async function write(added: readonly string[]): Promise<boolean> {
    const kept = port.allowed_address_pairs.filter(({ ip_address }) => !unwanted.has(spelling(ip_address)));
    if (added.length === 0 && kept.length === port.allowed_address_pairs.length) return true;
    const allowed_address_pairs = [...kept, ...added.map((ip_address) => ({ ip_address }))];
    try {
      port = await ports.update(port.id, { allowed_address_pairs }, { revision: port.revision_number }, signal);
      return true;
    } catch (error) {
      if (added.length > 0 && error instanceof ApiError && error.kind === "AllowedAddressPairExhausted") return false;
      throw error;
    }
  }

  if (await write(missing)) return [];
  // The limit is the operator's setting and cannot be read, so it is found by trying.
  await write([]);
  if (missing.length === 1) return missing;
  for (const [index, address] of missing.entries()) if (!(await write([address]))) return missing.slice(index);
  return [];
}
