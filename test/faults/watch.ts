import { EventEmitter, once } from "node:events";
import type { ServerResponse } from "node:http";
import type { ApiServer } from "./api-server.ts";
import type { Request } from "./calls.ts";
import type { StageClock } from "./clock.ts";

/** The version of each object that berth has been told of, by UID. */
export type Known = Map<string, string>;

const BOOKMARK_MS = 20_000;
/** Real time. It only catches a hang. */
const LONGEST_LAG_MS = 60_000;
const EXPIRED = { kind: "Status", code: 410, reason: "Expired", message: "too old resource version" };

/** The list that has what a watch or a paged list covers. */
export function collectionOf(target: string) {
  const [path, query] = target.split("?");
  const selectors = [...new URLSearchParams(query)].filter(([key]) => key.endsWith("Selector"));
  return selectors.length > 0 ? `${path}?${new URLSearchParams(selectors)}` : path;
}

const versionOf = ({ target }: Request) => new URLSearchParams(target.split("?")[1]).get("resourceVersion");

export const knownFrom = (items): Known =>
  new Map(items.map(({ metadata }) => [metadata.uid, metadata.resourceVersion]));

/** One of berth's watches on the real API server. Its events wait here until the stage hands them over. */
export class Watch {
  readonly collection: string;
  readonly known: Known;
  readonly #server: ApiServer;
  readonly #response: ServerResponse;
  readonly #clock: StageClock;
  readonly #waiting = [];
  readonly #news = new EventEmitter();
  readonly #cancel: () => void;
  #version: string;
  #stalled = false;
  open = true;

  constructor(request: Request, response: ServerResponse, { server, clock, known }) {
    this.collection = collectionOf(request.target);
    this.#server = server;
    this.#response = response;
    this.#clock = clock;
    this.known = known;
    this.#version = versionOf(request);

    const stream = server.watch(request);
    let partial = "";
    stream.on("data", (chunk: string) => {
      const lines = (partial + chunk).split("\n");
      partial = lines.pop();
      // The server's bookmarks come by the real clock.
      this.#waiting.push(...lines.map((line) => JSON.parse(line)).filter(({ type }) => type !== "BOOKMARK"));
      this.#news.emit("news");
    });
    stream.on("error", () => {}).on("close", () => this.#end());
    this.#cancel = () => stream.close(8);
    response.on("close", () => this.close());
    response.writeHead(200, { "content-type": "application/json" }).flushHeaders();
    this.#bookmarkLater();
  }

  isResumedBy(request: Request) {
    return collectionOf(request.target) === this.collection && versionOf(request) === this.#version;
  }

  /** The next event, or undefined once berth knows all that the API server holds. */
  async peek() {
    while (this.open && !this.#stalled) {
      if (this.#waiting.length > 0) return this.#waiting[0];
      const actual = knownFrom(await this.#server.list(this.collection));
      const known = this.known;
      if (actual.size === known.size && [...actual].every(([uid, version]) => known.get(uid) === version)) break;
      if (this.#waiting.length > 0 || !this.open) continue;
      await once(this.#news, "news", { signal: AbortSignal.timeout(LONGEST_LAG_MS) }).catch((cause) => {
        throw new Error(`the watch of ${this.collection} does not catch up with the API server`, { cause });
      });
    }
    return undefined;
  }

  deliver() {
    const event = this.#waiting.shift();
    const { uid, resourceVersion } = event.object?.metadata ?? {};
    if (event.type === "DELETED") this.known.delete(uid);
    else if (uid) this.known.set(uid, resourceVersion);
    this.#version = resourceVersion ?? this.#version;
    this.#send(event);
  }

  /** Holds all events back, until the returned function is called. */
  stall() {
    this.#stalled = true;
    return () => void (this.#stalled = false);
  }

  /** Loses the waiting events, as when etcd has compacted them away. */
  expire() {
    this.#send({ type: "ERROR", object: EXPIRED });
    this.#end();
  }

  close() {
    this.open = false;
    this.#cancel();
    this.#news.emit("news");
  }

  #end() {
    if (this.open) this.#response.end();
    this.close();
  }

  #send(event: object) {
    this.#response.write(`${JSON.stringify(event)}\n`);
  }

  #bookmarkLater() {
    this.#clock.after(BOOKMARK_MS, () => {
      if (!this.open) return;
      this.#send({ type: "BOOKMARK", object: { metadata: { resourceVersion: this.#version } } });
      this.#bookmarkLater();
    });
  }
}
