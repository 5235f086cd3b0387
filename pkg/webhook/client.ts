import http from "node:http";
import https from "node:https";
import got, { type PlainResponse, RequestError } from "got";
import { readSigningKeys, type WebhookEndpoint } from "../config/berth/webhook.ts";
import { ConfigError } from "../config/error.ts";
import { readText } from "../config/text.ts";
import type { Clock } from "../runtime/clock.ts";
import { retryAfter } from "../runtime/retry-after.ts";
import { DeadlineError, withDeadline } from "../runtime/signals.ts";
import type { CloudEvent } from "./event.ts";
import { signedHeaders } from "./signature.ts";

export type Delivery =
  /** A 2xx answer, read to its end. */
  | { readonly kind: "accepted"; readonly body: string }
  /** A 410: the endpoint wants no more. */
  | { readonly kind: "gone" }
  /** `reason` holds nothing of the URL, the secret or the answer's text. `status` is absent if no answer began. */
  | {
      readonly kind: "failed";
      readonly reason: string;
      readonly status?: number | undefined;
      readonly retryAfterMs?: number | undefined;
    };

const LARGEST_ANSWER_KIB = 64;
/** Idle connections close before the 5 s after which common servers close them. */
const AGENT = { keepAlive: true, timeout: 4000 };

/** Posts signed events to one endpoint. The secret and the CA are read for each, so both can rotate. */
export class WebhookClient {
  readonly #endpoint: WebhookEndpoint;
  readonly #clock: Clock;
  readonly #agent = { http: new http.Agent(AGENT), https: new https.Agent(AGENT) };

  constructor(endpoint: WebhookEndpoint, { clock }: { readonly clock: Clock }) {
    this.#endpoint = endpoint;
    this.#clock = clock;
  }

  /** Makes one attempt. Rejects only when the signal aborts. */
  async send(event: CloudEvent, signal: AbortSignal): Promise<Delivery> {
    const deadline = { clock: this.#clock, ms: this.#endpoint.timeoutMs, what: "the request" };
    try {
      return await withDeadline(deadline, signal, (bounded) => this.#post(event, bounded));
    } catch (error) {
      signal.throwIfAborted();
      return { kind: "failed", reason: safeReason(error) };
    }
  }

  close(): void {
    this.#agent.http.destroy();
    this.#agent.https.destroy();
  }

  async #post(event: CloudEvent, signal: AbortSignal): Promise<Delivery> {
    const { url, secretFile, caFile } = this.#endpoint;
    const certificateAuthority = caFile === undefined ? undefined : await readText(caFile);
    const body = JSON.stringify(event);
    const signed = signedHeaders({ id: event.id, body }, await readSigningKeys(secretFile), this.#clock.now());
    const stream = got.stream.post(url, {
      body,
      headers: { ...signed, "content-type": "application/cloudevents+json", "user-agent": "berth-ccm" },
      https: { certificateAuthority },
      agent: this.#agent,
      signal,
      decompress: false,
      followRedirect: false,
      throwHttpErrors: false,
    });
    try {
      const response = await new Promise<PlainResponse>((resolve, reject) => {
        stream.once("response", resolve).on("error", reject);
      });
      const status = response.statusCode;
      if (status < 200 || status > 299) return this.#refusal(response);
      const text = await readAnswer(stream);
      if (text !== undefined) return { kind: "accepted", body: text };
      return { kind: "failed", status, reason: `the answer is larger than ${LARGEST_ANSWER_KIB} KiB` };
    } finally {
      stream.destroy();
    }
  }

  #refusal({ statusCode: status, headers }: PlainResponse): Delivery {
    if (status === 410) return { kind: "gone" };
    const retryAfterMs = retryAfter(headers["retry-after"], Date.parse(headers.date ?? "") || this.#clock.now());
    const hint = status >= 300 && status < 400 ? "; redirects are not followed, so configure the final URL" : "";
    return { kind: "failed", status, reason: `the answer was HTTP ${status}${hint}`, retryAfterMs };
  }
}

/** Undefined as soon as it is too large. */
async function readAnswer(stream: AsyncIterable<Uint8Array>): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > LARGEST_ANSWER_KIB * 1024) return undefined;
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** The messages of an HTTP library may quote the URL, so only their codes are passed on. */
function safeReason(error: unknown): string {
  if (error instanceof DeadlineError || error instanceof ConfigError) return error.message;
  if (!(error instanceof RequestError)) return "the request failed";
  if (error.code.startsWith("HPE_")) return `the answer is not valid HTTP (${error.code})`;
  const hint = /CERT|SIGNATURE/.test(error.code) ? "; check the endpoint's certificate and caFile" : "";
  return `the request failed (${error.code})${hint}`;
}
