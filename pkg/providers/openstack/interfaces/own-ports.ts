import { isDeepStrictEqual } from "node:util";
import { RefusedError, RetryLaterError } from "../../../cloudprovider/errors.ts";
import type { PortFiltering } from "../../../cloudprovider/interfaces.ts";
import type { ProviderContext } from "../../../cloudprovider/provider.ts";
import { describeError } from "../../../observability/logger.ts";
import { ApiError, isNotFound } from "../../../openstack/errors.ts";
import type { Port, PortBody } from "../../../openstack/neutron.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import { pause } from "../../../runtime/clock.ts";
import { translating } from "../errors.ts";
import { claimOn, retained } from "./marks.ts";
import { hasPortSecurity } from "./placements.ts";
import { holderOf } from "./views.ts";

interface Own {
  readonly port: Port;
  readonly serverID: string;
  readonly slot: string;
}

const WRITE_ATTEMPTS = 3;
const BUSY_PAUSE_MS = 5000;
const OVERTAKEN_PAUSE_MS = 1000;
/** The waits between looks at a port that Nova is detaching. */
const DETACH_LOOKS_MS = [100, 400, 500, 1000, 1000, 2000];

export const hasStatus = (error: unknown, ...statuses: number[]): error is ApiError =>
  error instanceof ApiError && error.kind !== undefined && statuses.includes(error.status);

const notFound = (id: string): RefusedError => new RefusedError("PortNotFound", `the port ${id} has been deleted`);

export function notOwned(id: string): RefusedError {
  const fix = "if its name or description was edited, restore them";
  return new RefusedError("PortNotOwned", `the port ${id} lacks this cluster's mark and is left alone; ${fix}`);
}

const inUse = (port: Port): RefusedError =>
  new RefusedError("PortInUse", `the port ${port.id} is attached to ${holderOf(port)?.id}; detach it there`);

const busy = (serverID: string, cause: unknown): RetryLaterError =>
  new RetryLaterError(`the server ${serverID} is busy (${describeError(cause)})`, BUSY_PAUSE_MS, { cause });

/** As `translating`. Whatever else the service itself turns down is refused under `reason`, in its words. */
export async function refusing<T>(reason: string, call: Promise<T>): Promise<T> {
  try {
    return await translating(call);
  } catch (cause) {
    throw hasStatus(cause, 400, 403, 404) ? new RefusedError(reason, describeError(cause), { cause }) : cause;
  }
}

/** The fields that give a port this filtering. Neutron allows no group on a port without port security. */
export function filteringFields(secureNow: boolean, wanted: PortFiltering): Partial<PortBody> {
  const secure = wanted.portSecurity ?? secureNow;
  const security_groups = secure ? wanted.securityGroupIDs : [];
  // Sent only where it differs, since a Neutron without the extension refuses the field.
  return {
    ...(secure !== secureNow && { port_security_enabled: secure }),
    ...(security_groups && { security_groups }),
  };
}

/** Every change to an existing port. Each begins by reading the port and its mark again. */
export class OwnPorts {
  readonly #cloud: OpenStack;
  readonly #context: Pick<ProviderContext, "cluster" | "clock">;

  constructor(cloud: OpenStack, context: Pick<ProviderContext, "cluster" | "clock">) {
    this.#cloud = cloud;
    this.#context = context;
  }

  async isGone(serverID: string, signal: AbortSignal): Promise<boolean> {
    const server = await this.#cloud.nova.getServer(serverID, signal);
    return server === undefined || server.status === "DELETED";
  }

