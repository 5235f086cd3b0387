import { z } from "zod";
import { canonicalAddress, canonicalCIDR, familyOf } from "../net/address.ts";
import { type Frontend, frontendName } from "./table.ts";

export const TABLE_PATH = "/berth/v1/table";
export const MAX_BODY_BYTES = 32 * 2 ** 20;
/** A gateway numbers a frontend's backends in 16 bits of the connection mark. */
const MAX_BACKENDS = 65_535;
const MAX_PROBLEMS_SHOWN = 5;

/** Each reason for refusing a request, with its HTTP status. */
export const REFUSALS = {
  malformed: 400,
  forged: 401,
  expired: 401,
  foreign: 403,
  resync: 409,
  superseded: 409,
  replayed: 409,
  oversized: 413,
  failed: 500,
} as const;

export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly reason: keyof typeof REFUSALS;

  constructor(reason: keyof typeof REFUSALS, message: string) {
    super(message);
    this.reason = reason;
  }
}

export const canonical = (spell: (text: string) => string | undefined, expected: string) =>
  z.string().transform((text, context) => {
    const spelt = spell(text);
    if (spelt === undefined) context.addIssue(`expected ${expected}, not ${JSON.stringify(text.slice(0, 64))}`);
    return spelt ?? z.NEVER;
  });

const address = canonical(canonicalAddress, "an IP address");
const port = z.int().min(1).max(65_535);
const ranges = z.array(canonical(canonicalCIDR, "a CIDR")).optional();

// Strict throughout: a gateway that skipped a field it does not know could leave open what was meant to be closed.
const frontend = z
  .strictObject({
    address,
    protocol: z.enum(["TCP", "UDP", "SCTP"]),
    port,
    backends: z.discriminatedUnion("kind", [
      z.strictObject({ kind: z.literal("nodes"), port }),
      z.strictObject({
        kind: z.literal("endpoints"),
        endpoints: z.array(z.strictObject({ address, port, allowed: ranges })).max(MAX_BACKENDS),
      }),
    ]),
    sourceRanges: ranges,
    sticky: z.boolean().optional(),
    healthPort: port.optional(),
  })
  .refine(
    ({ address, backends }) =>
      backends.kind === "nodes" || backends.endpoints.every((one) => familyOf(one.address) === familyOf(address)),
    { error: "an endpoint is not of the frontend's address family", when: ({ issues }) => issues.length === 0 },
  )
  .refine(({ backends, healthPort }) => healthPort === undefined || backends.kind === "endpoints", {
    error: "healthPort needs backends of kind endpoints",
    when: ({ issues }) => issues.length === 0,
  });

const distinct = (names: readonly string[]): boolean => new Set(names).size === names.length;

export const serviceSchema = z.strictObject({
  key: z.string().regex(/^[!-~]{1,512}$/, "expected namespace/name"),
  frontends: z.array(frontend).refine((all) => distinct(all.map(frontendName)), "a port is listed twice"),
});
const services = z.array(serviceSchema).refine((all) => distinct(all.map(({ key }) => key)), "a key is listed twice");
const nodes = z.array(address).max(MAX_BACKENDS).refine(distinct, "a node is listed twice");

export const fullSchema = z.strictObject({ kind: z.literal("full"), nodes, services });
export const updateSchema: z.ZodType<Update> = z.discriminatedUnion("kind", [
  fullSchema,
  z.strictObject({ kind: z.literal("delta"), base: z.int().min(0), nodes: nodes.optional(), services }),
]);

/** A Service with no frontends is not in the table. */
export interface ServiceEntry {
  readonly key: string;
  readonly frontends: readonly Frontend[];
}

export type Update =
  | { readonly kind: "full"; readonly nodes: readonly string[]; readonly services: readonly ServiceEntry[] }
  /** The present value of all that has changed since the request whose sequence is `base`. Empty, it is a heartbeat. */
  | {
      readonly kind: "delta";
      readonly base: number;
      readonly nodes?: readonly string[] | undefined;
      readonly services: readonly ServiceEntry[];
    };

/** Orders requests: `term` rises with each leader, and `sequence` with each of its requests. */
export const generationSchema = z.object({ term: z.int().min(0), sequence: z.int().min(0) });
export type Generation = Readonly<z.infer<typeof generationSchema>>;

/** A generation at one gateway process. */
export interface Position extends Generation {
  readonly instance: string;
}

export const answerSchema = z.object({
  /** `accepted`, or a refusal's reason. Any text is read, so that a later gateway can add reasons. */
  result: z.string(),
  message: z.string().optional(),
  /** The gateway's process and the newest generation that it has seen, told only to the holder of a key. */
  gateway: generationSchema.extend({ instance: z.string().max(64) }).optional(),
});
export type Answer = Readonly<z.infer<typeof answerSchema>>;

/** The first few mistakes, each with its field, on one line. */
export function describeIssues({ issues }: z.ZodError): string {
  const shown = issues
    .slice(0, MAX_PROBLEMS_SHOWN)
    .map(({ path, message }) => `${z.core.toDotPath(path) || "the whole"}: ${message.slice(0, 200)}`);
  const more = issues.length - shown.length;
  return [...shown, ...(more > 0 ? [`and ${more} more`] : [])].join("; ");
}

/** Throws a `malformed` Refusal for what is not JSON of this schema. */
export function readJSON<T>(schema: z.ZodType<T>, text: string): T {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new Refusal("malformed", "the content is not JSON");
  }
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new Refusal("malformed", describeIssues(parsed.error));
  return parsed.data;
}
