import { Agent, request } from "node:http";
import { buffer } from "node:stream/consumers";

/** Each service's type in the catalog, and the version that tests leave out of its paths. */
export const SERVICES = {
  keystone: { type: "identity", version: "/v3" },
  neutron: { type: "network", version: "/v2.0" },
  nova: { type: "compute", version: "/v2.1" },
  octavia: { type: "load-balancer", version: "/v2/lbaas" },
  barbican: { type: "key-manager", version: "/v1" },
};

export type Service = keyof typeof SERVICES;

/** Plain HTTP to a cloud's services, given the catalog's URLs by type. `shortcut` answers in the network's place. */
export function connect(endpoints: Record<string, string>, shortcut?) {
  const agent = new Agent({ keepAlive: true, maxSockets: 64 });
  const origin = (service: Service) => new URL(endpoints[SERVICES[service].type]).origin;

  async function exchange(service: Service, method: string, target: string, headers, payload?: string | Buffer) {
    if (shortcut) return shortcut(service, method, target, headers, payload);
    const response = await new Promise((resolve, reject) => {
      request(origin(service), { method, path: target, headers, agent }, resolve).on("error", reject).end(payload);
    });
    return { status: response.statusCode, headers: response.headers, text: String(await buffer(response)) };
  }

  async function call(service: Service, method: string, path: string, body?, headers = {}) {
    const target = SERVICES[service].version + path;
    const sent = { accept: "application/json", ...(body && { "content-type": "application/json" }), ...headers };
    const { text, ...reply } = await exchange(service, method, target, sent, JSON.stringify(body));
    return { ...reply, body: text && reply.headers["content-type"]?.includes("json") ? JSON.parse(text) : text };
  }

  const offered = Object.keys(SERVICES).filter((service) => SERVICES[service].type in endpoints);
  return { offered, origin, exchange, call, close: () => agent.destroy() };
}

/** The body of a password login, for a user and a project of the default domain. */
export const passwordLogin = (name: string, password: string, project = name) => ({
  auth: {
    identity: { methods: ["password"], password: { user: { name, password, domain: { id: "default" } } } },
    scope: { project: { name: project, domain: { id: "default" } } },
  },
});

const isPaging = ([key]: string[]) => key === "limit" || key === "marker";
const withoutPaging = (query: string) => [...new URLSearchParams(query)].filter((pair) => !isPaging(pair));
const pagingOf = (link: string) => [...new URL(link).searchParams].filter(isPaging);

/** Calls as one user. They bypass the proxy, so they are neither recorded nor faulted. */
export function session(connection, login) {
  let token;
  const logIn = async () => {
    const reply = await connection.call("keystone", "POST", "/auth/tokens", login);
    if (reply.status !== 201) throw new Error(`could not log in: ${reply.status} ${JSON.stringify(reply.body)}`);
    return reply.headers["x-subject-token"];
  };

  /** Resolves to `{ status, headers, body }`, whatever the status. */
  async function api(service: Service, method: string, path: string, body?, headers = {}) {
    const attempt = async () =>
      connection.call(service, method, path, body, { "x-auth-token": await (token ??= logIn()), ...headers });
    const reply = await attempt();
    if (reply.status !== 401 || "x-auth-token" in headers) return reply;
    token = undefined;
    return attempt();
  }

  /** Resolves to the body, and throws unless the call succeeded. */
  async function must(service: Service, method: string, path: string, body?, headers = {}) {
    const reply = await api(service, method, path, body, headers);
    if (reply.status >= 300)
      throw new Error(`${service} ${method} ${path}: ${reply.status} ${JSON.stringify(reply.body)}`);
    return reply.body;
  }

  /** Creates a resource, such as a `port`, and resolves to it. */
  const create = async (service: Service, kind: string, fields) =>
    (await must(service, "POST", `/${kind.replaceAll("_", "-")}s`, { [kind]: fields }))[kind];

  /** Every page of a collection, such as `ports` or `pools/<id>/members`. */
  async function list(service: Service, plural: string, query = "") {
    const key = plural.split("/").at(-1).replaceAll("-", "_");
    const items = [];
    for (let search = `?${query}`; search; ) {
      const page = await must(service, "GET", `/${plural}${search}`);
      items.push(...page[key]);
      const next = page[`${key}_links`]?.find(({ rel }) => rel === "next");
      // Octavia's link drops the filters.
      search = next && `?${new URLSearchParams([...withoutPaging(query), ...pagingOf(next.href)])}`;
    }
    return items;
  }

  return { api, must, create, list };
}
