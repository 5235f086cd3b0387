import type { Credentials, Domain, Identity, Scope, User } from "../../openstack/credentials.ts";
import type { Findings } from "../findings.ts";
import { choice, complaint, httpURL } from "../kinds.ts";
import type { Login, LoginKey } from "./login-settings.ts";
import { readTLS } from "./tls.ts";

const endpointType = choice("public", "internal", "admin");

/** Applies the login rules of cloud.conf. Undefined when they leave no way to log in. */
export async function readCredentials(login: Login, findings: Findings): Promise<Credentials | undefined> {
  const rules = new Rules(login, findings);
  const authURL = rules.authURL();
  const identity = rules.identity();
  const scope = rules.scope();
  const endpoints = rules.endpointType();
  const tls = await readTLS(login, findings);
  if (authURL === undefined || identity === undefined || scope === undefined || endpoints === undefined)
    return undefined;
  return { authURL, region: login.get("region"), interface: endpoints, tls, identity, scope };
}

class Rules {
  readonly #login: Login;
  readonly #findings: Findings;

  constructor(login: Login, findings: Findings) {
    this.#login = login;
    this.#findings = findings;
  }

  authURL(): string | undefined {
    const written = this.#login.get("auth-url");
    if (written === undefined) return this.#refuse("auth-url", "is missing; set it to Keystone's URL");
    return httpURL.read(written) ?? this.#refuse("auth-url", complaint(httpURL, written));
  }

  endpointType(): Credentials["interface"] | undefined {
    const written = this.#login.get("os-endpoint-type") ?? "public";
    return (
      endpointType.read(written.replace(/URL$/i, "")) ??
      this.#refuse("os-endpoint-type", complaint(endpointType, written))
    );
  }

  identity(): Identity | undefined {
    const token = this.#login.get("token");
    if (token !== undefined) return { kind: "token", token };
    const password = this.#trustee("trustee-password") ?? this.#login.get("password");
    if (password !== undefined) {
      if (this.#hasApplicationCredential())
        this.#findings.warn(
          this.#login.place("password"),
          "is used instead of the application credential, and without a project; remove one of the two",
        );
      const user = this.#user();
      return user && { kind: "password", user, password };
    }
    if (this.#hasApplicationCredential()) return this.#applicationCredential();
    return this.#refuse(
      "password",
      "is missing; set it, or set {application-credential-id} and {application-credential-secret}",
    );
  }

  scope(): Scope | undefined {
    const trust = this.#login.get("trust-id");
    if (trust !== undefined) return { kind: "trust", id: trust };
    if (this.#hasApplicationCredential()) return { kind: "none" };
    const id = this.#login.get("tenant-id");
    if (id !== undefined) return { kind: "project", id };
    const name = this.#login.get("tenant-name");
    const fallback = this.#domain("");
    if (name === undefined) return fallback === undefined ? { kind: "none" } : { kind: "domain", domain: fallback };
    const domain = this.#domain("tenant-") ?? fallback;
    if (domain !== undefined) return { kind: "namedProject", name, domain };
    return this.#refuse(
      "tenant-name",
      "needs the project's domain; set {tenant-domain-name} or {tenant-domain-id}, or use {tenant-id}",
    );
  }

  #applicationCredential(): Identity | undefined {
    const secret =
      this.#login.get("application-credential-secret") ??
      this.#refuse(
        "application-credential-secret",
        "is missing; set it to the secret shown when the credential was made",
      );
    const id = this.#login.get("application-credential-id");
    if (id !== undefined) return secret === undefined ? undefined : { kind: "applicationCredential", id, secret };
    const name = this.#login.get("application-credential-name");
    if (name === undefined)
      return this.#refuse(
        "application-credential-id",
        "is missing; set it, or set {application-credential-name} and the user",
      );
    const user = this.#user();
    return user && secret !== undefined ? { kind: "namedApplicationCredential", name, user, secret } : undefined;
  }

  #user(): User | undefined {
    const trustee = this.#trustee("trustee-id");
    if (trustee !== undefined) return { id: trustee };
    const id = this.#login.get("user-id");
    const name = this.#login.get("username");
    // With no project, domain-* names the scope and says nothing of the user.
    const inherits = this.#has("tenant-id", "tenant-name") || this.#hasApplicationCredential();
    const prefix = this.#domain("user-") === undefined && inherits ? "" : "user-";
    const domain = this.#domain(prefix);
    if (id !== undefined) {
      if (name !== undefined) return this.#refuse("user-id", "cannot go with {username}; remove one of the two");
      if (domain === undefined) return { id };
      const key = "id" in domain ? (`${prefix}domain-id` as const) : (`${prefix}domain-name` as const);
      return this.#refuse(
        key,
        "cannot go with {user-id}; remove it, and give a project's domain as {tenant-domain-name} or {tenant-domain-id}",
      );
    }
    if (name === undefined) return this.#refuse("username", "is missing; set it, or set {user-id}");
    if (this.#has(`${prefix}domain-id`) && this.#has(`${prefix}domain-name`))
      return this.#refuse(`${prefix}domain-id`, `cannot go with {${prefix}domain-name}; remove one of the two`);
    if (domain !== undefined) return { name, domain };
    if (this.#domain("") !== undefined && !this.#has("trust-id"))
      return this.#refuse("tenant-id", "is missing, so the login has no project; set it, or set {tenant-name}");
    return this.#refuse(
      "username",
      "needs the user's domain; set {user-domain-name} (often Default) or {user-domain-id}",
    );
  }

  #domain(prefix: "" | "user-" | "tenant-"): Domain | undefined {
    const id = this.#login.get(`${prefix}domain-id`);
    if (id !== undefined) return { id };
    const name = this.#login.get(`${prefix}domain-name`);
    return name === undefined ? undefined : { name };
  }

  #trustee(key: "trustee-id" | "trustee-password"): string | undefined {
    return this.#has("trust-id") ? this.#login.get(key) : undefined;
  }

  #hasApplicationCredential(): boolean {
    return this.#has("application-credential-id", "application-credential-name", "application-credential-secret");
  }

  #has(...keys: LoginKey[]): boolean {
    return keys.some((key) => this.#login.get(key) !== undefined);
  }

  /** Keys in braces are spelt as the file at fault spells them. */
  #refuse(key: LoginKey, message: string): undefined {
    const spelt = message.replaceAll(/\{([a-z-]+)\}/g, (_, other: string) => this.#login.spell(other, key));
    return this.#findings.problem(this.#login.place(key), spelt);
  }
}
