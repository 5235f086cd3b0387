import type { Environment } from "../runtime/environment.ts";
import { Api } from "./api.ts";
import { Channel } from "./channel.ts";
import type { Credentials } from "./credentials.ts";
import { BadReplyError, type ServiceName } from "./errors.ts";
import { Http, type HttpOptions } from "./http.ts";
import { logIn } from "./keystone.ts";
import { requestMetrics } from "./metrics.ts";
import { type Neutron, neutron } from "./neutron.ts";
import { Nova } from "./nova.ts";
import { Session } from "./session.ts";

/** One project of one cloud. Nothing is sent before the first call. */
export class OpenStack {
  readonly nova: Nova;
  readonly neutron: Neutron;
  readonly #http: Http;
  readonly #session: Session;

  constructor(credentials: Credentials, options: HttpOptions, env: Environment) {
    this.#http = new Http(credentials.tls, options, env.clock);
    const parts = { http: this.#http, record: requestMetrics(env.metrics), clock: env.clock, log: env.log };
    const keystone = new Channel("keystone", parts);
    this.#session = new Session((signal) => logIn(keystone, credentials, signal), env);
    const api = (service: ServiceName): Api => new Api(new Channel(service, parts), this.#session, credentials);
    this.nova = new Nova(api("nova"));
    this.neutron = neutron(api("neutron"));
  }

  async projectID(signal: AbortSignal): Promise<string> {
    const { projectID } = await this.#session.token(signal);
    if (projectID === undefined) throw new BadReplyError("the login has no project: set tenant-id or tenant-name");
    return projectID;
  }

  close(): void {
    this.#session.close();
    this.#http.close();
  }
}
