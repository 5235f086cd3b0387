import { created, noContent, ok, type Routes } from "../http.ts";
import { hexID } from "../world.ts";
import { forbidden, keystoneError } from "./errors.ts";

export const DOMAIN = { id: "default", name: "Default" };

/** Who exists, and what each may do. There is one domain. */
export class Directory {
  readonly projects = new Map();
  readonly users = new Map();
  readonly applicationCredentials = new Map();
  readonly trusts = new Map();
  readonly roles = ["admin", "member", "reader", "load-balancer_member"].map((name) => ({ id: hexID(), name }));
  readonly #grants = new Map();

  add(table, fields) {
    const entry = { ...fields, id: hexID() };
    table.set(entry.id, entry);
    return entry;
  }

  /** By id, or by name and domain, as a login refers to a user or a project. */
  find(table, { id, name, domain }) {
    if (id !== undefined) return table.get(id);
    if (domain === undefined) throw keystoneError(400, "Expecting to find domain in user or project.");
    if (domain.id !== DOMAIN.id && domain.name?.toLowerCase() !== DOMAIN.id) return undefined;
    return [...table.values()].find((entry) => entry.name === name);
  }

  grant(projectID: string, userID: string, role) {
    this.#grants.set(`${projectID}/${userID}`, [...this.rolesOf(projectID, userID), role]);
  }

  rolesOf(projectID: string, userID: string) {
    return this.#grants.get(`${projectID}/${userID}`) ?? [];
  }
}

function permitIf(allowed: boolean) {
  if (!allowed) throw forbidden();
}

export function directoryRoutes(directory: Directory): Routes {
  const managed = (kind: string, table): Routes => ({
    [`POST /v3/${kind}s`]: ({ caller, body }) => {
      permitIf(caller.admin);
      const { password: _, ...shown } = directory.add(table, body[kind]);
      return created({ [kind]: shown });
    },
    [`DELETE /v3/${kind}s/:id`]: ({ caller }, id) => {
      permitIf(caller.admin);
      if (!table.delete(id)) throw keystoneError(404, `Could not find ${kind}: ${id}.`);
      return noContent();
    },
  });
  return {
    ...managed("project", directory.projects),
    ...managed("user", directory.users),
    "GET /v3/roles": ({ caller }) => {
      permitIf(caller.admin);
      return ok({ roles: directory.roles });
    },
    "PUT /v3/projects/:project/users/:user/roles/:role": ({ caller }, project, user, roleID) => {
      permitIf(caller.admin);
      const role = directory.roles.find(({ id }) => id === roleID);
      if (!role) throw keystoneError(404, `Could not find role: ${roleID}.`);
      directory.grant(project, user, role);
      return noContent();
    },
    "POST /v3/users/:user/application_credentials": ({ caller, body }, user) => {
      permitIf(caller.userID === user);
      const fields = { secret: hexID(), ...body.application_credential, user_id: user, project_id: caller.projectID };
      return created({ application_credential: directory.add(directory.applicationCredentials, fields) });
    },
    "POST /v3/OS-TRUST/trusts": ({ caller, body }) => {
      permitIf(caller.userID === body.trust.trustor_user_id);
      return created({ trust: directory.add(directory.trusts, body.trust) });
    },
  };
}
