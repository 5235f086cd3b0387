import { z } from "zod";
import type { Api } from "./api.ts";
import { ApiError } from "./errors.ts";
import { listOf, text } from "./fields.ts";
import { segment } from "./query.ts";
import { parseReply } from "./replies.ts";
import { ResourceReader } from "./resource.ts";

const address = z.object({ addr: z.string(), "OS-EXT-IPS:type": text, "OS-EXT-IPS-MAC:mac_addr": text });

const server = z.object({
  id: z.string(),
  name: text,
  status: z.string(),
  accessIPv4: text,
  accessIPv6: text,
  /** By network name. They come from a cache, which lags behind Neutron. */
  addresses: z.record(z.string(), listOf(address)).default({}),
  /** The rest is dropped: it can be large, and lists of servers are kept. */
  metadata: z.object({ hostname: z.string().optional() }).default({}),
  flavor: z.object({ id: z.string().optional(), original_name: z.string().optional() }).default({}),
  /** Empty while the server is shelved. */
  "OS-EXT-AZ:availability_zone": text,
});

const flavor = z.object({ id: z.string(), name: text });

const attachment = z.object({ interfaceAttachment: z.object({ mac_addr: z.string() }) });

const somePage = z.object({ servers: z.array(z.object({ tags: z.array(z.string()).optional() })) });

export interface Server extends Readonly<Omit<z.infer<typeof server>, "metadata">> {
  readonly metadata: Readonly<Record<string, string | undefined>>;
  readonly tags?: readonly string[];
}

export type Flavor = Readonly<z.infer<typeof flavor>>;

export interface NovaOptions {
  /** With it, servers also come with their tags, and with the metadata whose keys start so. */
  readonly serverMetadataPrefix?: string | undefined;
}

/** The first that shows tags. Nova knows the standard header only from 2.27. */
const TAGS_MICROVERSION = { "openstack-api-version": "compute 2.26", "x-openstack-nova-api-version": "2.26" };

function taggedServer(prefix: string): z.ZodType<Server> {
  const isKept = ([key]: readonly [string, string]): boolean => key === "hostname" || key.startsWith(prefix);
  const metadata = z
    .record(z.string(), text)
    .transform((all) => Object.fromEntries(Object.entries(all).filter(isKept)));
  // A reply without tags did not honour the microversion. Reading it as "none" would remove their labels.
  return server.extend({ metadata: metadata.default({}), tags: z.array(z.string()) });
}

function kind<T>(singular: string, schema: z.ZodType<T>) {
  const plural = `${singular}s`;
  const listPath = `${plural}/detail`;
  return { singular, plural, path: plural, listPath, label: singular, notFound: "itemNotFound", schema };
}

/**
 * Asks for the lowest microversion that serves: every cloud accepts none, and from 2.47 a server no longer tells its
 * flavor's ID. It offers no free choice of filters, because Nova answers one that it does not know with every server.
 */
export class Nova {
  readonly #api: Api;
  readonly #servers: ResourceReader<Server>;
  readonly #flavors: ResourceReader<Flavor>;

  constructor(api: Api, { serverMetadataPrefix: prefix }: NovaOptions) {
    this.#api = api;
    this.#servers = new ResourceReader<Server>(
      api,
      prefix === undefined
        ? kind("server", server)
        : { ...kind("server", taggedServer(prefix)), headers: TAGS_MICROVERSION },
    );
    this.#flavors = new ResourceReader(api, kind("flavor", flavor));
  }

  /** Undefined only when Nova itself says so, as it also does of another project's server. */
  getServer(id: string, signal: AbortSignal): Promise<Server | undefined> {
    return this.#servers.get(id, signal);
  }

  /** Every server of the project. */
  listServers(signal: AbortSignal): Promise<readonly Server[]> {
    return this.#servers.list(new URLSearchParams(), signal);
  }

  /** Those with exactly this name. Nova reads the filter as a regular expression, and ignores case. */
  async serversNamed(name: string, signal: AbortSignal): Promise<readonly Server[]> {
    const pattern = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
    const similar = await this.#servers.list(new URLSearchParams({ name: pattern }), signal);
    return similar.filter((candidate) => candidate.name === name);
  }

  /** Whether Nova honours the microversion that shows tags. An old one refuses it, and a legacy endpoint ignores it. */
  async showsTags(signal: AbortSignal): Promise<boolean> {
    const request = { path: "servers/detail", query: new URLSearchParams({ limit: "1" }), headers: TAGS_MICROVERSION };
    try {
      const body = await this.#api.call({ method: "GET", ...request, label: "server_list" }, signal);
      return parseReply(somePage, body, "nova's list of servers").servers.every(({ tags }) => tags !== undefined);
    } catch (error) {
      if (error instanceof ApiError && error.status === 406) return false;
      throw error;
    }
  }

  /** Undefined for a flavor that was deleted, or is private to other projects. */
  getFlavor(id: string, signal: AbortSignal): Promise<Flavor | undefined> {
    return this.#flavors.get(id, signal);
  }

  /**
   * Resolves, once the port is plugged in, to its MAC: a whole physical function brings its own. A busy server and a
   * port in use give the same 409, so read the port after any failure.
   */
  async attachPort(serverID: string, portID: string, signal: AbortSignal): Promise<string> {
    const path = `${this.#servers.pathOf(serverID)}/os-interface`;
    const body = { interfaceAttachment: { port_id: portID } };
    const reply = await this.#api.call({ method: "POST", path, body, label: "server_os_interface_create" }, signal);
    return parseReply(attachment, reply, "nova's answer to an attach").interfaceAttachment.mac_addr;
  }

  /** Only starts the work, which is done when the port has no `device_id`. It deletes a port that Nova made itself. */
  async detachPort(serverID: string, portID: string, signal: AbortSignal): Promise<void> {
    const path = `${this.#servers.pathOf(serverID)}/os-interface/${segment(portID)}`;
    await this.#api.call({ method: "DELETE", path, label: "server_os_interface_delete" }, signal);
  }
}
