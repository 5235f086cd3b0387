import { createHash } from "node:crypto";
import type { JWTPayload } from "jose";
import { SignJWT } from "jose/jwt/sign";
import { z } from "zod";
import { describeIssues, generationSchema, Refusal } from "./messages.ts";
import { signedClaims } from "./signed.ts";

/** Keeps a token of another protocol that shares the key from passing as one of this, and the other way round. */
const TYPES = { table: "berth-v1+jwt", read: "berth-read-v1+jwt" };
const ALGORITHM = "HS256";

type Keys = readonly Uint8Array[];

const claimsSchema = generationSchema.extend({
  /** The ID of the cluster whose table this is. */
  cluster: z.string().min(1).max(253),
  /** The gateway process that the request is for. No other, and no later one, takes it. */
  instance: z.string(),
  /** Of the body, which travels beside the token so that a forgery is refused unread. */
  digest: z.string(),
  /** Seconds since the epoch. */
  exp: z.number(),
});
export type Claims = Readonly<z.infer<typeof claimsSchema>>;

export const digestOf = (body: Uint8Array): string => createHash("sha256").update(body).digest("base64url");

const readClaimsSchema = claimsSchema.pick({ exp: true });

/** Signs with the first key. */
function sign(typ: string, claims: JWTPayload, [key]: Keys): Promise<string> {
  if (key === undefined) throw new Error("there is no key to sign with");
  return new SignJWT(claims).setProtectedHeader({ alg: ALGORITHM, typ }).sign(key);
}

export const signToken = (claims: Claims, keys: Keys): Promise<string> => sign(TYPES.table, claims, keys);

export const signReadToken = (expiresAtMs: number, keys: Keys): Promise<string> =>
  sign(TYPES.read, { exp: Math.ceil(expiresAtMs / 1000) }, keys);

export const verifyToken = (token: string, keys: Keys, nowMs: number): Promise<Claims> =>
  verify(TYPES.table, claimsSchema, token, keys, nowMs);

export const verifyReadToken = (token: string, keys: Keys, nowMs: number): Promise<unknown> =>
  verify(TYPES.read, readClaimsSchema, token, keys, nowMs);

/** The claims of an unexpired token that one of the keys has signed. Throws Refusal. */
async function verify<T>(typ: string, schema: z.ZodType<T>, token: string, keys: Keys, nowMs: number): Promise<T> {
  const options = { algorithms: [ALGORITHM], typ, currentDate: new Date(nowMs) };
  const time = options.currentDate.toISOString();
  const payload = await signedClaims(token, keys, options, {
    expired: `the token has expired by the gateway's clock (${time}); check both hosts' time`,
    forged: "the request is not signed with a key of the gateway's; give both sides the same secret",
  });
  const claims = schema.safeParse(payload);
  if (claims.success) return claims.data;
  throw new Refusal("malformed", `in the token, ${describeIssues(claims.error)}`);
}
