import { STATUS_CODES } from "node:http";
import { Refusal } from "../http.ts";

export const keystoneError = (code: number, message: string) =>
  new Refusal(code, { error: { code, title: STATUS_CODES[code], message } });

/** A wrong password, an expired token and a revoked one all read the same. */
export const unauthorized = () => keystoneError(401, "The request you have made requires authentication.");

export const forbidden = () => keystoneError(403, "You are not authorized to perform the requested action.");
