import type { Environment } from "../runtime/environment.ts";
import { KubeClient } from "./client.ts";
import type { Connection, Credentials } from "./credentials.ts";
import { isConflict, isNotFound } from "./errors.ts";
import type { KubeObject } from "./objects.ts";
import type { Resource } from "./resources.ts";
import { OptionalRight } from "./rights.ts";

/** Urgent, because the requests that wait for an account may hold every other place. */
export const serviceAccounts: Resource<KubeObject> = {
  apiVersion: "v1",
  kind: "ServiceAccount",
  plural: "serviceaccounts",
  urgent: true,
};

/** The shortest that Kubernetes grants. A client asks for its credentials anew each minute, and after a 401. */
const TOKEN_SECONDS = 600;

/** The ServiceAccounts in kube-system to which Kubernetes binds the roles of its own controllers. */
export class Accounts {
  readonly #main: KubeClient;
  readonly #connection: Connection;
  readonly #env: Environment;
  readonly #right: OptionalRight;
  readonly #clients = new Map<string, KubeClient>();
  readonly #closed = new AbortController();

  /** `main` is the client of `connection`. */
  constructor(main: KubeClient, connection: Connection, env: Environment) {
    this.#main = main;
    this.#connection = connection;
    this.#env = env;
    this.#right = new OptionalRight(env.log, {
      right: "create on serviceaccounts and serviceaccounts/token, in kube-system",
      cost: "controllers act as berth-ccm's own account, in spite of --use-service-account-credentials",
    });
  }

  /** A client that writes as the account, which is created if it is missing. */
  client(name: string): KubeClient {
    const connection = { server: this.#connection.server, credentials: () => this.#credentials(name) };
    const client = this.#clients.get(name) ?? new KubeClient(connection, this.#env, { parent: this.#main });
    this.#clients.set(name, client);
    return client;
  }

  close(): void {
    this.#closed.abort();
    for (const client of this.#clients.values()) client.close();
  }

  async #credentials(name: string): Promise<Credentials> {
    const own = await this.#connection.credentials();
    try {
      const token = await this.#token(name, this.#closed.signal);
      // The API server would go by a client certificate, and never look at the token.
      return { authorization: `Bearer ${token}`, tls: { ...own.tls, certificate: undefined, key: undefined } };
    } catch (error) {
      if (this.#right.explains(error)) return own;
      throw new Error(`cannot get a token for the account kube-system/${name}`, { cause: error });
    }
  }

  async #token(name: string, signal: AbortSignal): Promise<string> {
    const metadata = { namespace: "kube-system", name };
    const request = () => this.#main.requestToken(serviceAccounts, metadata, TOKEN_SECONDS, signal);
    try {
      return await request();
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
    await this.#main.create(serviceAccounts, { metadata }, signal).catch((error: unknown) => {
      if (!isConflict(error)) throw error;
    });
    return request();
  }
}
