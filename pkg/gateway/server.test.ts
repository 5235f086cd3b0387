import { once } from "node:events";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { request as openRequest } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import got from "got";
import { SignJWT } from "jose";
import { expect, test } from "vitest";
import { newSecretFile, startRecordingAgent } from "../../test/support/agent.ts";
import { frontend, newCertificate } from "../../test/support/agent-fixtures.ts";
import { readKeys } from "../config/secret.ts";
import { MAX_BODY_BYTES, TABLE_PATH } from "../wire/messages.ts";
import { digestOf, signToken } from "../wire/token.ts";

const full = (...frontends: object[]) => ({ kind: "full", nodes: [], services: [{ key: "a/web", frontends }] });
const keysOf = (path: string) => readKeys({ kind: "file", path });

/** A gateway that holds port 80, and the means to send it any request. */
async function serving() {
  const agent = await startRecordingAgent();
  const keys = await keysOf(agent.secretFile);
  const position = { cluster: "one", instance: "", term: 10, sequence: 0 };
  const claimsFor = (body: string) => ({
    ...position,
    sequence: ++position.sequence,
    digest: digestOf(Buffer.from(body)),
    exp: Math.ceil(Date.now() / 1000) + 600,
  });
  async function sign(update: object | string, claims = {}, signers = keys) {
    const body = typeof update === "string" ? update : JSON.stringify(update);
    return { body, token: await signToken({ ...claimsFor(body), ...claims }, signers) };
  }
  async function post({ body, token }: { body: string; token: string }) {
    const headers = { authorization: `Bearer ${token}` };
    const response = await got.post(agent.url + TABLE_PATH, { body, headers, throwHttpErrors: false });
    return { status: response.statusCode, ...JSON.parse(response.body) };
  }
  const send = async (...args: Parameters<typeof sign>) => post(await sign(...args));
  async function greet() {
    position.instance = (await send({ kind: "delta", base: 0, services: [] })).gateway.instance;
  }
  await greet();
  await send(full(frontend(80)));
  const expectUnchanged = () => expect(agent.table()).toEqual({ nodes: [], services: { "a/web": [frontend(80)] } });
  expectUnchanged();
  return { agent, keys, claimsFor, sign, post, send, greet, expectUnchanged };
}

test("a forged request is refused, and learns nothing of the gateway", async () => {
  const { sign, post, keys, claimsFor, expectUnchanged } = await serving();
  const { body, token } = await sign(full());
  const unsigned = `${Buffer.from('{"alg":"none","typ":"berth-v1+jwt"}').toString("base64url")}.${token.split(".")[1]}.`;
  const ofAnotherProtocol = await new SignJWT(claimsFor(body))
    .setProtectedHeader({ alg: "HS256", typ: "JWT" })
    .sign(keys[0]);
  for (const request of [
    await sign(full(), {}, await keysOf(newSecretFile())),
    { body: JSON.stringify(full(frontend(81))), token },
    ...["", "a.b.c", unsigned, ofAnotherProtocol].map((token) => ({ body, token })),
  ]) {
    expect(await post(request)).toEqual({ status: 401, result: "forged", message: expect.any(String) });
  }
  expectUnchanged();
});

test("a token that has expired, or never would, is refused", async () => {
  const { send, expectUnchanged } = await serving();
  expect(await send(full(), { exp: Date.now() / 1000 - 2 })).toMatchObject({ status: 401, result: "expired" });
  expect(await send(full(), { exp: undefined })).toMatchObject({ status: 400, result: "malformed" });
  expectUnchanged();
});

test("a request counts once, at one gateway process, and never after a later one", async () => {
  const { agent, sign, post, expectUnchanged } = await serving();
  const [overtaken, used, later] = [await sign(full()), await sign(full(frontend(80))), await sign(full())];
  expect((await post(used)).result).toBe("accepted");
  expect([(await post(used)).result, (await post(overtaken)).result]).toEqual(["replayed", "replayed"]);
  await agent.restart({ keepState: true });
  expect((await post(later)).result).toBe("resync");
  expectUnchanged();
});

test("a rebooted gateway restores its table and still refuses an earlier leader", async () => {
  const { agent, send, greet, expectUnchanged } = await serving();
  await agent.restart({ keepState: true });
  expectUnchanged();
  await greet();
  expect((await send(full(), { term: 9 })).result).toBe("superseded");
});

test("a delta is refused unless the gateway has its base, from the same leader", async () => {
  const { send, expectUnchanged } = await serving();
  const removal = { kind: "delta", services: [{ key: "a/web", frontends: [] }] };
  expect((await send({ ...removal, base: 3 })).result).toBe("resync");
  expect((await send({ ...removal, base: 2 }, { term: 11 })).result).toBe("resync");
  expectUnchanged();
});

test("an oversized request is refused before its body is sent", async () => {
  const { agent } = await serving();
  for (const headers of [{ "content-length": MAX_BODY_BYTES + 1 }, { "transfer-encoding": "chunked" }]) {
    const request = openRequest(agent.url + TABLE_PATH, { method: "POST", headers });
    request.on("error", () => {}).flushHeaders();
    expect((await once(request, "response"))[0].statusCode).toBe(413);
    request.destroy();
  }
});

