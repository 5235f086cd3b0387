export type ServiceName = "keystone" | "nova" | "neutron" | "octavia" | "barbican";

/** The service, or something in front of it, answered with anything but success. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly service: ServiceName;
  readonly status: number;
  /** Neutron's `type`, Nova's key or a name from faults.ts, such as `OverQuota`. A proxy's answer has none. */
  readonly kind: string | undefined;
  readonly retryAfterMs: number | undefined;

  constructor(
    message: string,
    facts: Pick<ApiError, "service" | "status"> & Partial<Pick<ApiError, "kind" | "retryAfterMs">>,
  ) {
    super(message);
    this.service = facts.service;
    this.status = facts.status;
    this.kind = facts.kind;
    this.retryAfterMs = facts.retryAfterMs;
  }
}

/** No whole answer came. Unless the failure is `unsent`, the request may have been carried out. */
export class UnreachableError extends Error {
  override readonly name = "UnreachableError";
  readonly service: ServiceName;
  readonly failure: "unsent" | "interrupted" | "timeout";
  /** The service's certificate was not accepted, and the message says what to set. */
  readonly untrusted: boolean;

  constructor(
    message: string,
    facts: Pick<UnreachableError, "service" | "failure"> & Partial<Pick<UnreachableError, "untrusted">>,
  ) {
    super(message);
    this.service = facts.service;
    this.failure = facts.failure;
    this.untrusted = facts.untrusted ?? false;
  }
}

/** The service keeps failing, or asked for a pause, so the request was held back. */
export class CircuitOpenError extends Error {
  override readonly name = "CircuitOpenError";
  readonly service: ServiceName;
  readonly retryAfterMs: number;

  constructor(service: ServiceName, retryAfterMs: number, options?: ErrorOptions) {
    super(`calls to ${service} are paused`, options);
    this.service = service;
    this.retryAfterMs = retryAfterMs;
  }
}

/** An answer came that cannot be used. The request may have been carried out. */
export class BadReplyError extends Error {
  override readonly name = "BadReplyError";
}

/** The request was not sent, because OpenStack would take it to mean something else. */
export class UnsafeRequestError extends Error {
  override readonly name = "UnsafeRequestError";
}

/** Whether the service itself said that the resource does not exist: a proxy or a wrong path gives 404 too. */
export function isNotFound(error: unknown, kind: string): boolean {
  return error instanceof ApiError && error.status === 404 && error.kind === kind;
}
