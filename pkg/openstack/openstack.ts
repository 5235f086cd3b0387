import type { Environment } from "../runtime/environment.ts";
import { Api } from "./api.ts";
import { type EndpointChoice, findEndpoint } from "./catalog.ts";
import { Channel } from "./channel.ts";
import type { Credentials } from "./credentials.ts";
import { BadReplyError, type ServiceName } from "./errors.ts";
import { Http, type HttpOptions } from "./http.ts";
import { KeyManager } from "./key-manager.ts";
import { Login } from "./login.ts";
import { circuitMetrics, requestMetrics, windowMetrics } from "./metrics.ts";
import { type Neutron, neutron } from "./neutron.ts";
import { Nova, type NovaOptions } from "./nova.ts";
import { Octavia } from "./octavia.ts";

type OptionalService = "octavia" | "barbican";

/** One project of one cloud. Nothing is sent before the first call. */
export class OpenStack {
  readonly nova: Nova;
  readonly neutron: Neutron;
  readonly octavia: Octavia;
  readonly keyManager: KeyManager;
  readonly #optional: Readonly<Record<OptionalService, Api>>;
  readonly #http: Http;
  readonly #login: Login;
  readonly #where: EndpointChoice;

  constructor(credentials: Credentials, options: HttpOptions & NovaOptions, env: Environment) {
    this.#http = new Http(options, env.clock);
    this.#where = credentials;
    const { metrics, clock, log, fence } = env;
    const parts = {
      http: this.#http,
      record: requestMetrics(metrics),
      recordCircuit: circuitMetrics(metrics),
      recordWindow: windowMetrics(metrics),
      clock,
      log,
      fence,
    };
    // A login changes nothing.
    this.#login = new Login(credentials, { ...parts, fence: undefined });
    const api = (service: ServiceName): Api => new Api(new Channel(service, parts), this.#login, credentials);
    this.nova = new Nova(api("nova"), options);
    this.neutron = neutron(api("neutron"));
    this.#optional = { octavia: api("octavia"), barbican: api("barbican") };
    this.octavia = new Octavia(this.#optional.octavia);
    this.keyManager = new KeyManager(this.#optional.barbican);
  }

  /** Read from the token's catalog, so it costs no call of its own. */
  hasService(name: OptionalService, signal: AbortSignal): Promise<boolean> {
    return this.#optional[name].isOffered(signal);
  }

  /** Logs in, unless that has been done. */
  async greet(signal: AbortSignal): Promise<void> {
    await this.#login.token(signal);
  }

  /** Where calls to the service go. If the catalog lacks it, the error says what is offered instead. */
  async endpoint(service: ServiceName, signal: AbortSignal): Promise<URL> {
    return findEndpoint((await this.#login.token(signal)).catalog, service, this.#where);
  }

  /** By how much the service's clock is ahead of this host's. Undefined until an answer of it has told the time. */
  skewMs(service: ServiceName): number | undefined {
    return this.#http.skewMs.get(service);
  }

  async projectID(signal: AbortSignal): Promise<string> {
    const { projectID } = await this.#login.token(signal);
    if (projectID === undefined) throw new BadReplyError("the login has no project: set tenant-id or tenant-name");
    return projectID;
  }

  /** Changes nothing unless the login succeeds, for the same project. The region and the endpoints' choice stay. */
  replaceLogin(credentials: Credentials, signal: AbortSignal): Promise<void> {
    return this.#login.replace(credentials, signal);
  }

  close(): void {
    this.#login.close();
    this.#http.close();
  }
}
