/** Codes below 100 are the CNI specification's. */
export const CODES = {
  incompatibleVersion: 1,
  unsupportedField: 2,
  invalidVariable: 4,
  ioFailure: 5,
  undecodable: 6,
  invalidConfiguration: 7,
  tryAgainLater: 11,
  notAvailable: 50,
  // Not the specification's 3, which would tell the runtime that it may skip DEL.
  leaseLost: 100,
  addressDiffers: 101,
  internal: 999,
} as const;

/** A failure as the runtime gets it. The message names the cause and the fix, since some runtimes show nothing else. */
export class CniError extends Error {
  override readonly name = "CniError";
  readonly code: number;

  constructor(kind: keyof typeof CODES, message: string) {
    super(message);
    this.code = CODES[kind];
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
