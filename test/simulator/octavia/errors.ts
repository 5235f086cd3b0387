import { Refusal } from "../http.ts";

export const octaviaError = (status: number, faultstring: string) =>
  new Refusal(status, { faultcode: status < 500 ? "Client" : "Server", faultstring, debuginfo: null });

export const invalid = (detail: string) => octaviaError(400, `Validation failure: ${detail}`);

export const invalidOption = (value, option: string) =>
  octaviaError(400, `${value} is not a valid option for ${option}`);

export const forbidden = () => octaviaError(403, "Policy does not allow this request to be performed.");
