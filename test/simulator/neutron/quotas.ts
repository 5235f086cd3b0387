import { noContent, ok, type Routes } from "../http.ts";
import { disallowed, neutronError } from "./errors.ts";

const DEFAULTS = {
  network: 100,
  subnet: 100,
  port: 500,
  router: 10,
  floatingip: 50,
  security_group: 10,
  security_group_rule: 100,
};

export class Quotas {
  readonly #overrides = new Map();

  of(projectID) {
    return { ...DEFAULTS, ...this.#overrides.get(projectID) };
  }

  admit(collection, { projectID, exempt = false }, more: number) {
    const { singular } = collection.kind;
    const limit = this.of(projectID)[singular];
    if (!exempt && limit >= 0 && collection.count(projectID) + more > limit) {
      throw neutronError(409, "OverQuota", `Quota exceeded for resources: ['${singular}'].`);
    }
  }

  routes(collections): Routes {
    return {
      "GET /v2.0/quotas/:project": (_, project) => ok({ quota: this.of(project) }),
      "GET /v2.0/quotas/:project/details": (_, project) => {
        const usage = collections.map((each) => [
          each.kind.singular,
          { limit: this.of(project)[each.kind.singular], used: each.count(project), reserved: 0 },
        ]);
        return ok({ quota: Object.fromEntries(usage) });
      },
      "PUT /v2.0/quotas/:project": ({ caller, body }, project) => {
        if (!caller.admin) throw disallowed("update_quota");
        this.#overrides.set(project, { ...this.of(project), ...body.quota });
        return ok({ quota: this.of(project) });
      },
      "DELETE /v2.0/quotas/:project": ({ caller }, project) => {
        if (!caller.admin) throw disallowed("delete_quota");
        this.#overrides.delete(project);
        return noContent();
      },
    };
  }
}
