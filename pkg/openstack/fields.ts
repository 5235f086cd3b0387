import { z } from "zod";

/** Text that OpenStack gives as empty, as null or, without the extension that adds it, not at all. */
export const text = z
  .string()
  .nullish()
  .transform((value) => value ?? "");

/** A list that may be missing in the same ways. */
export const listOf = <T>(item: z.ZodType<T>) =>
  z
    .array(item)
    .nullish()
    .transform((value): readonly T[] => value ?? []);
