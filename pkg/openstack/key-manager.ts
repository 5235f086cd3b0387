import type { Api } from "./api.ts";
import { isNotFound } from "./errors.ts";
import { segment } from "./query.ts";

/** Barbican. It takes IDs, never the URL of a reference: the token must go nowhere but to the catalog's address. */
export class KeyManager {
  readonly #api: Api;

  constructor(api: Api) {
    this.#api = api;
  }

  /** False only when Barbican itself says so. No payload is read. */
  async has(collection: "containers" | "secrets", id: string, signal: AbortSignal): Promise<boolean> {
    const label = collection === "secrets" ? "secret_get" : "container_get";
    try {
      await this.#api.call({ method: "GET", path: `${collection}/${segment(id)}`, label }, signal);
      return true;
    } catch (error) {
      if (isNotFound(error, "NotFound")) return false;
      throw error;
    }
  }
}
