import { randomBytes } from "node:crypto";
import type { World } from "../world.ts";
import { type Directory, DOMAIN } from "./directory.ts";
import { forbidden, keystoneError, unauthorized } from "./errors.ts";

/** Whom a request's token stands for. */
export interface Caller {
  userID: string;
  projectID?: string;
  admin: boolean;
  roles?: string[];
}

/** How long the other services trust a token that they have checked once. */
export const VALIDATION_CACHE_MS = 300_000;

const microseconds = (ms: number) => new Date(ms).toISOString().replace(/\.\d+/, ".000000");

export class Tokens {
  readonly catalog: { name: string; [more: string]: unknown }[] = [];
  readonly #issued = new Map();
  readonly #directory: Directory;
  readonly #world: World;

  constructor(directory: Directory, world: World) {
    this.#directory = directory;
    this.#world = world;
  }

  issue({ identity, scope }) {
    const { user, credential } = this.#identify(identity);
    if (!user) throw unauthorized();
    if (credential && scope) {
      throw keystoneError(
        401,
        "Error authenticating with application credential: Application credentials cannot request a scope.",
      );
    }
    const { project, roles, trust } = this.#scope(
      user,
      credential ? { project: { id: credential.project_id } } : scope,
    );
    const now = this.#world.now();
    const expires = now + this.#world.settings.tokenLifetimeMs;
    const id = `gAAAAA${randomBytes(48).toString("base64url")}`;
    const admin = roles?.some(({ name }) => name === "admin") ?? false;
    const catalog = this.catalog.filter(({ name }) => !this.#world.settings.absentServices.includes(name));
    const token = {
      methods: identity.methods,
      user: { id: user.id, name: user.name, domain: DOMAIN },
      issued_at: microseconds(now),
      expires_at: microseconds(expires),
      ...(project && { project: { id: project.id, name: project.name, domain: DOMAIN }, roles, catalog }),
      ...(trust && { "OS-TRUST:trust": { id: trust.id, impersonation: trust.impersonation } }),
    };
    const caller = { userID: user.id, projectID: project?.id, admin, roles: roles?.map(({ name }) => name) ?? [] };
    this.#issued.set(id, { expires, token, caller });
    return { id, token };
  }

  /** The token that a request is about, as opposed to the one that it is made with. */
  subject(id: string) {
    const found = this.#valid(id);
    if (!found) throw keystoneError(404, "Failed to validate token");
    return found;
  }

  revoke(id: string) {
    this.subject(id);
    this.#issued.delete(id);
  }

  /** One service's check of a request's token. Within `cacheMs` it notices expiry, but not revocation. */
  guard(cacheMs: number) {
    const checked = new Map();
    return ({ headers }): Caller => {
      const id = headers["x-auth-token"];
      const now = this.#world.now();
      if (!(checked.get(id)?.until > now)) checked.set(id, { token: this.#valid(id), until: now + cacheMs });
      const { token } = checked.get(id);
      if (!token || token.expires <= now) throw unauthorized();
      return token.caller;
    };
  }

  #valid(id: string) {
    const token = this.#issued.get(id);
    return token?.expires > this.#world.now() && this.#directory.users.has(token.caller.userID) ? token : undefined;
  }

  #identify(identity) {
    const directory = this.#directory;
    switch (identity.methods[0]) {
      case "password": {
        const user = directory.find(directory.users, identity.password.user);
        return user?.password === identity.password.user.password ? { user } : {};
      }
      case "token":
        return { user: directory.users.get(this.subject(identity.token.id).caller.userID) };
      case "application_credential": {
        const { id, name, user, secret } = identity.application_credential;
        const owner = user && directory.find(directory.users, user);
        const credential = [...directory.applicationCredentials.values()].find((each) =>
          id ? each.id === id : each.name === name && each.user_id === owner?.id,
        );
        if (!credential && id) throw keystoneError(404, `Could not find Application Credential: ${id}.`);
        return credential?.secret === secret ? { user: directory.users.get(credential.user_id), credential } : {};
      }
      default:
        return {};
    }
  }

  #scope(user, scope) {
    const directory = this.#directory;
    if (!scope) return {};
    const trustID = scope["OS-TRUST:trust"]?.id;
    const trust = directory.trusts.get(trustID);
    if (trustID && !trust) throw keystoneError(404, `Could not find trust: ${trustID}.`);
    if (trust && trust.trustee_user_id !== user.id) throw forbidden();
    const wanted = trust ? { id: trust.project_id } : scope.project;
    const project = wanted && directory.find(directory.projects, wanted);
    const roles = project ? directory.rolesOf(project.id, trust?.trustor_user_id ?? user.id) : [];
    if (roles.length === 0) throw unauthorized();
    return { project, roles, trust };
  }
}
