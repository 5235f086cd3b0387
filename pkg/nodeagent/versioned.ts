import { z } from "zod";

/** The `version` field of a file that the agent keeps. */
export const versionField = (version: number) =>
  z.literal(version, `expected ${version}; a later berth-node may have written this file`);

/** The content of such a file. Throws an error that names its first mistake. */
export function parseFile<T>(schema: z.ZodType<T>, text: string): T {
  const parsed = schema.safeParse(JSON.parse(text.trim()));
  if (parsed.success) return parsed.data;
  const [first] = parsed.error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`);
  throw new Error(first);
}
