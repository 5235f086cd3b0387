import { expect, it } from "vitest";
import { cipherList } from "./ciphers.ts";

it.each([
  ["TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", ["ECDHE-RSA-AES128-GCM-SHA256"]],
  ["TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA", ["ECDHE-ECDSA-AES256-SHA"]],
  ["TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", ["ECDHE-RSA-CHACHA20-POLY1305"]],
  ["TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256", ["ECDHE-ECDSA-CHACHA20-POLY1305"]],
  ["TLS_RSA_WITH_AES_128_CBC_SHA256", ["AES128-SHA256"]],
  ["TLS_RSA_WITH_3DES_EDE_CBC_SHA", []],
  ["TLS_AES_128_GCM_SHA256", []],
])("for %s offers %j beside TLS 1.3's suites", (suite, expected) => {
  expect(cipherList([suite]).split(":").slice(3)).toEqual(expected);
});
