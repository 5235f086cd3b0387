import { addressOf, type EndpointChoice, findEndpoint } from "./catalog.ts";
import type { Channel, ChannelRequest } from "./channel.ts";
import { ApiError, type ServiceName } from "./errors.ts";
import type { Token } from "./keystone.ts";
import type { Login } from "./login.ts";

export interface ApiRequest extends Pick<ChannelRequest, "method" | "label" | "headers" | "body"> {
  /** Below the versioned root, escaped, and without a leading slash. */
  readonly path: string;
  readonly query?: URLSearchParams;
}

/** One service of the catalog, called with the login's token. */
export class Api {
  readonly service: ServiceName;
  readonly #channel: Channel;
  readonly #login: Login;
  readonly #where: EndpointChoice;

  constructor(channel: Channel, login: Login, where: EndpointChoice) {
    this.service = channel.service;
    this.#channel = channel;
    this.#login = login;
    this.#where = where;
  }

  async isOffered(signal: AbortSignal): Promise<boolean> {
    const { catalog } = await this.#login.token(signal);
    return addressOf(catalog, this.service, this.#where) !== undefined;
  }

  /** Resolves to the body of a successful reply. */
  async call(request: ApiRequest, signal: AbortSignal): Promise<unknown> {
    const token = await this.#login.token(signal);
    try {
      return await this.#send(request, token, signal);
    } catch (error) {
      // The token is checked before anything is done, so even a create can be sent again.
      if (!(error instanceof ApiError && error.status === 401)) throw error;
      this.#login.reject(token);
      return this.#send(request, await this.#login.token(signal), signal);
    }
  }

  async #send({ path, query, ...request }: ApiRequest, token: Token, signal: AbortSignal): Promise<unknown> {
    const url = new URL(path, findEndpoint(token.catalog, this.service, this.#where));
    url.search = query?.toString() ?? "";
    const { tls, secret } = token;
    const headers = { ...request.headers, "x-auth-token": secret };
    const repeatable = request.method !== "POST";
    const reply = await this.#channel.send({ ...request, url, tls, headers, repeatable, secrets: [secret] }, signal);
    return reply.body;
  }
}
