import { expect, test } from "vitest";
import { ApiError, CircuitOpenError } from "../../openstack/errors.ts";
import { translating } from "./errors.ts";

const api = (status, facts = {}) => new ApiError("it said no", { service: "neutron", status, ...facts });

test.each([
  [new CircuitOpenError("nova", 700, { cause: api(500) }), { name: "RetryLaterError", afterMs: 700 }],
  [api(429), { name: "RetryLaterError", afterMs: 1000 }],
  [api(503, { retryAfterMs: 9000 }), { name: "RetryLaterError", afterMs: 9000 }],
  [api(409, { kind: "OverQuota" }), { name: "RefusedError", reason: "QuotaExceeded" }],
  [api(409, { kind: "IpAddressGenerationFailure" }), { reason: "AddressesExhausted" }],
  [api(400, { kind: "ExternalIpAddressExhausted" }), { reason: "AddressesExhausted" }],
  [api(404, { kind: "ExternalGatewayForFloatingIPNotFound" }), { reason: "NoRouteToFloatingNetwork" }],
  [api(409, { kind: "PortInUse" }), { name: "ApiError" }],
  [api(503), { name: "ApiError" }],
])("%s becomes %j", async (error, expected) => {
  const message = expect.stringContaining("it said no");
  await expect(translating(Promise.reject(error))).rejects.toMatchObject({ ...expected, message });
});
