import { constants, X509Certificate } from "node:crypto";
import { once } from "node:events";
import http, { type IncomingMessage, type RequestListener } from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import { type DetailedPeerCertificate, type SecureContext, type SecureContextOptions, TLSSocket } from "node:tls";
import { type Check, HEALTH_PATHS, healthReport } from "./health.ts";
import { describeError, type Logger } from "./logger.ts";

/** A caller's certificate. */
export interface Peer {
  /** Whether the handshake found it valid, for a client, under one of the port's CAs. */
  readonly verified: boolean;
  /** The caller's own comes first. */
  readonly chain: readonly X509Certificate[];
  readonly commonName: string;
  readonly organizations: readonly string[];
}

export interface AccessRequest {
  readonly path: string;
  readonly verb: string;
  /** By their names in lower case. */
  readonly headers: IncomingMessage["headersDistinct"];
  readonly peer: Peer | undefined;
}

/** A `reason` is shown to the caller. */
export type Verdict =
  | { readonly kind: "allowed" }
  | { readonly kind: "unauthenticated" }
  | { readonly kind: "forbidden" | "undecided"; readonly reason: string };

export interface PortTLS {
  readonly options: SecureContextOptions;
  /** For a caller who asks for a server by name. Undefined leaves it to `options`. */
  contextFor(name: string): SecureContext | undefined;
}

export interface Port {
  /** Holds from the next connection on. */
  readonly setTLS: (tls: PortTLS) => void;
  readonly close: () => Promise<void>;
}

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
  readonly tls?: PortTLS;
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

  const asked = { path: url.pathname, verb: request.method.toLowerCase(), headers: request.headersDistinct };
  const verdict: Verdict = guard ? await guard({ ...asked, peer: peerOf(request.socket) }) : { kind: "allowed" };
  switch (verdict.kind) {
    case "allowed":
      return { status: 200, body: await page.render(), headers: { "content-type": page.contentType } };
    case "unauthenticated":
      return {
        status: 401,
        body: "Kubernetes does not accept this token or certificate.\n",
        headers: { "www-authenticate": "Bearer" },
      };
    case "forbidden":
      return { status: 403, body: `${verdict.reason}.\n` };
    case "undecided":
      return { status: 503, body: `${verdict.reason}.\n` };
  }
}

function peerOf(socket: Socket): Peer | undefined {
  if (!(socket instanceof TLSSocket)) return undefined;
  const own = socket.getPeerCertificate(true);
  // A root is its own issuer.
  const links = new Set<DetailedPeerCertificate>();
  for (let link = own; link?.raw && !links.has(link); link = link.issuerCertificate) links.add(link);
  if (links.size === 0) return undefined;
  const values = (attribute: string | string[] | undefined): string[] => [attribute ?? []].flat();
  return {
    verified: socket.authorized,
    chain: Array.from(links, ({ raw }) => new X509Certificate(raw)),
    commonName: values(own.subject?.CN).at(-1) ?? "",
    organizations: values(own.subject?.O),
  };
}

/** Asks every caller for a certificate, and leaves it to the guard to judge one. */
function secureServer(first: PortTLS, listener: RequestListener) {
  let current = first;
  // A resumed session has lost the caller's chain, which the guard needs.
  const settings = ({ options }: PortTLS) => ({ ...options, secureOptions: constants.SSL_OP_NO_TICKET });
  const server = https.createServer(
    {
      ...settings(first),
      requestCert: true,
      rejectUnauthorized: false,
      SNICallback: (name, use) => use(null, current.contextFor(name)),
    },
    listener,
  );
  const setTLS = (tls: PortTLS): void => {
    server.setSecureContext(settings(tls));
    current = tls;
  };
  return { server, setTLS };
}

/** Resolves once it listens. Rejects with ListenError. */
export async function servePort(options: PortOptions, log: Logger): Promise<Port> {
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
  const { server, setTLS } = options.tls
    ? secureServer(options.tls, listener)
    : { server: http.createServer(listener), setTLS: () => {} };
  await once(server.listen(options.port, options.address), "listening").catch((error: NodeJS.ErrnoException) => {
    throw new ListenError(error);
  });
  server.on("error", (error) => log.warn("Cannot accept a connection", { error: describeError(error) }));
  const close = async (): Promise<void> => {
    server.close().closeAllConnections();
    await once(server, "close");
  };
  return { setTLS, close };
}
