import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { defer } from "./cleanup.ts";

/** A TCP relay in front of a local HTTPS server, which fails in the ways that a load balancer does. */
export async function startRelay(target: string) {
  const pairs = new Set<readonly [Socket, Socket]>();
  let open = true;
  let connections = 0;
  const server = createServer((near) => {
    if (!open) return void near.destroy();
    connections++;
    const far = connect(Number(new URL(target).port), "127.0.0.1");
    const pair = [near, far] as const;
    pairs.add(pair);
    near.pipe(far).pipe(near);
    for (const socket of pair) socket.on("error", () => {}).on("close", () => end(pair));
  });
  function end(pair: readonly Socket[]) {
    for (const socket of pair) socket.destroy();
  }
  function cut() {
    open = false;
    for (const pair of pairs) end(pair);
    pairs.clear();
  }
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => {
    cut();
    server.close();
  });
  return {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    connections: () => connections,
    /** Ends every connection, and refuses new ones until `mend`. */
    cut,
    mend: () => void (open = true),
    /** The present connections stay open and carry requests, but no answers. New ones work. */
    silence() {
      for (const [near, far] of pairs) far.unpipe(near);
    },
    /** The present watches hear no more. Any other connection gives itself away by a further request, and works. */
    stallWatches() {
      for (const [near, far] of pairs) {
        far.unpipe(near);
        near.once("data", () => far.pipe(near));
      }
    },
  };
}
