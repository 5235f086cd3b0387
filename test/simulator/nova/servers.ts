import { htmlNotFound, noContent, ok, type Routes } from "../http.ts";
import { invalidField, novaError } from "./errors.ts";
import { listServers } from "./listing.ts";
import type { Nova } from "./nova.ts";
import { serverView, vmState } from "./view.ts";

const ACTIONS = {
  "os-stop": { from: ["ACTIVE", "ERROR"], task: "powering-off", to: "SHUTOFF" },
  "os-start": { from: ["SHUTOFF"], task: "powering-on", to: "ACTIVE" },
  shelve: { from: ["ACTIVE", "SHUTOFF"], task: "shelving", to: "SHELVED_OFFLOADED" },
  unshelve: { from: ["SHELVED_OFFLOADED"], task: "unshelving", to: "ACTIVE" },
};

function checkedMetadata(metadata: Record<string, string>) {
  const valid = ([key, value]) => /^[\w\-:. ]{1,255}$/.test(key) && value.length <= 255;
  if (!Object.entries(metadata).every(valid)) throw invalidField("metadata", metadata);
  return metadata;
}

function checkedTags(tags: string[]) {
  if (tags.length > 50 || !tags.every((tag) => /^[^,/]{1,60}$/.test(tag))) throw invalidField("tags", tags);
  return [...new Set(tags)].sort();
}

export function serverRoutes(nova: Nova): Routes {
  const setMetadata = (server, metadata) => {
    Object.assign(server, { metadata: checkedMetadata(metadata), updated: nova.world.timestamp() });
    return ok({ metadata });
  };
  return {
    "GET /v2.1/servers": (request) => ok(listServers(nova, request, ({ id, name }) => ({ id, name }))),
    "GET /v2.1/servers/detail": (request) =>
      ok(listServers(nova, request, (server) => serverView(nova, server, request.minor))),
    // Work in progress shows once and then ends, so that whoever polls sees each state without waiting for it.
    "GET /v2.1/servers/:id": ({ caller, minor }, id) => {
      const server = nova.get(id, caller);
      const reply = ok({ server: serverView(nova, server, minor) });
      nova.settle(server);
      return reply;
    },
    "POST /v2.1/servers": ({ caller, minor, body: { server } }) => {
      if (server.tags && minor < 52) throw invalidField("server", server);
      const checked = { metadata: checkedMetadata(server.metadata ?? {}), tags: checkedTags(server.tags ?? []) };
      return { status: 202, body: { server: { id: nova.create({ ...server, ...checked }, caller).id } } };
    },
    "DELETE /v2.1/servers/:id": ({ caller }, id) => {
      nova.delete(nova.get(id, caller));
      return noContent();
    },
    "POST /v2.1/servers/:id/action": ({ caller, body }, id) => {
      const server = nova.get(id, caller);
      const [name] = Object.keys(body);
      if (name === "lock" || name === "unlock") {
        server.locked = name === "lock";
        return { status: 202 };
      }
      const action = ACTIONS[name];
      if (!action) throw novaError(400, `There is no such action: ${name}`);
      if (!action.from.includes(server.status) || nova.taskState(server)) {
        throw novaError(
          409,
          `Cannot '${name.replace("os-", "")}' instance ${id} while it is in vm_state ${vmState(server)}`,
        );
      }
      nova.begin(server, action.task, () => action.to);
      return { status: 202 };
    },
    "PUT /v2.1/servers/:id/metadata": ({ caller, body }, id) => setMetadata(nova.get(id, caller), body.metadata),
    "POST /v2.1/servers/:id/metadata": ({ caller, body }, id) => {
      const server = nova.get(id, caller);
      return setMetadata(server, { ...server.metadata, ...body.metadata });
    },
    // Tags do not count as a change of the server, so `changes-since` misses them.
    "PUT /v2.1/servers/:id/tags": ({ caller, minor, body }, id) => {
      if (minor < 26) throw htmlNotFound();
      const server = nova.get(id, caller);
      server.tags = checkedTags(body.tags);
      return ok({ tags: server.tags });
    },
  };
}
