import type { z } from "zod";

/** What berth stored as JSON where others can edit it, such as an annotation. Undefined if absent or unreadable. */
export function readStored<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  try {
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
