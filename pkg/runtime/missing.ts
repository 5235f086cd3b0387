import { LIMITS, readFileWithin } from "../bounded/read.ts";

/** Whether the system said that there is no such file or program. */
export const isMissing = (error: unknown): boolean =>
  error instanceof Error && "code" in error && error.code === "ENOENT";

/** Undefined if the path does not exist. Any other failure is thrown. */
export async function ifPresent<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

/** Undefined when there is no file. Throws when there is one that cannot be read. */
export async function readIfPresent(path: string): Promise<string | undefined> {
  return (await ifPresent(readFileWithin(path, LIMITS.stateFile)))?.toString();
}
