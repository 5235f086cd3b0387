export type Domain = { readonly id: string } | { readonly name: string };

export type User = { readonly id: string } | { readonly name: string; readonly domain: Domain };

/** Who logs in. */
export type Identity =
  | { readonly kind: "password"; readonly user: User; readonly password: string }
  | { readonly kind: "applicationCredential"; readonly id: string; readonly secret: string }
  | { readonly kind: "namedApplicationCredential"; readonly name: string; readonly user: User; readonly secret: string }
  | { readonly kind: "token"; readonly token: string };

/** What the token is good for. An application credential brings its own scope and takes `none`. */
export type Scope =
  | { readonly kind: "project"; readonly id: string }
  | { readonly kind: "namedProject"; readonly name: string; readonly domain: Domain }
  | { readonly kind: "domain"; readonly domain: Domain }
  | { readonly kind: "trust"; readonly id: string }
  | { readonly kind: "none" };

/** PEM text, not paths. */
export interface TLSSettings {
  /** Replaces the system's roots. */
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  readonly insecure: boolean;
}

/** Everything needed to reach one cloud. It holds secrets, so it is never logged. */
export interface Credentials {
  /** Keystone, with or without `/v3`. */
  readonly authURL: string;
  /** Without one, the catalog's first endpoint of each service is used. */
  readonly region?: string | undefined;
  readonly interface: "public" | "internal" | "admin";
  /** URLs to use instead of the catalog's, by catalog type, such as `compute` or `network`. */
  readonly endpoints?: Readonly<Record<string, string>> | undefined;
  readonly tls: TLSSettings;
  readonly identity: Identity;
  readonly scope: Scope;
}
