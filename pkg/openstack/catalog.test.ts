import { expect, test } from "vitest";
import { apiRoot, findEndpoint } from "./catalog.ts";

test.each([
  ["keystone", "", "/v3/"],
  ["keystone", "/identity/v3/", "/identity/v3/"],
  ["keystone", "/v2.0", "/v3/"],
  ["nova", "/compute", "/compute/v2.1/"],
  ["nova", "/v2.1/", "/v2.1/"],
  ["nova", "/v2/0123abcd", "/v2/0123abcd/"],
  ["neutron", "/", "/v2.0/"],
  ["neutron", "/networking/v2.0", "/networking/v2.0/"],
])("%s at %j has its root at %s", (service, path, root) => {
  expect(apiRoot(service, `https://cloud.test${path}`).href).toBe(`https://cloud.test${root}`);
});

const endpoints = [
  { interface: "internal", region_id: "one", url: "https://inner.test" },
  { interface: "public", region_id: "one", url: "https://one.test" },
  { interface: "public", region: "two", url: "https://two.test" },
  { interface: "public", region: "bad", url: "cloud.test:9696" },
];
const catalog = [{ type: "network", endpoints }];

test.each([
  [{ interface: "public" }, "one.test"],
  [{ interface: "public", region: "two" }, "two.test"],
  [{ interface: "internal", region: "one" }, "inner.test"],
  [{ interface: "admin", endpoints: { network: "https://own.test" } }, "own.test"],
])("%j chooses %s", (choice, host) => {
  expect(findEndpoint(catalog, "neutron", choice).host).toBe(host);
});

test.each([
  [catalog, "neutron", "three", "one of: internal in one, public in one, public in two"],
  [catalog, "neutron", "bad", "not an http or https URL"],
  [catalog, "nova", "one", "not offered nova"],
  [[], "nova", "one", "set tenant-id"],
])("a missing endpoint is explained (%#)", (offered, service, region, message) => {
  expect(() => findEndpoint(offered, service, { interface: "public", region })).toThrow(message);
});
