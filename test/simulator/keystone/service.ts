import { created, htmlNotFound, noContent, ok, type Routes, router } from "../http.ts";
import { type Directory, directoryRoutes } from "./directory.ts";
import type { Tokens } from "./tokens.ts";

export function keystoneService(directory: Directory, tokens: Tokens) {
  const authenticate = tokens.guard(0);
  const version = ({ origin }) => ({ id: "v3.14", status: "stable", links: [{ rel: "self", href: `${origin}/v3/` }] });
  const guarded: Routes = {
    ...directoryRoutes(directory),
    "GET /v3/auth/tokens": ({ headers }) => ok({ token: tokens.subject(headers["x-subject-token"]).token }),
    "DELETE /v3/auth/tokens": ({ headers }) => {
      tokens.revoke(headers["x-subject-token"]);
      return noContent();
    },
  };
  const routes: Routes = {
    "GET /": ({ url }) => ({ status: 300, body: { versions: { values: [version(url)] } } }),
    "GET /v3": ({ url }) => ok({ version: version(url) }),
    "POST /v3/auth/tokens": ({ body }) => {
      const { id, token } = tokens.issue(body.auth);
      return { ...created({ token }), headers: { "x-subject-token": id } };
    },
  };
  for (const [key, handle] of Object.entries(guarded)) {
    routes[key] = (request, ...segments) => handle({ ...request, caller: authenticate(request) }, ...segments);
  }
  return router(routes, htmlNotFound);
}
