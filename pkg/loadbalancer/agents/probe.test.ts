import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import got from "got";
import { expect, test } from "vitest";
import { newSecretFile, startRecordingAgent } from "../../../test/support/agent.ts";
import { frontend } from "../../../test/support/agent-fixtures.ts";
import { defer } from "../../../test/support/cleanup.ts";
import { testEnvironment } from "../../../test/support/environment.ts";
import { startLbaasAgent } from "../../../test/support/lbaas-agent.ts";
import { freePort, tempFile, until } from "../../../test/support/process.ts";
import { readKeys } from "../../config/secret.ts";
import { type Clock, systemClock } from "../../runtime/clock.ts";
import { TABLE_PATH } from "../../wire/messages.ts";
import { REPORT_PATH } from "../../wire/report.ts";
import { signReadToken, signToken } from "../../wire/token.ts";
import { Gateways } from "./gateways.ts";
import { probeGateways } from "./probe.ts";

const configOf = ({ url, secretFile = newSecretFile() }: { url: string; secretFile?: string }, lbaasAgents = true) =>
  ({ agents: [{ url }], secret: { kind: "file", path: secretFile }, tokenLifetimeMs: 15_000, lbaasAgents }) as const;

const probe = async (config: ReturnType<typeof configOf>, clock: Clock = systemClock) =>
  (await probeGateways(config, clock, new AbortController().signal))[0];

async function push(config: ReturnType<typeof configOf>) {
  const gateways = new Gateways(config, testEnvironment(), "one");
  gateways.setNodes(["10.2.0.10"]);
  gateways.setService("a/web", [frontend(80)]);
  const stopping = new AbortController();
  const running = gateways.run(stopping.signal);
  await until("the push", () => gateways.delivery("a/web").accepted === 1);
  stopping.abort();
  await running;
}

async function serve(listener: RequestListener) {
  const [server, port] = [createServer(listener), await freePort()];
  await once(server.listen(port, "127.0.0.1"), "listening");
  defer(() => server.close().closeAllConnections());
  return configOf({ url: `http://127.0.0.1:${port}` });
}

test("a gateway reports its table and generation, and being asked changes neither", async () => {
  const agent = await startRecordingAgent();
  const config = configOf(agent);
  expect(await probe(config)).toMatchObject({ kind: "berth", report: { rules: "unknown", services: [] } });
  await push(config);
  const accepted = { term: expect.any(Number), sequence: 2 };
  const report = { cluster: "one", rules: "in force", accepted, services: [{ key: "a/web", up: 0, unchecked: 1 }] };
  expect([await probe(config), await probe(config)]).toMatchObject([{ report }, { report }]);
  expect(agent.history).toHaveLength(1);
});

test("a wrong key and a wrong clock are each told apart", async () => {
  const agent = await startRecordingAgent();
  expect(await probe(configOf({ url: agent.url }))).toMatchObject({ problem: expect.stringMatching(/same secret/) });
  const late = await probe(configOf(agent), { ...systemClock, now: () => Date.now() - 3_600_000 });
  expect(late).toMatchObject({ kind: "refused", problem: expect.stringMatching(/expired/) });
  expect(Math.round((late.clockAheadMs ?? 0) / 3_600_000)).toBe(1);
});

test("a report needs a token for reading, and that one changes no table", async () => {
  const { url, secretFile } = await startRecordingAgent();
  const keys = await readKeys({ kind: "file", path: secretFile });
  const as = (token: string) => ({ headers: { authorization: `Bearer ${token}` }, throwHttpErrors: false });
  const claims = { cluster: "one", instance: "", term: 1, sequence: 1, digest: "", exp: Date.now() / 1000 + 600 };
  const [forPushing, forReading] = [await signToken(claims, keys), await signReadToken(claims.exp * 1000, keys)];
  const answers = await Promise.all([
    got(url + REPORT_PATH, as("")).json(),
    got(url + REPORT_PATH, as(forPushing)).json(),
    got.post(url + TABLE_PATH, { ...as(forReading), body: "{}" }).json(),
  ]);
  expect(answers).toEqual(Array(3).fill({ result: "forged", message: expect.any(String) }));
});

test("a ch-k8s-lbaas agent is read from its metrics, and gets no push", async () => {
  const agent = await startLbaasAgent();
  const config = configOf({ url: agent.url, secretFile: tempFile("secret", `${agent.secret}\n`) });
  expect(await probe(config)).toMatchObject({ kind: "ch-k8s-lbaas", appliedAt: undefined, failedAt: undefined });
  expect(await probe({ ...config, lbaasAgents: false })).toMatchObject({ kind: "refused" });
  expect([agent.history, agent.refusals]).toEqual([[], []]);
  await push(config);
  expect(await probe(config)).toMatchObject({ appliedAt: expect.any(Number), failedAt: undefined });
});

test("a gateway without reports is still known, by its other routes", async () => {
  const statuses = { [TABLE_PATH]: 405, "/healthz": 503 };
  const config = await serve(({ url = "" }, response) => response.writeHead(statuses[url] ?? 404).end("nft failed\n"));
  expect(await probe(config)).toMatchObject({ kind: "older", problem: "nft failed" });
});

test.each([200, 404, 502])("another server's answer of %i is not taken for a gateway's", async (status) => {
  const config = await serve((_, response) => response.writeHead(status).end("<html>"));
  expect(await probe(config)).toMatchObject({ kind: "refused", problem: expect.stringMatching(/not a gateway's/) });
});

test("silence ends at the deadline", async () => {
  const hasty: Clock = { ...systemClock, after: (_, callback) => systemClock.after(20, callback) };
  expect(await probe(await serve(() => {}), hasty)).toMatchObject({
    kind: "unanswered",
    problem: "the request did not finish within 4 s",
  });
});
