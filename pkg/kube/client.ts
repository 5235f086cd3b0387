import { z } from "zod";
import type { Environment } from "../runtime/environment.ts";
import { FairLimit } from "../runtime/fair-limit.ts";
import type { Capacity } from "../runtime/shares.ts";
import type { Connection } from "./credentials.ts";
import { isForbidden, isNotFound, KubeError } from "./errors.ts";
import type { Draft, KubeObject, Ref } from "./objects.ts";
import { decode, pathOf, type Resource, type WholeResource } from "./resources.ts";
import { createThrottle, type RateLimit } from "./throttle.ts";
import { type Request, Transport } from "./transport.ts";

export interface ClientOptions {
  readonly timeoutMs?: number;
  /** By default only the number of requests in flight is limited. */
  readonly rateLimit?: RateLimit | undefined;
  /** Does this client's reading, and shares its limits with it. Only writes then use the client's own connection. */
  readonly parent?: KubeClient;
}

/** A body that holds `metadata.resourceVersion` gets a conflict if the object has changed since. */
export interface Patch {
  readonly type: "merge" | "strategic";
  readonly body: object;
  readonly subresource?: "status";
  /** Whom the changed fields are recorded for. By default the user agent, berth-ccm. */
  readonly fieldManager?: string;
}

export interface Listing<T> {
  readonly items: readonly T[];
  readonly resourceVersion: string;
}

export type WatchEvent<T> =
  | { readonly type: "ADDED" | "MODIFIED" | "DELETED"; readonly object: T; readonly resourceVersion: string }
  | { readonly type: "BOOKMARK"; readonly resourceVersion: string };

const CONTENT_TYPES = { merge: "application/merge-patch+json", strategic: "application/strategic-merge-patch+json" };
const IN_FLIGHT: Capacity = { limit: 20, kept: 4 };
/** Small enough that parsing one page of Nodes does not hold up the event loop. */
const PAGE_SIZE = 250;
/** Ends a listing that a faulty server would never end. */
const MAX_PAGES = 10_000;
const SHORTEST_WATCH_SECONDS = 300;

const pageSchema = z.object({
  metadata: z.object({ resourceVersion: z.string().optional(), continue: z.string().optional() }),
  items: z.array(z.unknown()),
});
const watchEventSchema = z.object({
  type: z.enum(["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]),
  object: z.unknown(),
});
const versionedSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }) });
const tokenSchema = z.object({ status: z.object({ token: z.string() }) });

/** The verbs of the Kubernetes API. A refusal is a `KubeError`. Nothing is retried here: callers requeue. */
export class KubeClient {
  readonly #transport: Transport;
  readonly #reader: Transport;
  readonly #inFlight: FairLimit;
  readonly #fence: Environment["fence"];
  readonly #throttle: ((signal: AbortSignal) => Promise<void>) | undefined;

  constructor(connection: Connection, env: Environment, { timeoutMs = 30_000, rateLimit, parent }: ClientOptions = {}) {
    this.#transport = new Transport(connection, timeoutMs, env);
    this.#fence = env.fence;
    this.#reader = parent ? parent.#reader : this.#transport;
    this.#inFlight = parent ? parent.#inFlight : new FairLimit(() => IN_FLIGHT);
    this.#throttle = parent ? parent.#throttle : rateLimit && createThrottle(rateLimit, env.clock);
  }

  /** Resolves to undefined only when Kubernetes itself says that there is no such object. */
  async get<T extends KubeObject>(resource: Resource<T>, ref: Ref, signal: AbortSignal): Promise<T | undefined> {
    try {
      return await this.#object(resource, { method: "GET", path: pathOf(resource, ref) }, signal);
    } catch (error) {
      if (isNotFound(error)) return undefined;
      throw error;
    }
  }

  /** Every matching object in every namespace, as of one moment after the call. */
  async list<T extends KubeObject>(
    resource: Resource<T>,
    signal: AbortSignal,
    selectors: { readonly fieldSelector?: string } = {},
  ): Promise<Listing<T>> {
    const items: T[] = [];
    let resourceVersion = "";
    for await (const page of this.#pages(resource, selectors, signal)) {
      for (const item of page.items) items.push(decode(resource, item));
      resourceVersion = versionedSchema.parse(page).metadata.resourceVersion;
    }
    return { items, resourceVersion };
  }

  /** Yields what `list` would give, holding one page at a time. It also reads kinds without versions, such as metrics. */
  async *scan<T extends KubeObject>(resource: Resource<T>, signal: AbortSignal): AsyncGenerator<T> {
    for await (const page of this.#pages(resource, {}, signal)) {
      for (const item of page.items) yield decode(resource, item);
    }
  }

