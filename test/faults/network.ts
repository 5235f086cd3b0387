import { AsyncLocalStorage } from "node:async_hooks";
import http, { type RequestListener } from "node:http";
import https from "node:https";
import { Duplex } from "node:stream";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";

/** One end of a connection in memory, with as much of a socket's surface as Node's HTTP needs. */
class End extends Duplex {
  peer: End;

  override _read() {}

  override _write(chunk: Buffer, _encoding: string, done: () => void) {
    process.nextTick(() => this.peer.destroyed || this.peer.push(chunk));
    done();
  }

  override _final(done: () => void) {
    process.nextTick(() => this.peer.push(null));
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void) {
    process.nextTick(() => this.peer.destroy());
    done(error);
  }

  setTimeout = () => this;
  setKeepAlive = () => this;
  setNoDelay = () => this;
  ref = () => this;
  unref = () => this;
}

const enclosure = new AsyncLocalStorage<http.Server>();
let signing = 0;

/** From here on, connections that are opened within an enclosure stay in memory. All others are as they were. */
function divert() {
  for (const { prototype } of [http.Agent, https.Agent]) {
    const connect = Reflect.get(prototype, "createConnection");
    prototype.createConnection = function (...options) {
      const server = enclosure.getStore();
      if (!server) return Reflect.apply(connect, this, options);
      const [near, far] = [new End(), new End()];
      [near.peer, far.peer] = [far, near];
      enclosure.exit(() => server.emit("connection", far));
      return near;
    };
  }
  // Node lists no work of WebCrypto's among its active resources.
  const sign = crypto.subtle.sign.bind(crypto.subtle);
  crypto.subtle.sign = (...request) => {
    signing++;
    return sign(...request).finally(() => signing--);
  };
}
divert();

/** Gives a function that runs code so that its every HTTP request, whatever the address, goes to `listener` alone. */
export function enclose(listener: RequestListener) {
  const server = http.createServer({ keepAliveTimeout: 0, requestTimeout: 0, maxHeaderSize: 65_536 }, listener);
  return <T>(work: () => T): T => enclosure.run(server, work);
}

/** Runs the stage's own work outside every enclosure. */
export const outside = <T>(work: () => T): T => enclosure.exit(work);

const isWork = (resource: string) =>
  resource === "Immediate" || resource === "CloseReq" || resource.startsWith("FSReq");

/** Resolves once enclosed code can do no more until it gets an answer or its clock moves. */
export async function quiet() {
  for (let turns = 0; ; turns++) {
    await nextTurn();
    if (signing === 0 && !process.getActiveResourcesInfo().some(isWork)) return;
    if (turns > 200) await sleep(1);
  }
}
