import { z } from "zod";

/** The settings for reaching the API server are missing or unusable. The message names the fix and holds no secret. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";
}

/** No answer came. The cause says why. */
export class NoAnswerError extends Error {
  override readonly name = "NoAnswerError";

  constructor(server: URL, cause: unknown) {
    super(`cannot reach the Kubernetes API at ${server.origin}`, { cause });
  }
}

const statusSchema = z.object({
  kind: z.literal("Status"),
  code: z.number().optional(),
  reason: z.string().optional(),
  message: z.string().optional(),
  details: z.object({ name: z.string().optional() }).optional(),
});

/** A refusal from the API server, or from something in front of it. */
export class KubeError extends Error {
  override readonly name = "KubeError";
  readonly status: number;
  /** Such as `NotFound` or `Conflict`. Absent when the answer was no `Status`, and so perhaps not Kubernetes' own. */
  readonly reason: string | undefined;
  /** The object that the refusal is about, if it is about one. */
  readonly objectName: string | undefined;

  constructor(request: string, httpStatus: number, body: unknown) {
    const { code = httpStatus, reason, message, details } = statusSchema.safeParse(body).data ?? {};
    super(`Kubernetes answered ${code} to ${request}${message === undefined ? "" : `: ${message}`}`);
    this.status = code;
    this.reason = reason;
    this.objectName = details?.name;
  }
}

/** A path that the API server does not serve is `NotFound` too, but that answer names no object. */
export const isNotFound = (error: unknown): boolean =>
  error instanceof KubeError && error.reason === "NotFound" && error.objectName !== undefined;

/** For a list, which names no object: the API server does not serve the kind. */
export const isUnserved = (error: unknown): boolean => error instanceof KubeError && error.status === 404;

/** The object changed, or was created, since it was read. */
export const isConflict = (error: unknown): boolean => error instanceof KubeError && error.status === 409;

/** The role does not allow the request, or an admission policy does not. */
export const isForbidden = (error: unknown): boolean => error instanceof KubeError && error.status === 403;
