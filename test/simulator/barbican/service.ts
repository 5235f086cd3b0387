import { randomUUID } from "node:crypto";
import { created, ok, Refusal, router } from "../http.ts";

/** Not the catalog's address, as in many clouds: a reference names a thing, and is no place to send a token. */
const REFERENCE_ROOT = "https://key-manager.example.test/v1";

const notFound = (description: string) => new Refusal(404, { code: 404, title: "Not Found", description });

/** Which secrets and containers exist. The lab has no Barbican, so no contract holds this. */
export class Barbican {
  readonly #paths = new Set<string>();

  /** Whether the reference has Barbican's form and names nothing. Any other is some other store's. */
  lacks(reference: string) {
    const [path] = /(containers|secrets)\/[^/]+$/.exec(reference) ?? [];
    return path !== undefined && !this.#paths.has(path);
  }

  service(authenticate) {
    const routes = {};
    for (const [kind, title] of Object.entries({ secret: "Secret", container: "Secrets container" })) {
      const shown = (id: string) => ({ [`${kind}_ref`]: `${REFERENCE_ROOT}/${kind}s/${id}` });
      routes[`POST /v1/${kind}s`] = () => {
        const id = randomUUID();
        this.#paths.add(`${kind}s/${id}`);
        return created(shown(id));
      };
      routes[`GET /v1/${kind}s/:id`] = (_, id: string) => {
        if (!this.#paths.has(`${kind}s/${id}`)) throw notFound(`${title} not found.`);
        return ok({ ...shown(id), status: "ACTIVE" });
      };
    }
    const route = router(routes, () => notFound("The resource could not be found."));
    return (request) => route({ ...request, caller: authenticate(request) });
  }
}
