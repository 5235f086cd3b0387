import { Channel, type ChannelParts } from "./channel.ts";
import type { Credentials } from "./credentials.ts";
import { ApiError } from "./errors.ts";
import { logIn, type Token } from "./keystone.ts";
import { Session } from "./session.ts";

/** The credentials are good, but taking them would make every resource of the cluster look deleted. */
class OtherProjectError extends Error {
  override readonly name = "OtherProjectError";

  constructor(ours: string, theirs: string | undefined) {
    const found = theirs === undefined ? "no project" : `the project ${theirs}`;
    super(`the credentials are for ${found}, not for ${ours}; to change projects on purpose, restart berth-ccm`);
  }
}

/** The tokens of one project, under credentials that can be replaced. */
export class Login {
  readonly #parts: ChannelParts;
  #credentials: Credentials;
  #session: Session;
  #projectID: string | undefined;

  constructor(credentials: Credentials, parts: ChannelParts) {
    this.#parts = parts;
    this.#credentials = credentials;
    this.#session = this.#open(credentials);
  }

  async token(signal: AbortSignal): Promise<Token> {
    const session = this.#session;
    try {
      const token = await session.token(signal);
      this.#projectID ??= token.projectID;
      return token;
    } catch (error) {
      if (session === this.#session) throw error;
      return this.token(signal);
    }
  }

  reject(token: Token): void {
    this.#session.reject(token);
  }

  /** Logs in first. If this throws, nothing has changed. Requests under way end with the token that they have. */
  async replace(credentials: Credentials, signal: AbortSignal): Promise<void> {
    const next = this.#open(credentials);
    try {
      const { projectID } = await next.token(signal);
      const ours = this.#projectID ?? (await this.#projectSoFar(signal));
      if (ours !== undefined && ours !== projectID) throw new OtherProjectError(ours, projectID);
      this.#projectID = projectID;
    } catch (error) {
      next.close();
      throw error;
    }
    const previous = this.#session;
    [this.#credentials, this.#session] = [credentials, next];
    previous.close();
  }

  close(): void {
    this.#session.close();
  }

  /** A standby has not logged in yet. Credentials that never worked bind it to no project, as after a restart. */
  async #projectSoFar(signal: AbortSignal): Promise<string | undefined> {
    try {
      return (await logIn(new Channel("keystone", this.#parts), this.#credentials, signal)).projectID;
    } catch (error) {
      const busy = error instanceof ApiError && (error.status === 429 || error.status >= 500);
      if (busy || signal.aborted) throw error;
      return undefined;
    }
  }

  /** Each has a channel of its own, so that one with a wrong address or CA cannot pause the other's logins. */
  #open(credentials: Credentials): Session {
    const keystone = new Channel("keystone", this.#parts);
    return new Session((signal) => logIn(keystone, credentials, signal), this.#parts);
  }
}
