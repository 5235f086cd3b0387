import { Refusal } from "../http.ts";

const KINDS = { 400: "badRequest", 403: "forbidden", 404: "itemNotFound", 409: "conflictingRequest" };

export const novaError = (code: number, message: string) =>
  new Refusal(code, { [KINDS[code] ?? "computeFault"]: { code, message } });

export const invalidField = (field: string, value) =>
  novaError(400, `Invalid input for field/attribute ${field}. Value: ${JSON.stringify(value)}.`);