  /** Yields the changes after `resourceVersion` for five to ten minutes. Silence for `idleMs` is a `DeadlineError`. */
  async *watch<T extends KubeObject>(
    resource: Resource<T>,
    { resourceVersion, idleMs }: { readonly resourceVersion: string; readonly idleMs: number },
    signal: AbortSignal,
  ): AsyncGenerator<WatchEvent<T>> {
    const timeoutSeconds = Math.round(SHORTEST_WATCH_SECONDS * (1 + Math.random()));
    const query = { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds, ...resource.only };
    for await (const line of this.#reader.lines({ method: "GET", path: pathOf(resource), query }, idleMs, signal)) {
      const { type, object } = watchEventSchema.parse(line);
      if (type === "ERROR") throw new KubeError(`a watch of ${resource.plural}`, 500, object);
      const { metadata } = versionedSchema.parse(object);
      yield type === "BOOKMARK" ? { type, ...metadata } : { type, object: decode(resource, object), ...metadata };
    }
  }

  create<T extends KubeObject>(resource: Resource<T>, draft: Draft<T>, signal: AbortSignal): Promise<T> {
    const path = pathOf(resource, { namespace: draft.metadata.namespace });
    const body = { apiVersion: resource.apiVersion, kind: resource.kind, ...draft };
    return this.#object(resource, { method: "POST", path, body }, signal);
  }

  /** Replaces the object, provided that it has not changed since it was read. */
  update<T extends KubeObject>(resource: WholeResource<T>, object: T, signal: AbortSignal): Promise<T> {
    return this.#object(resource, { method: "PUT", path: pathOf(resource, object.metadata), body: object }, signal);
  }

  patch<T extends KubeObject>(resource: Resource<T>, ref: Ref, patch: Patch, signal: AbortSignal): Promise<T> {
    const { type, body, subresource, fieldManager } = patch;
    const path = pathOf(resource, ref) + (subresource === undefined ? "" : `/${subresource}`);
    return this.#object(
      resource,
      { method: "PATCH", path, query: { fieldManager }, body, contentType: CONTENT_TYPES[type] },
      signal,
    );
  }

  /** An object that is already gone counts as deleted. One that fails the preconditions is a conflict. */
  async delete(
    resource: Resource<KubeObject>,
    ref: Ref,
    { uid, resourceVersion }: { readonly uid: string; readonly resourceVersion?: string },
    signal: AbortSignal,
  ): Promise<void> {
    const body = { apiVersion: "v1", kind: "DeleteOptions", preconditions: { uid, resourceVersion } };
    try {
      await this.#send(resource, { method: "DELETE", path: pathOf(resource, ref), body }, signal);
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  /** A token for a ServiceAccount. */
  async requestToken(
    accounts: Resource<KubeObject>,
    ref: Ref,
    expirationSeconds: number,
    signal: AbortSignal,
  ): Promise<string> {
    const request = {
      method: "POST",
      path: `${pathOf(accounts, ref)}/token`,
      body: { spec: { expirationSeconds } },
    } as const;
    return tokenSchema.parse(await this.#send(accounts, request, signal)).status.token;
  }

  /** Makes sure that the server answers and takes the credentials. It needs no right. */
  async greet(signal: AbortSignal): Promise<void> {
    try {
      await this.#reader.json({ method: "GET", path: "version" }, signal);
    } catch (error) {
      if (!isForbidden(error)) throw error;
    }
  }

  /** By how much the server's clock is ahead of this host's. Undefined until an answer has told the time. */
  get skewMs(): number | undefined {
    return this.#reader.skewMs;
  }

  /** Ends every connection, in use or not. */
  close(): void {
    this.#transport.close();
  }

  async *#pages(
    resource: Resource<KubeObject>,
    selectors: { readonly fieldSelector?: string },
    signal: AbortSignal,
  ): AsyncGenerator<z.infer<typeof pageSchema>> {
    const tokens = new Set<string | undefined>();
    let next: string | undefined;
    do {
      if (tokens.has(next) || tokens.size === MAX_PAGES) {
        throw new Error(`Kubernetes' pages of ${resource.plural} do not lead to an end`);
      }
      tokens.add(next);
      const query = { limit: PAGE_SIZE, continue: next, ...resource.only, ...selectors };
      const page = pageSchema.parse(
        await this.#send(resource, { method: "GET", path: pathOf(resource), query }, signal),
      );
      yield page;
      next = page.metadata.continue;
    } while (next);
  }

  async #object<T extends KubeObject>(resource: Resource<T>, request: Request, signal: AbortSignal): Promise<T> {
    return decode(resource, await this.#send(resource, request, signal));
  }

  async #send(
    { plural, urgent, review }: Resource<KubeObject>,
    request: Request,
    signal: AbortSignal,
  ): Promise<unknown> {
    const transport = request.method === "GET" ? this.#reader : this.#transport;
    const send = async (): Promise<unknown> => {
      if (request.method !== "GET" && !review) await this.#fence?.pass(signal, { urgent });
      return transport.json(request, signal);
    };
    if (urgent) return send();
    return this.#inFlight.run(`${request.method} ${plural}`, signal, async () => {
      // Only a request with a place takes a token, so a backlog cannot book them all in advance.
      await this.#throttle?.(signal);
      return send();
    });
  }
}
