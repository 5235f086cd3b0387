import { once, setMaxListeners } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTLSServer, type ServerOptions } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { Credentials } from "../../pkg/openstack/credentials.ts";
import { OpenStack } from "../../pkg/openstack/openstack.ts";
import { defer } from "./cleanup.ts";
import { testEnvironment } from "./environment.ts";

export const PASSWORD = 'pa"ss-never-shown';
const TIMEOUT_MS = 60_000;

type Answer = { status?: number; body?: unknown; headers?: Record<string, string> };
type Step = Answer | "reset" | ((response: ServerResponse, request: IncomingMessage) => unknown);

/** Time stands still, except that a wait is over at once and noted. Requests time out only on `timeOut()`. */
export function jumpingClock() {
  let time = 0;
  const deadlines = new Set<() => void>();
  const waits: number[] = [];
  return {
    waits,
    now: () => time,
    monotonic: () => time,
    skip: (ms: number) => void (time += ms),
    timeOut: () => deadlines.forEach((expire) => expire()),
    after(ms: number, callback: () => void) {
      if (ms === TIMEOUT_MS) {
        deadlines.add(callback);
        return () => void deadlines.delete(callback);
      }
      waits.push(ms);
      const due = time + ms;
      const timer = setImmediate(() => {
        time = Math.max(time, due);
        callback();
      });
      return () => clearImmediate(timer);
    },
  };
}

export function answer(response: ServerResponse, { status = 200, body, headers }: Answer) {
  response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
}

/**
 * A client and a server that answers as it is told, for what no real OpenStack does on demand. Logins take their steps
 * from `logins`, and otherwise succeed. Other requests take theirs from `steps`, whose last one repeats.
 */
export async function scriptedOpenStack(steps: Step[], tls?: ServerOptions) {
  const logins: Step[] = [];
  const seen = { logins: 0, connections: 0, requests: [] as { method; url: URL; headers; body: string }[] };

  function grant(request: IncomingMessage): Answer {
    const endpoints = [{ interface: "public", url: `${scheme}://${request.headers.host}` }];
    const catalog = ["compute", "network"].map((type) => ({ type, endpoints }));
    const times = { issued_at: "2001-01-01T00:00:00.000000Z", expires_at: "2001-01-01T01:00:00.000000Z" };
    const headers = { "x-subject-token": `token-${seen.logins}` };
    return { status: 201, headers, body: { token: { ...times, project: { id: "project" }, catalog } } };
  }

  async function serve(request: IncomingMessage, response: ServerResponse) {
    const { method, headers } = request;
    const [url, body] = [new URL(request.url, origin), await text(request)];
    const isLogin = url.pathname === "/v3/auth/tokens";
    if (isLogin) seen.logins++;
    else seen.requests.push({ method, url, headers, body });
    const step = isLogin ? (logins.shift() ?? grant(request)) : steps.length > 1 ? steps.shift() : steps[0];
    if (step === "reset") request.socket.destroy();
    else if (typeof step === "function") step(response, request);
    else answer(response, step);
  }

  const scheme = tls ? "https" : "http";
  const server = tls ? createTLSServer(tls) : createServer();
  server.on("request", (request, response) => void serve(request, response));
  server.on("connection", () => seen.connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const origin = `${scheme}://127.0.0.1:${port}`;
  const stop = defer(() => {
    server.closeAllConnections();
    return once(server.close(), "close");
  });

  function connect(overrides: Partial<Credentials> = {}, proxyVariables = {}) {
    const clock = jumpingClock();
    const env = testEnvironment(clock);
    const credentials: Credentials = {
      authURL: origin,
      interface: "public",
      tls: { insecure: false },
      identity: { kind: "password", user: { id: "user" }, password: PASSWORD },
      scope: { kind: "project", id: "project" },
      ...overrides,
    };
    const client = new OpenStack(credentials, { timeoutMs: TIMEOUT_MS, userAgent: "berth-test", proxyVariables }, env);
    defer(() => client.close());
    const { signal } = new AbortController();
    setMaxListeners(0, signal);
    return { client, ports: client.neutron.ports, clock, env, signal };
  }

  return { ...connect(), connect, steps, logins, seen, port, stop };
}

export const portNamed = (id: string, fields = {}) => ({ id, network_id: "network", ...fields });

export const noPorts = { body: { ports: [] } };

export const neutronError = (status: number, type: string, message = "It cannot be done.") => ({
  status,
  body: { NeutronError: { type, message, detail: "" } },
});
