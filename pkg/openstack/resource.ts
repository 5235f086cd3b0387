import { z } from "zod";
import type { Api, ApiRequest } from "./api.ts";
import { ApiError, BadReplyError, isNotFound } from "./errors.ts";
import { segment } from "./query.ts";
import { parseReply } from "./replies.ts";

export interface ResourceKind<T> {
  /** The key that wraps one in a body. */
  readonly singular: string;
  /** The key that wraps a list. */
  readonly plural: string;
  readonly path: string;
  /** Where lists are, if not at `path`. */
  readonly listPath?: string;
  /** Its name in the metrics. */
  readonly label: string;
  /** The `kind` of the service's own 404 for it. */
  readonly notFound: string;
  /** The `kind` of its 400 for a page marker that is gone, if it does not give that 404. */
  readonly lostMarker?: string;
  readonly schema: z.ZodType<T>;
  /** Sent with every get and list. */
  readonly headers?: ApiRequest["headers"];
}

const MAX_LISTING_ATTEMPTS = 3;
/** Ends a listing that a faulty server would never end. */
const MAX_PAGES = 10_000;

const envelope = z.record(z.string(), z.unknown());
const links = z.array(z.object({ rel: z.string(), href: z.string() })).nullish();

/** Reads one kind of resource, in the way that all the services share. */
export class ResourceReader<T extends { readonly id: string }> {
  readonly #api: Pick<Api, "call" | "service">;
  readonly #kind: ResourceKind<T>;
  readonly #items: z.ZodType<T[]>;

  constructor(api: Pick<Api, "call" | "service">, kind: ResourceKind<T>) {
    this.#api = api;
    this.#kind = kind;
    this.#items = z.array(kind.schema);
  }

  pathOf(id: string): string {
    return `${this.#kind.path}/${segment(id)}`;
  }

  /** Makes a call that is answered with one resource. */
  async one(request: ApiRequest, signal: AbortSignal): Promise<T> {
    return this.#field(await this.#api.call(request, signal), this.#kind.singular, this.#kind.schema);
  }

  /** Undefined only when the service itself says so, as it also does of another project's resource. */
  async get(id: string, signal: AbortSignal): Promise<T | undefined> {
    const { label, headers } = this.#kind;
    try {
      return await this.one({ method: "GET", path: this.pathOf(id), headers, label: `${label}_get` }, signal);
    } catch (error) {
      if (isNotFound(error, this.#kind.notFound)) return undefined;
      throw error;
    }
  }

  /** Every page, or an error: never a part. */
  async list(query: URLSearchParams, signal: AbortSignal): Promise<T[]> {
    for (let attempts = 1; ; attempts++) {
      try {
        return await this.#pages(query, signal);
      } catch (error) {
        // The last item of a page was deleted before the next page was asked for.
        const { notFound, lostMarker = notFound } = this.#kind;
        if (!(error instanceof ApiError && error.kind === lostMarker) || attempts === MAX_LISTING_ATTEMPTS) throw error;
      }
    }
  }

  /**
   * Only a missing `next` link ends a listing, and only its marker is used: the link may name another host or scheme
   * than the catalog does, and Octavia's drops the filters.
   */
  async #pages(filters: URLSearchParams, signal: AbortSignal): Promise<T[]> {
    const { plural, path, listPath = path, label, headers } = this.#kind;
    const found = new Map<string, T>();
    const markers = new Set<string>();
    const query = new URLSearchParams(filters);
    for (;;) {
      const request = { method: "GET", path: listPath, query, headers, label: `${label}_list` } as const;
      const body = await this.#api.call(request, signal);
      for (const item of this.#field(body, plural, this.#items)) found.set(item.id, item);
      const next = this.#field(body, `${plural}_links`, links)?.find(({ rel }) => rel === "next");
      if (!next) return [...found.values()];
      const offered = new URLSearchParams(next.href.split("?")[1]);
      const marker = offered.get("marker");
      if (!marker || markers.has(marker) || markers.size === MAX_PAGES) {
        throw new BadReplyError(`${this.#api.service}'s pages of ${plural} do not lead to an end`);
      }
      markers.add(marker);
      query.set("marker", marker);
      // Neutron ignores a marker that comes without a limit.
      const limit = offered.get("limit");
      if (limit) query.set("limit", limit);
    }
  }

  #field<V>(body: unknown, key: string, schema: z.ZodType<V>): V {
    const what = `"${key}" in ${this.#api.service}'s answer`;
    const value = parseReply(envelope, body, what)[key];
    return parseReply(schema, value ?? null, what);
  }
}
