import { addressOf, type EndpointChoice, findEndpoint } from "./catalog.ts";
import type { Channel, ChannelRequest } from "./channel.ts";
import { ApiError, type ServiceName } from "./errors.ts";
import type { Token } from "./keystone.ts";
import type { Session } from "./session.ts";

export interface ApiRequest extends Pick<ChannelRequest, "method" | "label" | "headers" | "body"> {
  /** Below the versioned root, escaped, and without a leading slash. */
  readonly path: string;
  readonly query?: URLSearchParams;
}

/** One service of the catalog, called with the session's token. */
export class Api {
  readonly service: ServiceName;
  readonly #channel: Channel;
  readonly #session: Session;
  readonly #where: EndpointChoice;

  constructor(channel: Channel, session: Session, where: EndpointChoice) {
    this.service = channel.service;
    this.#channel = channel;
    this.#session = session;
    this.#where = where;
  }

  async isOffered(signal: AbortSignal): Promise<boolean> {
    const { catalog } = await this.#session.token(signal);
    return addressOf(catalog, this.service, this.#where) !== undefined;
  }

  /** Resolves to the body of a successful reply. */
  async call(request: ApiRequest, signal: AbortSignal): Promise<unknown> {
    const token = await this.#session.token(signal);
    try {
      return await this.#send(request, token, signal);
    } catch (error) {
      // The token is checked before anything is done, so even a create can be sent again.
      if (!(error instanceof ApiError && error.status === 401)) throw error;
      this.#session.reject(token);
      return this.#send(request, await this.#session.token(signal), signal);
    }
  }

  async #send({ path, query, ...request }: ApiRequest, token: Token, signal: AbortSignal): Promise<unknown> {
    const url = new URL(path, findEndpoint(token.catalog, this.service, this.#where));
    url.search = query?.toString() ?? "";
    const headers = { ...request.headers, "x-auth-token": token.secret };
    const repeatable = request.method !== "POST";
    const reply = await this.#channel.send({ ...request, url, headers, repeatable, secrets: [token.secret] }, signal);
    return reply.body;
  }
}
