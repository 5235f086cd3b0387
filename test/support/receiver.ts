import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import { createServer as createSecureServer } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { type CloudEvent, HTTP } from "cloudevents";
import { Webhook } from "standardwebhooks";
import { defer } from "./cleanup.ts";
import { tempFile } from "./process.ts";

/** A body that is no string is sent as JSON. A function writes the answer itself. */
export type Answer =
  | { readonly status?: number; readonly headers?: Record<string, string>; readonly body?: unknown }
  | "hang"
  | ((response: ServerResponse) => void);

/** In every receiver's URL, and so a word that no log may hold. */
export const URL_TOKEN = "t0ken-in-the-url";

export const newSecret = () => `whsec_${randomBytes(32).toString("base64")}`;

export type Receiver = Awaited<ReturnType<typeof startReceiver>>;

/** A webhook endpoint on loopback that checks each request with the `standardwebhooks` and `cloudevents` packages. */
export async function startReceiver({ tls }: { tls?: { cert: string; key: string } } = {}) {
  const server = tls ? createSecureServer(tls) : createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const secret = newSecret();
  const receiver = {
    url: `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}/${URL_TOKEN}?key=${URL_TOKEN}`,
    secret,
    secretFile: tempFile("secret", `${secret}\n`),
    /** Every valid request, however it was answered. */
    attempts: [] as { event; headers: IncomingHttpHeaders; at: number }[],
    /** The events that were answered with 2xx. */
    events: [] as ReturnType<typeof JSON.parse>[],
    /** Why requests were answered with 401. */
    invalid: [] as string[],
    /** Assign to it to change the answer. */
    answer: (_event): Answer | Promise<Answer> => ({ status: 204 }),
    stop: defer(() => server.close().closeAllConnections()),
  };

  async function receive(headers: IncomingHttpHeaders, body: string, response: ServerResponse) {
    const event = new Webhook(receiver.secret).verify(body, headers as Record<string, string>);
    const parsed = HTTP.toEvent({ headers, body }) as CloudEvent;
    parsed.validate();
    if (parsed.id !== headers["webhook-id"]) throw new Error("webhook-id is not the event's id");
    receiver.attempts.push({ event, headers, at: performance.now() });
    const answer = await receiver.answer(event);
    if (answer === "hang") return;
    if (typeof answer === "function") return answer(response);
    const { status = 200, body: content = "" } = answer;
    if (status < 300) receiver.events.push(event);
    response.writeHead(status, answer.headers).end(typeof content === "string" ? content : JSON.stringify(content));
  }

  server.on("request", (request, response) => {
    text(request)
      .then((body) => receive(request.headers, body, response))
      .catch((error) => {
        receiver.invalid.push(String(error));
        response.writeHead(401).end();
      });
  });
  return receiver;
}
