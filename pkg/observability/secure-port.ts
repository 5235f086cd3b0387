import { once } from "node:events";
import http, { type IncomingMessage, type RequestListener } from "node:http";
import https from "node:https";
import type { KeyPair } from "./certificate.ts";
import { type Check, HEALTH_PATHS, healthReport } from "./health.ts";
import { describeError, type Logger } from "./logger.ts";

export interface AccessRequest {
  /** Undefined for a caller who gave no bearer token. */
  readonly token: string | undefined;
  readonly path: string;
}

export type Verdict =
  | { readonly kind: "allowed" }
  | { readonly kind: "unauthenticated" }
  | { readonly kind: "forbidden"; readonly user: string };

/** Decides who may read a protected path. Rejects when it cannot tell, and the caller is then turned away. */
export type Guard = (request: AccessRequest) => Promise<Verdict>;

export interface Page {
  readonly contentType: string;
  render(): string | Promise<string>;
}

export interface PortOptions {
  /** Absent: every address of both families. */
  readonly address?: string | undefined;
  readonly port: number;
  /** Absent: plain HTTP. */
  readonly keyPair?: KeyPair;
  readonly checks: readonly Check[];
  /** By path. All of them are behind the guard; only the health paths are open. */
  readonly pages: ReadonlyMap<string, Page>;
  /** Absent: anyone may read the pages. */
  readonly guard?: Guard;
}

export class ListenError extends Error {
  override readonly name = "ListenError";
  readonly code: string | undefined;

  constructor(cause: NodeJS.ErrnoException) {
    super(cause.message, { cause });
    this.code = cause.code;
  }
}

interface Reply {
  readonly status: number;
  readonly body: string;
  readonly headers?: Readonly<Record<string, string>>;
}

const ORIGIN = "https://localhost";

async function answer(request: IncomingMessage, { checks, pages, guard }: PortOptions): Promise<Reply> {
  if (request.method !== "GET" && request.method !== "HEAD")
    return { status: 405, body: "Only GET and HEAD are served.\n", headers: { allow: "GET, HEAD" } };
  const url = URL.parse(request.url ?? "", ORIGIN);
  if (url === null) return { status: 400, body: "The request's path is malformed.\n" };
  if (HEALTH_PATHS.includes(url.pathname)) return healthReport(checks, url);

  const page = pages.get(url.pathname);
  if (page === undefined) return { status: 404, body: `Try ${[...HEALTH_PATHS, ...pages.keys()].join(", ")}.\n` };

  const token = /^bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
  const verdict: Verdict = guard ? await guard({ token, path: url.pathname }) : { kind: "allowed" };
  switch (verdict.kind) {
    case "allowed":
      return { status: 200, body: await page.render(), headers: { "content-type": page.contentType } };
    case "unauthenticated":
      return {
        status: 401,
        body: "Kubernetes does not accept this token.\n",
        headers: { "www-authenticate": "Bearer" },
      };
    case "forbidden":
      return {
        status: 403,
        body: `${verdict.user} may not read this. Send the bearer token of an account that has "get" on the nonResourceURL ${url.pathname}.\n`,
      };
  }
}

/** Resolves once it listens, to the function that closes it. Rejects with ListenError. */
export async function servePort(options: PortOptions, log: Logger): Promise<() => Promise<void>> {
  const listener: RequestListener = (request, response) => {
    void answer(request, options)
      .catch((error: unknown): Reply => {
        log.warn("Could not answer a request for health or metrics", { error: describeError(error) });
        return { status: 503, body: "This cannot be answered now; the log says why.\n" };
      })
      .then(({ status, body, headers }) => {
        const plain = { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff" };
        response.writeHead(status, { ...plain, ...headers }).end(body);
      });
  };
  const server = options.keyPair ? https.createServer(options.keyPair, listener) : http.createServer(listener);
  await once(server.listen(options.port, options.address), "listening").catch((error: NodeJS.ErrnoException) => {
    throw new ListenError(error);
  });
  server.on("error", (error) => log.warn("Cannot accept a connection", { error: describeError(error) }));
  return async () => {
    server.close().closeAllConnections();
    await once(server, "close");
  };
}
