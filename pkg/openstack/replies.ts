import type { z } from "zod";
import { retryAfter } from "../runtime/retry-after.ts";
import { ApiError, BadReplyError, type ServiceName } from "./errors.ts";
import { faultIn } from "./faults.ts";
import { describeRequest, type HttpRequest, type Reply } from "./http.ts";

const MAX_MESSAGE_LENGTH = 500;

/** The error for an unsuccessful reply. Only a service's own message is quoted, and without the secrets. */
export function refusal(
  service: ServiceName,
  request: HttpRequest & { readonly secrets: readonly string[] },
  { status, headers, body }: Reply,
  now: number,
): ApiError {
  const { kind, message = "" } = faultIn(service, status, body) ?? {};
  const said = request.secrets
    .filter((secret) => secret !== "")
    .flatMap((secret) => [JSON.stringify(secret).slice(1, -1), secret])
    .reduce((text, secret) => text.replaceAll(secret, "***"), message)
    .replace(/\s+/g, " ")
    .slice(0, MAX_MESSAGE_LENGTH);
  const summary = `${service} answered ${describeRequest(request)} with ${status}`;
  return new ApiError([summary, kind, said].filter(Boolean).join(": "), {
    service,
    status,
    kind,
    retryAfterMs: retryAfter(headers["retry-after"], Date.parse(headers.date ?? "") || now),
  });
}

/** Names the first field that is wrong, and never a value. */
export function parseReply<T>(schema: z.ZodType<T>, body: unknown, what: string): T {
  const result = schema.safeParse(body);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const problem = body === undefined ? "it is not JSON" : `${issue?.path.join(".")}: ${issue?.message}`;
  throw new BadReplyError(`cannot use ${what}: ${problem}`);
}
