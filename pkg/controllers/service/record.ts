import { z } from "zod";
import type { Service } from "../../kube/objects.ts";
import { readStored } from "../../runtime/stored.ts";

/** Set by berth, before it creates anything. */
export const SERVED_BY = "berth-ccm.dev/served-by";

const recordSchema = z.object({
  v: z.literal(1),
  backend: z.string(),
  cluster: z.string(),
  /** During a move, the back end that has yet to let go. */
  from: z.string().optional(),
});

export type ServedBy = Readonly<z.infer<typeof recordSchema>>;

export const servedBy = (backend: string, cluster: string, from?: string): string =>
  JSON.stringify({ v: 1, backend, cluster, from } satisfies ServedBy);

export const isRecorded = (service: Service): boolean => service.metadata.annotations?.[SERVED_BY] !== undefined;

/** Undefined if there is none, or it is unreadable. */
export const recordOf = (service: Service): ServedBy | undefined =>
  readStored(recordSchema, service.metadata.annotations?.[SERVED_BY]);
