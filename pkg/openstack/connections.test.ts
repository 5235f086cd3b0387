import { expect, test } from "vitest";
import { proxyFor } from "./connections.ts";

const proxy = "http://proxy.test:3128";

test.each([
  ["https://api.cloud.test", "", true],
  ["https://localhost:5000", "", false],
  ["https://127.0.0.2", "", false],
  ["https://[::1]", "", false],
  ["https://api.cloud.test", "*", false],
  ["https://api.cloud.test", "other.test, Cloud.test", false],
  ["https://api.cloud.test", ".cloud.test", false],
  ["https://api.cloud.test", "*.cloud.test", false],
  ["https://cloud.test", ".cloud.test", true],
  ["https://mycloud.test", "cloud.test", true],
  ["https://cloud.test", "cloud.test:443", false],
  ["https://cloud.test:5000", "cloud.test:443", true],
  ["https://192.0.2.7", "fd00::/8,192.0.2.0/24", false],
  ["https://192.0.2.7", "192.0.2.128/25", true],
  ["https://[fd00::1]:5000", "[fd00::1]:5000", false],
])("%s with NO_PROXY=%s is proxied: %s", (url, NO_PROXY, proxied) => {
  expect(proxyFor(new URL(url), { HTTPS_PROXY: proxy, NO_PROXY })).toBe(proxied ? proxy : undefined);
});

test("each scheme has its own variable, in either case", () => {
  expect(proxyFor(new URL("http://cloud.test"), { HTTPS_PROXY: proxy })).toBeUndefined();
  expect(proxyFor(new URL("http://cloud.test"), { http_proxy: "proxy.test:3128" })).toBe(proxy);
});

test("an unusable proxy is named without its value", () => {
  const variables = { HTTPS_PROXY: "socks5://user:secret@proxy.test" };
  expect(() => proxyFor(new URL("https://cloud.test"), variables)).toThrow(/^HTTPS_PROXY is not an http or https URL$/);
});
