import type { JWTPayload, JWTVerifyOptions } from "jose";
import { JOSEError, JWTExpired } from "jose/errors";
import { jwtVerify } from "jose/jwt/verify";
import { Refusal } from "./messages.ts";

/** The unchecked claims of an unexpired token that one of the keys has signed. Throws Refusal, in the words given. */
export async function signedClaims(
  token: string,
  keys: readonly Uint8Array[],
  options: JWTVerifyOptions,
  words: Readonly<Record<"expired" | "forged", string>>,
): Promise<JWTPayload> {
  for (const key of keys) {
    try {
      return (await jwtVerify(token, key, options)).payload;
    } catch (error) {
      if (error instanceof JWTExpired) throw new Refusal("expired", words.expired);
      if (!(error instanceof JOSEError)) throw error;
    }
  }
  throw new Refusal("forged", words.forged);
}
