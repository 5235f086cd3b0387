import { appendFileSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { certificate } from "../../test/support/certificates.ts";
import { tempFile } from "../../test/support/process.ts";
import { type Answer, newSecret, startReceiver, URL_TOKEN } from "../../test/support/receiver.ts";
import { readSigningKeys } from "../config/berth/webhook.ts";
import { systemClock } from "../runtime/clock.ts";
import { WebhookClient } from "./client.ts";
import { cloudEvent } from "./event.ts";
import { signedHeaders } from "./signature.ts";

const { signal } = new AbortController();
const event = cloudEvent({ id: "a-1", cluster: "prod é/1", type: "node.ready", timeMs: 0, data: { node: "ü" } });

function clientOf({ url, secretFile }, settings = {}, clock = systemClock) {
  const client = new WebhookClient({ url, secretFile, timeoutMs: 20_000, ...settings }, { clock });
  onTestFinished(() => client.close());
  return client;
}

test("the signature of a known message is the known one", async () => {
  const keys = await readSigningKeys(tempFile("secret", "whsec_YmVydGgtZXhhbXBsZS1zaWduaW5nLWtleS0wMDAwMDE=\r\n"));
  expect(signedHeaders({ id: "evt1", body: '{"ok":true}' }, keys, 1_700_000_000_999)).toEqual({
    "webhook-id": "evt1",
    "webhook-timestamp": "1700000000",
    "webhook-signature": "v1,P/UrczJNhpAgFOfqDcJY77T2VjYrS8GpgteX7GWFGDY=",
  });
});

test("an event passes the receiver's checks, and the answer comes back", async () => {
  const receiver = await startReceiver();
  receiver.answer = () => ({ body: "thanks" });
  expect(await clientOf(receiver).send(event, signal)).toEqual({ kind: "accepted", body: "thanks" });
  expect(receiver.events).toEqual([event]);
  expect(receiver.attempts[0].headers["content-type"]).toBe("application/cloudevents+json");
});

test("a secret rotates without a restart, and both sign meanwhile", async () => {
  const receiver = await startReceiver();
  const client = clientOf(receiver);
  const [old, next] = [receiver.secret, newSecret()];
  receiver.secret = next;
  expect(await client.send(event, signal)).toMatchObject({ kind: "failed", status: 401 });
  appendFileSync(receiver.secretFile, `${next}\n`);
  for (receiver.secret of [old, next]) expect((await client.send(event, signal)).kind).toBe("accepted");
  writeFileSync(receiver.secretFile, "hunter2");
  const failure = await client.send(event, signal);
  expect(failure).toEqual({ kind: "failed", reason: expect.stringContaining("one secret per line") });
  expect(JSON.stringify(failure)).not.toContain("hunter2");
});

test("a certificate is trusted only through caFile", async () => {
  const ca = await certificate("CN=ca");
  const receiver = await startReceiver({ tls: await ca.issue("CN=localhost", { use: "serverAuth" }) });
  expect(await clientOf(receiver).send(event, signal)).toMatchObject({ reason: expect.stringContaining("caFile") });
  const named = { ...receiver, url: receiver.url.replace("127.0.0.1", "localhost") };
  expect((await clientOf(named, { caFile: tempFile("ca.crt", ca.cert) }).send(event, signal)).kind).toBe("accepted");
});

const endless: Answer = (response) => {
  const more = () => response.write("x".repeat(65_536), (error) => error || more());
  more();
};
const failed = (reason: string, rest = {}) => ({ kind: "failed", reason: expect.stringContaining(reason), ...rest });

test.each<[string, Answer, object]>([
  ["410", { status: 410 }, { kind: "gone" }],
  ["an error that quotes the URL", { status: 500, body: URL_TOKEN }, failed("HTTP 500")],
  ["Retry-After", { status: 429, headers: { "retry-after": "7" } }, failed("429", { retryAfterMs: 7000 })],
  ["a redirect", { status: 307, headers: { location: `/${URL_TOKEN}/2` } }, failed("redirects are not followed")],
  ["an endless body", endless, failed("larger than 64 KiB")],
  ["no HTTP", (response) => void response.socket?.end(`${URL_TOKEN}\r\n\r\n`), failed("not valid HTTP")],
  ["a closed connection", (response) => void response.destroy(), failed("ECONNRESET")],
  ["half a body", (response) => void response.write("x", () => response.destroy()), failed("the request failed")],
])("an answer of %s is told apart, in one attempt and without the URL", async (_, answer, expected) => {
  const receiver = await startReceiver();
  receiver.answer = () => answer;
  const delivery = await clientOf(receiver).send(event, signal);
  expect(delivery).toMatchObject(expected);
  expect(JSON.stringify(delivery)).not.toContain(URL_TOKEN);
  expect(receiver.attempts).toHaveLength(1);
});

test.each([
  ["before its answer", () => {}],
  ["within its answer", (response) => response.write("x")],
])("an endpoint that hangs %s is cut off at the timeout", async (_, begin) => {
  const receiver = await startReceiver();
  let closed = false;
  receiver.answer = () => (response) => begin(response.on("close", () => (closed = true)));
  let expire = () => {};
  const clock = { ...systemClock, after: (_ms, callback) => ((expire = callback), () => {}) };
  const delivery = clientOf(receiver, {}, clock).send(event, signal);
  await expect.poll(() => receiver.attempts).toHaveLength(1);
  expire();
  expect(await delivery).toEqual(failed("did not finish within 20 s"));
  await expect.poll(() => closed).toBe(true);
});
