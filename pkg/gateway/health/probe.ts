import { connect } from "node:net";
import type { Clock } from "../../runtime/clock.ts";

export interface Question {
  readonly address: string;
  readonly port: number;
  /** Asks for `/healthz` instead of only connecting. */
  readonly http: boolean;
}

/** `refused`: the host answered, but said no. `unasked`: this host could not ask, which says nothing of the other. */
export type Reply = "accepted" | "refused" | "silent" | "unasked";

export type Probe = (question: Question) => Promise<Reply>;

const REFUSALS = new Set(["ECONNREFUSED", "ECONNRESET", "EPIPE"]);
const OWN_FAULTS = new Set(["EMFILE", "ENFILE", "ENOBUFS", "ENOMEM", "EADDRNOTAVAIL", "EAGAIN"]);
const STATUS_LENGTH = "HTTP/1.1 200".length;

/** Only the status line is wanted, a thousand times a second, so this does without an HTTP client. Never rejects. */
export function prober(clock: Clock, timeoutMs: number): Probe {
  return ({ address, port, http }) =>
    new Promise((resolve) => {
      const socket = connect({ host: address, port });
      const cancel = clock.after(timeoutMs, () => finish("silent"));
      function finish(reply: Reply): void {
        cancel();
        // A reset leaves no TIME_WAIT here, and frees the conntrack entry in 10 s instead of 120.
        if (socket.readyState === "open") socket.resetAndDestroy();
        else socket.destroy();
        resolve(reply);
      }
      socket.on("error", ({ code = "" }: NodeJS.ErrnoException) => {
        if (OWN_FAULTS.has(code)) finish("unasked");
        else finish(REFUSALS.has(code) ? "refused" : "silent");
      });
      if (!http) {
        socket.on("connect", () => finish("accepted"));
        return;
      }
      let head = "";
      socket.on("data", (chunk) => {
        head += chunk.toString("latin1", 0, STATUS_LENGTH);
        if (head.length >= STATUS_LENGTH) finish(/^HTTP\/1\.[01] 2\d\d/.test(head) ? "accepted" : "refused");
      });
      socket.on("end", () => finish("refused"));
      const host = address.includes(":") ? `[${address}]` : address;
      socket.write(`GET /healthz HTTP/1.1\r\nHost: ${host}:${port}\r\nConnection: close\r\n\r\n`);
    });
}
