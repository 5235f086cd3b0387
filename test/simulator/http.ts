import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

/** An object is sent as JSON and a string as HTML. */
export interface Reply {
  status: number;
  body?: unknown;
  headers?: Record<string, string>;
}

/** Thrown to answer with an error from any depth. */
export class Refusal extends Error {
  readonly reply: Reply;

  constructor(status: number, body?: unknown) {
    super(JSON.stringify(body));
    this.reply = { status, body };
  }
}

/** Keys are a method and a path, such as `GET /ports/:id`; handlers get the named segments after the request. */
export type Routes = Record<string, (request, ...segments: string[]) => Reply>;

export const ok = (body): Reply => ({ status: 200, body });
export const created = (body): Reply => ({ status: 201, body });
export const noContent = (): Reply => ({ status: 204 });

export const htmlNotFound = () =>
  new Refusal(404, "<html><head><title>404 Not Found</title></head><body><h1>404 Not Found</h1></body></html>");

/** The first route that fits answers. Like the WSGI servers, this unescapes a path before splitting it. */
export function router(routes: Routes, unknownPath: () => Refusal) {
  const table = Object.entries(routes).map(([key, handle]) => ({
    pattern: new RegExp(`^${key.replaceAll(".", "\\.").replaceAll(/:\w+/g, "([^/]+?)")}(?:\\.json)?/?$`),
    handle,
  }));
  return (request): Reply => {
    const line = `${request.method} ${decodeURIComponent(request.url.pathname)}`;
    for (const { pattern, handle } of table) {
      const found = pattern.exec(line);
      if (found) return handle(request, ...found.slice(1));
    }
    throw unknownPath();
  };
}

/** The request's own URL with some parameters replaced. */
export function linkTo(url: URL, parameters: Record<string, string>) {
  const link = new URL(url);
  for (const [key, value] of Object.entries(parameters)) link.searchParams.set(key, value);
  return link.href;
}

/** Listens on a free loopback port. */
export async function listen(listener: RequestListener) {
  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0, maxHeaderSize: 65_536 }, listener);
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}

/** A reply as it goes over the wire. */
export function encode({ status, body, headers }: Reply) {
  const html = typeof body === "string";
  const type = body === undefined ? {} : { "content-type": html ? "text/html" : "application/json" };
  return { status, headers: { ...type, ...headers }, text: html ? body : (JSON.stringify(body) ?? "") };
}

export function send(response, reply: Reply) {
  const { status, headers, text } = encode(reply);
  response.writeHead(status, headers).end(text);
}

const LONGEST_REQUEST_LINE = 8192;

/** Serves one service. Handlers are synchronous, so every request is a transaction. */
export async function serve(handle: (request) => Reply) {
  function answer(method: string, target: string, headers, sent: string): Reply {
    if (`${method} ${target} HTTP/1.1\r\n`.length >= LONGEST_REQUEST_LINE) return { status: 414 };
    try {
      const url = new URL(`http://${headers.host}${target}`);
      return handle({ method, url, headers, body: sent === "" ? {} : JSON.parse(sent) });
    } catch (error) {
      return error instanceof Refusal ? error.reply : { status: 500, body: `simulator: ${error.stack}` };
    }
  }
  const server = await listen((incoming, response) => {
    text(incoming).then(
      (sent) => send(response, answer(incoming.method, incoming.url, incoming.headers, sent)),
      () => response.destroy(),
    );
  });
  const { host } = new URL(server.origin);
  return {
    ...server,
    /** Answers a caller in this process, without a socket. */
    exchange: (method: string, target: string, headers, payload: string | Buffer = "") =>
      encode(answer(method, target, { ...headers, host }, String(payload))),
  };
}