test("a request that stalls is cut off, and holds up no other meanwhile", async () => {
  const { agent, send } = await serving();
  const stalled = connect(Number(new URL(agent.url).port), "127.0.0.1");
  stalled.write(`POST ${TABLE_PATH} HTTP/1.1\r\nHost: gateway\r\n`);
  const answer = text(stalled);
  expect((await send(full(frontend(81)))).result).toBe("accepted");
  expect(await answer).toMatch(/^HTTP\/1.1 408/);
});

test("of two concurrent requests, the later one stays", async () => {
  const { agent, sign, post } = await serving();
  const requests = [await sign(full(frontend(81))), await sign(full(frontend(82)))];
  const release = agent.hold();
  const answers = Promise.all(requests.map(post));
  await got(`${agent.url}/healthz`);
  release();
  expect((await answers)[1].result).toBe("accepted");
  expect(agent.table()?.services).toEqual({ "a/web": [frontend(82)] });
});

const endpoints = (address: string) => ({ kind: "endpoints", endpoints: [{ address, port: 80 }] }) as const;
const other = { key: "a/other", frontends: [frontend(80)] };

test.each([
  ["not JSON", "{", "not JSON"],
  ["no table", { kind: "full" }, "nodes"],
  ["commands for an address", full(frontend(80, { address: "10.0.0.1 }; flush ruleset" })), "frontends[0].address"],
  ["a name for a backend", full(frontend(80, { backends: endpoints("localhost") })), "endpoints[0].address"],
  ["a backend of the other family", full(frontend(80, { backends: endpoints("fd00::1") })), "family"],
  ["a zone in a node", { ...full(), nodes: ["fe80::1%eth0"] }, "nodes[0]"],
  ["one node in two spellings", { ...full(), nodes: ["fd00::1", "fd00:0::1"] }, "twice"],
  ["a bad range", full(frontend(80, { sourceRanges: ["10.0.0.0/33"] })), "sourceRanges[0]"],
  ["a health port for nodes", full(frontend(80, { healthPort: 32_000 })), "healthPort needs"],
  ["port 0", full(frontend(0)), "frontends[0].port"],
  ["an unknown protocol", full({ ...frontend(80), protocol: "ICMP" }), "protocol"],
  ["an unknown field", full({ ...frontend(80), denied: [] }), "denied"],
  ["a port twice", full(frontend(80), frontend(80)), "twice"],
  ["a key twice", { ...full(), services: [other, other] }, "twice"],
  ["another Service's port", { kind: "delta", base: 2, services: [other] }, "a/other and a/web both use TCP port 80"],
])("a request with %s is refused by name", async (_what, update, named) => {
  const { send, expectUnchanged } = await serving();
  expect(await send(update)).toMatchObject({
    status: 400,
    result: "malformed",
    message: expect.stringContaining(named),
  });
  expectUnchanged();
});

test("the same table again does not reach the data plane", async () => {
  const { agent, send } = await serving();
  expect((await send(full(frontend(80)))).result).toBe("accepted");
  expect(agent.history).toHaveLength(1);
});

test("health and metrics show a failing data plane, and the last good table stays", async () => {
  const { agent, send, expectUnchanged } = await serving();
  const get = (path: string) => got(agent.url + path, { throwHttpErrors: false, retry: { limit: 0 } });
  agent.refuse(true);
  expect(await send(full(frontend(81)))).toMatchObject({ status: 500, result: "failed" });
  expect((await get("/healthz")).statusCode).toBe(503);
  expect((await get("/metrics")).body).toContain('berth_gateway_requests_total{result="failed"} 1');
  agent.refuse(false);
  await send({ kind: "delta", base: 2, services: [] });
  expect((await get("/healthz")).statusCode).toBe(200);
  expectUnchanged();
  expect([(await get(TABLE_PATH)).statusCode, (await get("/v1/apply")).statusCode]).toEqual([405, 404]);
});

test.each([
  ["is cut short", (saved: string) => saved.slice(0, 40)],
  ["has a later version", (saved: string) => saved.replace('"version":1', '"version":2')],
])("a state file that %s is reported, and the rules are left alone", async (_what, damage) => {
  const { agent } = await serving();
  await agent.stop();
  const path = join(agent.stateDir(), "table.json");
  writeFileSync(path, damage(readFileSync(path, "utf8")));
  await agent.restart({ keepState: true });
  expect(agent.history).toHaveLength(1);
  expect(agent.log().join()).toContain("Ignoring the saved table");
});

test("a renewed certificate is served with no restart", async () => {
  const [tls, renewed] = [newCertificate(), newCertificate()];
  const agent = await startRecordingAgent({ tls });
  copyFileSync(renewed.certFile, tls.certFile);
  copyFileSync(renewed.keyFile, tls.keyFile);
  const https = { certificateAuthority: readFileSync(renewed.certFile) };
  await expect.poll(() => got(`${agent.url}/healthz`, { https }).text(), { timeout: 25_000 }).toBe("ok\n");
});
