import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type ClientHttp2Session, connect, type SecureClientSessionOptions } from "node:http2";
import { join } from "node:path";
import { defer, startLasting } from "../support/cleanup.ts";
import { ApiFailure, type Cluster, startCluster } from "../support/cluster.ts";
import { installInterfaceAPI } from "../support/interface-api.ts";
import { type Answer, endToEnd, type Request } from "./calls.ts";

/** The start of a path, up to its collection: the group and version, the namespace and the plural. */
const PARTS = /^(\/(?:api|apis\/[^/]+)\/[^/]+)(\/namespaces\/[^/]+(?=\/))?\/([^/?]+)/;

const pluralOf = (target: string) => PARTS.exec(target)?.[3];

type Session = () => ClientHttp2Session;

/** The API server closes a connection that is idle, as a second cluster's is while other scenarios play. */
function lastingSession(url: string, options: SecureClientSessionOptions): Session {
  // A session that fails does so through its streams as well.
  const dial = () => connect(url, options).on("error", () => {});
  let session = dial();
  defer(() => session.destroy());
  return () => (session.closed || session.destroyed ? (session = dial()) : session);
}

function open(session: Session, { method, target, headers, body }: Request) {
  const stream = session().request({ ...endToEnd(headers), ":method": method, ":path": target }, { endStream: !body });
  if (body) stream.end(body);
  return stream.setEncoding("utf8");
}

/** A real API server that serves one replay after another. Every write goes through here, so it knows what changed. */
export class ApiServer {
  readonly cluster: Cluster;
  readonly #asBerth: Session;
  readonly #asAdmin: Session;
  /** The paths of the objects that this replay has made. */
  readonly #made = new Set<string>();
  readonly #lists = new Map<string, Promise<object[]>>();
  #crds: Promise<void> | undefined;

  static async start() {
    // With two callers, the fairness queues only cost time.
    return new ApiServer(await startCluster({ apiServerFlags: ["--enable-priority-and-fairness=false"] }));
  }

  constructor(cluster: Cluster) {
    const { url, ca, dir } = cluster;
    const [cert, key] = ["admin.crt", "admin.key"].map((name) => readFileSync(join(dir, "pki", name)));
    this.cluster = cluster;
    this.#asBerth = lastingSession(url, { ca });
    this.#asAdmin = lastingSession(url, { ca, cert, key });
  }

  installCRDs = () => (this.#crds ??= installInterfaceAPI(this.cluster));

  /** A request of berth's, with the token that it carries. */
  forward = (request: Request) => this.#exchange(this.#asBerth, request);

  watch = (request: Request) => open(this.#asBerth, request);

  /** As `Cluster.api`. Nothing here finalizes a namespace, so one stays for later replays, which may create it again. */
  api: Cluster["api"] = async (method, target, content, contentType) => {
    const type = contentType ?? (method === "PATCH" ? "application/merge-patch+json" : "application/json");
    const request = { method, target, headers: { "content-type": type }, body: JSON.stringify(content) ?? "" };
    const { status, headers, text } = await this.#exchange(this.#asAdmin, request);
    if (status === 409 && method === "POST" && pluralOf(target) === "namespaces") return content;
    if (status >= 300) throw new ApiFailure(`${method} ${target}`, status, text);
    return headers["content-type"]?.includes("json") ? JSON.parse(text) : text;
  };

  /** What a collection holds now. It is the same array until something of that kind is written. */
  async list(target: string) {
    const read = async () => {
      const { kind, items } = await this.api("GET", target);
      return items.map((item) => ({ ...item, kind: kind.replace(/List$/, "") }));
    };
    if (!this.#lists.has(target)) this.#lists.set(target, read());
    return this.#lists.get(target);
  }

  async remove(path: string) {
    const ignoreNotFound = (error: unknown) => {
      if (!(error instanceof ApiFailure && error.status === 404)) throw error;
    };
    const left = await this.api("DELETE", path, { gracePeriodSeconds: 0 }).catch(ignoreNotFound);
    if (left?.metadata.finalizers) await this.api("PATCH", path, { metadata: { finalizers: null } });
    this.#made.delete(path);
  }

  async empty() {
    await Promise.all([...this.#made].map((path) => this.remove(path)));
  }

  async #exchange(session: Session, request: Request): Promise<Answer> {
    const stream = open(session, request);
    let text = "";
    stream.on("data", (chunk) => (text += chunk));
    const [[headers]] = await Promise.all([once(stream, "response"), once(stream, "end")]);
    const answer = { status: headers[":status"], headers, text };
    if (request.method !== "GET") this.#noteWrite(request, answer);
    return answer;
  }

  #noteWrite({ target }: Request, { status, text }: Answer) {
    const [collection, , , plural] = PARTS.exec(target) ?? [];
    for (const listed of this.#lists.keys()) if (pluralOf(listed) === plural) this.#lists.delete(listed);
    if (status !== 201 || plural === "namespaces") return;
    const { name, uid } = JSON.parse(text).metadata;
    if (uid) this.#made.add(`${collection}/${name}`);
  }
}

/** The API servers of one process, each started when a scenario first needs it. */
export class ApiServers {
  readonly #started: Promise<ApiServer>[] = [];

  get = (index: number) => (this.#started[index] ??= startLasting(() => ApiServer.start()));

  async empty() {
    for (const server of await Promise.all(this.#started)) await server.empty();
  }
}
