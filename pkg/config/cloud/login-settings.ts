import { loginKeys } from "./keys.ts";

export type LoginKey = keyof typeof loginKeys;

/** What one file says of the login, under cloud.conf's names for the keys. */
export interface LoginSource {
  /** Undefined when unset or empty. */
  get(key: LoginKey): string | undefined;
  /** Where the key stands, or would. */
  place(key: LoginKey): string;
  /** This format's name for a key. */
  spell(key: string): string;
}

/** The login's settings from one or more files. The first source that sets a key wins. */
export class Login {
  readonly #sources: readonly LoginSource[];
  readonly #home: LoginSource;

  constructor(first: LoginSource, ...weaker: LoginSource[]) {
    this.#sources = [first, ...weaker];
    this.#home = this.#sources.find((source) => source.get("auth-url") !== undefined) ?? first;
  }

  get(key: LoginKey): string | undefined {
    const value = this.#sourceOf(key).get(key);
    return loginKeys[key].type === "secret" ? value : value?.trim() || undefined;
  }

  place(key: LoginKey): string {
    return this.#sourceOf(key).place(key);
  }

  /** The name of `key` in the file where `beside` stands. */
  spell(key: string, beside: LoginKey): string {
    return this.#sourceOf(beside).spell(key);
  }

  /** A key that is set nowhere belongs beside auth-url. */
  #sourceOf(key: LoginKey): LoginSource {
    return this.#sources.find((source) => source.get(key) !== undefined) ?? this.#home;
  }
}