  async update(id: string, wanted: PortFiltering, signal: AbortSignal): Promise<Port> {
    const written = await this.#write(id, signal, async (read) => {
      const { port } = this.#own(read);
      const fields = filteringFields(hasPortSecurity(port), wanted);
      const { port_security_enabled: secure, security_groups: groups = port.security_groups } = fields;
      if (secure === undefined && isDeepStrictEqual(new Set(groups), new Set(port.security_groups))) return port;
      return this.#cloud.neutron.ports.update(id, fields, { revision: port.revision_number }, signal);
    });
    if (!written) throw notFound(id);
    return written;
  }

  async attach(id: string, signal: AbortSignal): Promise<Port> {
    const { port, serverID } = await this.#attachable(id, signal);
    if (holderOf(port)) return port;
    try {
      return { ...port, device_id: serverID, mac_address: await this.#cloud.nova.attachPort(serverID, id, signal) };
    } catch (error) {
      // The attach may have landed, or have lost a race. Nova's answer does not say.
      const after = await this.#attachable(id, signal);
      if (holderOf(after.port) && !hasStatus(error, 400, 500)) return after.port;
      if (hasStatus(error, 409)) throw busy(serverID, error);
      if (!isNotFound(error, "itemNotFound") || !(await this.isGone(serverID, signal))) throw error;
      throw new RefusedError("ServerNotFound", `the server ${serverID} has been deleted`, { cause: error });
    }
  }

  async detach(id: string, signal: AbortSignal): Promise<void> {
    const { neutron, nova } = this.#cloud;
    const read = await neutron.ports.get(id, signal);
    if (!read) return;
    const { port, serverID } = this.#atHome(read);
    if (!holderOf(port)) return;
    try {
      await nova.detachPort(serverID, id, signal);
    } catch (error) {
      if (hasStatus(error, 409)) throw busy(serverID, error);
      if (!isNotFound(error, "itemNotFound")) throw error;
      if (await this.isGone(serverID, signal)) return;
    }
    for (const ms of DETACH_LOOKS_MS) {
      await pause(this.#context.clock, ms, signal);
      if ((await neutron.ports.get(id, signal))?.device_id !== serverID) return;
    }
    throw new RetryLaterError(`the server ${serverID} has not let go of the port ${id} yet`, BUSY_PAUSE_MS);
  }

  async delete(id: string, signal: AbortSignal): Promise<void> {
    await this.#write(id, signal, async (port) => {
      await this.#unused(port, signal);
      await this.#cloud.neutron.ports.delete(id, { revision: port.revision_number }, signal);
    });
  }

  async disown(id: string, signal: AbortSignal): Promise<void> {
    await this.#write(id, signal, async (port) => {
      if (claimOn(this.#context.cluster, port).kind === "none") return;
      const { serverID, slot } = await this.#unused(port, signal);
      await this.#cloud.neutron.ports.update(id, retained(serverID, slot), { revision: port.revision_number }, signal);
    });
  }

  /** `change` must pass on the port's revision, so that what it checked still holds. Undefined: the port is gone. */
  async #write<T>(id: string, signal: AbortSignal, change: (port: Port) => Promise<T>): Promise<T | undefined> {
    for (let attempt = 1; attempt <= WRITE_ATTEMPTS; attempt++) {
      const port = await this.#cloud.neutron.ports.get(id, signal);
      try {
        return port && (await change(port));
      } catch (error) {
        if (isNotFound(error, "PortNotFound")) return undefined;
        if (!hasStatus(error, 412)) throw error;
      }
    }
    throw new RetryLaterError(`others keep changing the port ${id}`, OVERTAKEN_PAUSE_MS);
  }

  #own(port: Port): Own {
    const claim = claimOn(this.#context.cluster, port);
    if (claim.kind === "own") return { port, serverID: claim.serverID, slot: claim.slot };
    throw notOwned(port.id);
  }

  /** An own port that is free, or on the server that it was made for. */
  #atHome(port: Port): Own {
    const own = this.#own(port);
    const holder = holderOf(port);
    if (holder && holder.id !== own.serverID) throw inUse(port);
    return own;
  }

  async #attachable(id: string, signal: AbortSignal): Promise<Own> {
    const port = await this.#cloud.neutron.ports.get(id, signal);
    if (!port) throw notFound(id);
    return this.#atHome(port);
  }

  /** Neutron would delete a port from under a running server. */
  async #unused(port: Port, signal: AbortSignal): Promise<Own> {
    const own = this.#atHome(port);
    if (holderOf(port) && !(await this.isGone(own.serverID, signal))) throw inUse(port);
    return own;
  }
}
