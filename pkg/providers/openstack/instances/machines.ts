import { LRUCache } from "lru-cache";
import type { Port } from "../../../openstack/neutron.ts";
import type { Server } from "../../../openstack/nova.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import type { Clock } from "../../../runtime/clock.ts";
import { groupBy } from "../../../runtime/group-by.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";
import type { Target } from "../provider-id.ts";
import { CrowdGate } from "./crowd.ts";

/** The servers that fit a target, and their ports if there is just one. */
export interface Sighting {
  readonly servers: readonly Server[];
  readonly ports: readonly Port[];
  readonly subports: readonly Port[];
}

export type ServerIndex = (target: Target) => readonly Server[];

type Survey = (target: Target) => Sighting;

/** Neutron would send all at once, and parsing thousands of ports in one go holds up the event loop. */
const PORTS_PER_PAGE = 1000;

const exists = (server: Server): boolean => server.status !== "DELETED";

const subportIDs = (ports: readonly Port[]): string[] =>
  ports.flatMap((port) => port.trunk_details?.sub_ports ?? []).map(({ port_id }) => port_id);

/** Finds servers and their ports at the least cost to the cloud. */
export class Machines {
  readonly #cloud: OpenStack;
  readonly #clock: Clock;
  readonly #servers: Snapshot<ServerIndex>;
  readonly #survey: Snapshot<Survey>;
  readonly #gate: CrowdGate;
  readonly #asked = new LRUCache<string, { readonly began: number; readonly servers: readonly Server[] }>({ max: 32 });

  constructor(cloud: OpenStack, clock: Clock) {
    this.#cloud = cloud;
    this.#clock = clock;
    this.#gate = new CrowdGate(clock);
    this.#servers = new Snapshot(clock, async (signal) => indexServers(await cloud.nova.listServers(signal)));
    this.#survey = new Snapshot(clock, (signal) => this.#listAll(signal));
  }

  /** From one complete listing. */
  index(maxAgeMs: number, signal: AbortSignal): Promise<ServerIndex> {
    return this.#servers.get(maxAgeMs, signal);
  }

  /** Asks Nova now. */
  async servers(target: Target, signal: AbortSignal): Promise<readonly Server[]> {
    const began = this.#clock.monotonic();
    const servers = await this.#ask(target, signal);
    this.#asked.set(JSON.stringify(target), { began, servers });
    return servers;
  }

  /** From the latest question or listing, without a call. Empty if both are too old. */
  lastSeen(target: Target, maxAgeMs: number): readonly Server[] {
    const asked = this.#asked.get(JSON.stringify(target));
    const ageMs = asked ? this.#clock.monotonic() - asked.began : Infinity;
    const listed = this.#servers.peek(Math.min(ageMs, maxAgeMs));
    return listed?.(target) ?? (asked && ageMs < maxAgeMs ? asked.servers : []);
  }

  async #ask(target: Target, signal: AbortSignal): Promise<readonly Server[]> {
    if (target.kind === "name") return (await this.#cloud.nova.serversNamed(target.name, signal)).filter(exists);
    const server = await this.#cloud.nova.getServer(target.id, signal);
    return server && exists(server) ? [server] : [];
  }

  /** A server that an earlier listing lacks, or caught half-built, is looked for again: its Node is probably new. */
  async find(target: Target, maxAgeMs: number, signal: AbortSignal): Promise<Sighting> {
    const listed = this.#survey.peek(maxAgeMs)?.(target);
    if (listed && isSettled(listed)) return listed;
    const asked = this.#clock.monotonic();
    const waited = (): number => this.#clock.monotonic() - asked;
    const together = async (): Promise<Sighting> => {
      const shared = (await this.#survey.get(maxAgeMs + waited(), signal))(target);
      return isSettled(shared) ? shared : (await this.#survey.get(waited(), signal))(target);
    };
    return this.#gate.serve({ alone: () => this.#lookUp(target, signal), together }, signal);
  }

  async #lookUp(target: Target, signal: AbortSignal): Promise<Sighting> {
    const servers = await this.servers(target, signal);
    const [server, another] = servers;
    if (!server || another) return { servers, ports: [], subports: [] };
    const ports = await this.#cloud.neutron.ports.list({ device_id: server.id }, signal);
    const id = subportIDs(ports);
    return { servers, ports, subports: id.length > 0 ? await this.#cloud.neutron.ports.list({ id }, signal) : [] };
  }

  async #listAll(signal: AbortSignal): Promise<Survey> {
    // Without the filter, an administrator's credentials would list every port of the cloud.
    const project_id = await this.#cloud.projectID(signal);
    const [index, all] = await Promise.all([
      this.#servers.get(0, signal),
      this.#cloud.neutron.ports.list({ project_id, limit: PORTS_PER_PAGE }, signal),
    ]);
    const byDevice = groupBy(all, (port) => port.device_id);
    const byID = new Map(all.map((port) => [port.id, port]));
    return (target) => {
      const servers = index(target);
      const ports = servers.flatMap(({ id }) => byDevice.get(id) ?? []);
      return { servers, ports, subports: subportIDs(ports).flatMap((id) => byID.get(id) ?? []) };
    };
  }
}

const isSettled = ({ servers }: Sighting): boolean =>
  servers.length > 0 && servers.every(({ status }) => status !== "BUILD");

export function indexServers(listed: readonly Server[]): ServerIndex {
  const servers = listed.filter(exists);
  const byID = groupBy(servers, ({ id }) => id);
  const byName = groupBy(servers, ({ name }) => name);
  return (target) => (target.kind === "id" ? byID.get(target.id) : byName.get(target.name)) ?? [];
}
