import { created, noContent, ok, type Routes } from "../http.ts";
import type { World } from "../world.ts";
import { type Collection, checkText } from "./collection.ts";
import { disallowed, internalError, neutronError } from "./errors.ts";
import { collated, list, selecting } from "./listing.ts";

/** An `If-Match` in any other form is ignored. */
const expectedRevision = ({ headers }) => /^revision_number=(\d+)$/.exec(headers["if-match"] ?? "")?.[1];

/** The calls that every Neutron resource answers. `createMany` serves a body that holds the plural. */
export function resourceRoutes(collection: Collection, world: World, createMany): Routes {
  const { singular } = collection.kind;
  const plural = `${singular}s`;
  const path = `/v2.0/${plural.replaceAll("_", "-")}`;

  const writable = (request, id: string) => {
    const item = collection.get(id, request.caller);
    if (!request.caller.admin && item.project_id !== request.caller.projectID) throw disallowed(`update_${singular}`);
    const expected = expectedRevision(request);
    if (expected === undefined || Number(expected) === item.revision_number) return item;
    const message = `Constrained to ${expected}, but current revision is ${item.revision_number}`;
    throw neutronError(412, "RevisionNumberConstraintFailed", message);
  };

  const retag = (request, id: string, edit: (tags: string[]) => string[]) => {
    if (expectedRevision(request) !== undefined) throw internalError();
    const item = writable(request, id);
    const tags = [...new Set(edit(item.tags))].sort();
    for (const tag of tags) checkText("tags", tag);
    if (new Set(tags.map(collated)).size < tags.length) {
      throw neutronError(409, "NeutronDbObjectDuplicateEntry", "Failed to create a duplicate Tag.");
    }
    if (JSON.stringify(tags) !== JSON.stringify(item.tags)) collection.change(item, { tags });
    return { tags };
  };

  return {
    [`GET ${path}`]: (request) => ok(list(collection, request, world.settings.pageLimit)),
    [`GET ${path}/:id`]: ({ url, caller }, id) => ok({ [singular]: selecting(url)(collection.get(id, caller)) }),
    [`POST ${path}`]: ({ body, caller }) => {
      const checked = (fields) => collection.validate(fields, "POST");
      if (body[plural]) return created({ [plural]: createMany(body[plural].map(checked), caller) });
      return created({ [singular]: collection.create(checked(body[singular]), caller) });
    },
    [`PUT ${path}/:id`]: (request, id) => {
      const fields = collection.validate(request.body[singular], "PUT");
      const before = { ...writable({ caller: request.caller, headers: {} }, id) };
      if (collection.kind.isIdle?.(before, fields)) {
        collection.update(collection.get(id, request.caller), fields, request.caller);
        return ok({ [singular]: before });
      }
      return ok({ [singular]: collection.update(writable(request, id), fields, request.caller) });
    },
    [`DELETE ${path}/:id`]: (request, id) => {
      collection.remove(writable(request, id));
      return noContent();
    },
    [`GET ${path}/:id/tags`]: ({ caller }, id) => ok({ tags: collection.get(id, caller).tags }),
    [`PUT ${path}/:id/tags`]: (request, id) => ok(retag(request, id, () => request.body.tags)),
    [`PUT ${path}/:id/tags/:tag`]: (request, id, tag) => {
      retag(request, id, (tags) => [...tags, tag]);
      return { status: 201 };
    },
    [`DELETE ${path}/:id/tags/:tag`]: (request, id, tag) => {
      retag(request, id, (tags) => {
        if (!tags.includes(tag)) throw neutronError(404, "TagNotFound", `Tag ${tag} could not be found.`);
        return tags.filter((each) => each !== tag);
      });
      return noContent();
    },
  };
}
