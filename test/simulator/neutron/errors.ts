import { Refusal } from "../http.ts";

export const neutronError = (status: number, type: string, message: string) =>
  new Refusal(status, { NeutronError: { type, message, detail: "" } });

/** The request does not fit the API's schema. */
export const malformed = (message: string) => neutronError(400, "HTTPBadRequest", message);

/** The request fits the schema, but makes no sense. */
export const badRequest = (resource: string, why: string) =>
  neutronError(400, "BadRequest", `Bad ${resource} request: ${why}.`);

export const invalidInput = (why: string) => neutronError(400, "InvalidInput", `Invalid input for operation: ${why}.`);

export const disallowed = (rule: string) =>
  neutronError(403, "PolicyNotAuthorized", `rule:${rule} is disallowed by policy`);

export const unknownPath = () => neutronError(404, "HTTPNotFound", "The resource could not be found.");

export const internalError = () =>
  neutronError(500, "HTTPInternalServerError", "Request Failed: internal server error while processing your request.");
