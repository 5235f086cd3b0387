import { z } from "zod";
import { apiRoot, type Catalog, catalogSchema } from "./catalog.ts";
import type { Channel } from "./channel.ts";
import type { Credentials, Identity, Scope, TLSSettings } from "./credentials.ts";
import { ApiError, BadReplyError } from "./errors.ts";
import { parseReply } from "./replies.ts";

export interface Token {
  readonly secret: string;
  /** By Keystone's own clock, so that a wrong clock here does no harm. */
  readonly lifetimeMs: number;
  readonly projectID: string | undefined;
  readonly catalog: Catalog;
  /** Those of the login that gave it, since they are replaced together. */
  readonly tls: TLSSettings;
}

const timestamp = z.string().transform(Date.parse).pipe(z.number());

const tokenReply = z.object({
  token: z.object({
    issued_at: timestamp,
    expires_at: timestamp,
    project: z.object({ id: z.string() }).optional(),
    catalog: catalogSchema.default([]),
  }),
});

export async function logIn(channel: Channel, credentials: Credentials, signal: AbortSignal): Promise<Token> {
  const { identity, scope, authURL, tls } = credentials;
  const url = new URL("auth/tokens", apiRoot("keystone", authURL));
  const secret = secretOf(identity);
  // Exchanging a token without naming a scope would lose the scope that it has, so it is only looked up.
  const asIs = identity.kind === "token" && scope.kind === "none";
  const request = asIs
    ? ({ method: "GET", label: "token_get", headers: { "x-auth-token": secret, "x-subject-token": secret } } as const)
    : ({ method: "POST", label: "token_create", body: loginBody(credentials) } as const);
  const reply = await channel
    .send({ ...request, url, tls, repeatable: true, secrets: [secret] }, signal)
    .catch(explain);
  const { token } = parseReply(tokenReply, reply.body, `the answer of ${url.href} to a login (is auth-url Keystone?)`);
  const issued = asIs ? secret : reply.headers["x-subject-token"];
  if (typeof issued !== "string" || issued === "") {
    throw new BadReplyError("keystone's answer to a login has no X-Subject-Token header; a proxy may be dropping it");
  }
  const lifetimeMs = token.expires_at - token.issued_at;
  return { secret: issued, lifetimeMs, projectID: token.project?.id, catalog: token.catalog, tls };
}

function explain(error: unknown): never {
  if (!(error instanceof ApiError) || error.status === 429 || error.status >= 500) throw error;
  const fix =
    error.status === 401
      ? "check the credentials, their domain, and that they have a role in the project"
      : "check auth-url and the login settings";
  throw new ApiError(`cannot log in to OpenStack: ${error.message.replace(/\.$/, "")}; ${fix}`, error);
}

function secretOf(identity: Identity): string {
  if (identity.kind === "password") return identity.password;
  return identity.kind === "token" ? identity.token : identity.secret;
}

function loginBody({ identity, scope }: Pick<Credentials, "identity" | "scope">): object {
  return { auth: { identity: identityBody(identity), scope: scopeBody(scope) } };
}

function identityBody(identity: Identity): object {
  const by = (method: string, proof: object): object => ({ methods: [method], [method]: proof });
  switch (identity.kind) {
    case "password":
      return by("password", { user: { ...identity.user, password: identity.password } });
    case "applicationCredential":
      return by("application_credential", { id: identity.id, secret: identity.secret });
    case "namedApplicationCredential":
      return by("application_credential", { name: identity.name, user: identity.user, secret: identity.secret });
    case "token":
      return by("token", { id: identity.token });
  }
}

function scopeBody(scope: Scope): object | undefined {
  switch (scope.kind) {
    case "project":
      return { project: { id: scope.id } };
    case "namedProject":
      return { project: { name: scope.name, domain: scope.domain } };
    case "domain":
      return { domain: scope.domain };
    case "trust":
      return { "OS-TRUST:trust": { id: scope.id } };
    case "none":
      return undefined;
  }
}
