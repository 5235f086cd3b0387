/** The cloud is busy or asked berth to slow down. The work is queued again and does not count as failed. */
export class RetryLaterError extends Error {
  override readonly name = "RetryLaterError";
  readonly afterMs: number;

  constructor(reason: string, afterMs: number, options?: ErrorOptions) {
    super(reason, options);
    this.afterMs = afterMs;
  }
}

/**
 * Only a person can put this right, so the message names the field, the value and the fix. It is shown as a Warning
 * on the object, under `reason`.
 */
export class RefusedError extends Error {
  override readonly name = "RefusedError";
  /** In UpperCamelCase, such as `QuotaExceeded`. */
  readonly reason: string;

  constructor(reason: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}
