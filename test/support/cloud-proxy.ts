import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { listen, type Reply, send } from "../simulator/http.ts";
import { SERVICES, type Service } from "./cloud-api.ts";

export interface Call {
  service: Service;
  method: string;
  /** Without the API's version and the query, as in `/ports/<id>`. */
  path: string;
  /** Without the `?`. */
  query: string;
  body: unknown;
  token: string | undefined;
  /** What the cloud or a fault answered, even if the reply was then lost; 0 until then. */
  status: number;
}

export interface Match {
  service?: Service;
  method?: string;
  path?: RegExp;
  /** Lets this many matching calls pass first. */
  skip?: number;
  /** Default: until removed. */
  times?: number;
}

export type Fault =
  /** Answers in the cloud's place. */
  | Reply
  /** The cloud does the work, and the connection then breaks. */
  | "lose-reply"
  /** The connection breaks, and the cloud hears nothing. */
  | "reset"
  /** No answer ever comes, and the cloud hears nothing. */
  | "hang"
  | { delayMs: number }
  /**
   * Awaited before the cloud hears the call, and before the caller hears the answer. `before` may change the call's
   * query; if it kills the caller, the cloud hears nothing.
   */
  | { before?(call: Call): unknown; after?(call: Call): unknown };

const matches = ({ service, method, path }: Match, call: Call) =>
  (service ?? call.service) === call.service &&
  (method ?? call.method) === call.method &&
  (path?.test(call.path) ?? true);

const withoutHopHeaders = ({ host: _host, connection: _connection, ...headers }) =>
  Object.fromEntries(
    Object.entries(headers).filter(
      ([name]) => !/^(content-length|transfer-encoding|keep-alive|accept-encoding)$/.test(name),
    ),
  );

/** Stands between berth and a cloud, each service under `/<name>`. URLs in answers are rewritten to lead back here. */
export async function startProxy(connection) {
  const faults = new Set<{ match: Match; fault: Fault; seen: number }>();
  const hookFailures: unknown[] = [];

  /** The oldest fault that is due. */
  function faultFor(call: Call) {
    for (const entry of faults) {
      if (!matches(entry.match, call)) continue;
      const { skip = 0, times = Infinity } = entry.match;
      entry.seen++;
      if (entry.seen > skip && entry.seen <= skip + times) return entry.fault;
    }
    return {};
  }

  const rewrite = (text: string) =>
    connection.offered.reduce((result, name) => result.replaceAll(connection.origin(name), proxy.url(name)), text);

  const runHook = async (hook, call: Call) => {
    try {
      await hook?.(call);
    } catch (error) {
      hookFailures.push(error);
    }
  };

  async function relay(request, response) {
    const [, service, rest, query = ""] = /^\/(\w+)([^?]*)(?:\?(.*))?$/.exec(request.url);
    const payload = await buffer(request);
    const path = rest.replace("/v2.0/lbaas", "/v2/lbaas").replace(SERVICES[service].version, "") || "/";
    const body = payload.length > 0 ? JSON.parse(String(payload)) : undefined;
    const token = request.headers["x-auth-token"];
    const call: Call = { service, method: request.method, path, query, body, token, status: 0 };
    proxy.calls.push(call);

    const fault = faultFor(call);
    if (fault === "hang") return;
    if (fault === "reset") return response.destroy();
    const delayMs = proxy.latencyMs + (fault.delayMs ?? 0);
    if (delayMs > 0) await sleep(delayMs);
    if (fault.status) {
      call.status = fault.status;
      return send(response, fault);
    }
    if (fault.before) {
      await runHook(fault.before, call);
      // A killed caller's connection may be seen to close a turn after its process is seen to end.
      await sleep(10);
      if (request.socket.destroyed) return;
    }
    const target = (rest || "/") + (call.query && `?${call.query}`);
    const reply = await connection.exchange(service, call.method, target, withoutHopHeaders(request.headers), payload);
    call.status = reply.status;
    await runHook(fault.after, call);
    if (fault === "lose-reply") return response.destroy();
    response.writeHead(reply.status, withoutHopHeaders(reply.headers)).end(rewrite(reply.text));
  }

  const server = await listen((request, response) => {
    relay(request, response).catch((error) => send(response, { status: 502, body: `proxy: ${error}` }));
  });

  const proxy = {
    /** In order of arrival. */
    calls: [] as Call[],
    /** Added to every call. */
    latencyMs: 0,
    url: (service: string) => `${server.origin}/${service}`,
    /** Returns a function that removes the fault. */
    fault: (match: Match, fault: Fault) => {
      const entry = { match, fault, seen: 0 };
      faults.add(entry);
      return () => void faults.delete(entry);
    },
    clearFaults: () => faults.clear(),
    close: async () => {
      await server.close();
      if (hookFailures.length > 0) throw new AggregateError(hookFailures, `a fault's hook failed: ${hookFailures[0]}`);
    },
  };
  return proxy;
}
