import { createHash } from "node:crypto";
import { JOSEError, JWTExpired } from "jose/errors";
import { SignJWT } from "jose/jwt/sign";
import { jwtVerify } from "jose/jwt/verify";
import { z } from "zod";
import { describeIssues, generationSchema, Refusal } from "./messages.ts";

/** Keeps a token of another protocol that shares the key from passing as one of this, and the other way round. */
const HEADER = { alg: "HS256", typ: "berth-v1+jwt" };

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

/** Signs with the first key. */
export function signToken(claims: Claims, [key]: readonly Uint8Array[]): Promise<string> {
  if (key === undefined) throw new Error("there is no key to sign with");
  return new SignJWT(claims).setProtectedHeader(HEADER).sign(key);
}

/** The claims of an unexpired token that one of the keys has signed. Throws Refusal. */
export async function verifyToken(token: string, keys: readonly Uint8Array[], nowMs: number): Promise<Claims> {
  const options = { algorithms: [HEADER.alg], typ: HEADER.typ, currentDate: new Date(nowMs) };
  for (const key of keys) {
    try {
      const claims = claimsSchema.safeParse((await jwtVerify(token, key, options)).payload);
      if (claims.success) return claims.data;
      throw new Refusal("malformed", `in the token, ${describeIssues(claims.error)}`);
    } catch (error) {
      if (error instanceof JWTExpired) {
        const time = options.currentDate.toISOString();
        throw new Refusal("expired", `the token has expired by the gateway's clock (${time}); check both hosts' time`);
      }
      if (!(error instanceof JOSEError)) throw error;
    }
  }
  throw new Refusal("forged", "the request is not signed with a key of the gateway's; give both sides the same secret");
}
