import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { listen } from "../../test/simulator/http.ts";
import { certificate } from "../../test/support/certificates.ts";
import { startCloud } from "../../test/support/cloud.ts";
import { ctlSession, kubeconfigFor } from "../../test/support/ctl-session.ts";
import { freePort } from "../../test/support/process.ts";
import { explainFailure } from "./failure.ts";

const explained = (work: Promise<unknown>) => work.then(() => "no failure", explainFailure);
const reaching = (kubeconfig: string) => explained(ctlSession(["status"], { kubeconfig }).session.kube());
const nowhere = async () => kubeconfigFor(`https://127.0.0.1:${await freePort()}`);

/** A web server that is no API server. Without a status it never answers. */
async function webServer({ status, notAfter }: { status?: number; notAfter?: Date } = {}) {
  const ca = await certificate("CN=ca");
  const { cert, key } = await ca.issue("CN=localhost", { use: "serverAuth", notAfter });
  const server = createServer({ cert, key }, (_, response) => status && response.writeHead(status).end("<html>"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const trusting = kubeconfigFor(url, { ca: ca.cert, cluster: { "tls-server-name": "localhost" } });
  return { server, url, ca: ca.cert, trusting };
}

async function plainServer() {
  const server = await listen((_, response) => response.end());
  onTestFinished(() => server.close());
  return kubeconfigFor(server.origin.replace("http", "https"));
}

test.each<[string, () => Promise<string>, RegExp]>([
  ["a closed port", nowhere, /^cannot reach the Kubernetes API at .*ECONNREFUSED.*; check --context/],
  ["an unknown CA", async () => kubeconfigFor((await webServer()).url), /; set the kubeconfig's certificate-authority/],
  ["another name", () => webServer().then(({ url, ca }) => kubeconfigFor(url, { ca })), /or set tls-server-name/],
  ["an old certificate", async () => (await webServer({ notAfter: new Date(1000) })).trusting, /this host's clock/],
  ["plain HTTP", plainServer, /^[^\n]*; that port does not speak TLS/],
  ["some web server", async () => (await webServer({ status: 404 })).trusting, /not Kubernetes' own/],
])("names the fix for %s in the API server's place", async (_, kubeconfig, expected) => {
  expect(await reaching(await kubeconfig())).toMatch(expected);
});

/** Lets ten seconds pass once the request has arrived. */
async function timingOut(work: () => Promise<string>, arrival: Promise<unknown>) {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const message = work();
  await arrival;
  vi.advanceTimersByTime(10_000);
  return message;
}

test("gives up on a silent API server", async () => {
  const { server, trusting, url } = await webServer();
  const message = await timingOut(() => reaching(trusting), once(server, "request"));
  expect(message).toContain(
    `cannot reach the Kubernetes API at ${url}: the first request did not finish within 10 s; check`,
  );
});

async function loggingIn(cloudConf: string) {
  return explained(
    ctlSession(["status", "--cluster-id=one"], { kubeconfig: await nowhere(), cloudConf }).session.cloud(),
  );
}

const confFor = (url: string) => `[Global]\nauth-url=${url}\nuser-id=u\npassword=p\ntenant-id=t\n`;

test("gives up on a silent Keystone", async () => {
  const { server, url } = await webServer();
  const message = await timingOut(() => loggingIn(`${confFor(url)}tls-insecure=true\n`), once(server, "request"));
  expect(message).toMatch(/^no answer from keystone at .* within 10 s; check auth-url/);
});

test("names ca-file, and only that, for a cloud's unknown CA", async () => {
  expect(await loggingIn(confFor((await webServer()).url))).toMatch(/; set ca-file to the CA [^;]*$/);
});

test("tries a wrong password once, and does not print it", async () => {
  const cloud = await startCloud("simulator", { bare: true });
  const message = await loggingIn(cloud.cloudConf().replace(cloud.user.password, "not-the-password"));
  expect(message).toMatch(/^cannot log in to OpenStack: .* 401.*; check the credentials/);
  expect(message).not.toContain("not-the-password");
  expect(cloud.calls).toHaveLength(1);
});

test("refuses only plan over a missing --cluster-cidr", async () => {
  const files = { kubeconfig: await nowhere(), cloudConf: `${confFor("http://127.0.0.1:1")}[Route]\nrouter-id=r\n` };
  const reading = (command: string) => explained(ctlSession([command], files).session.settings());
  expect(await Promise.all(["status", "orphans", "plan"].map(reading))).toEqual([
    "no failure",
    "no failure",
    expect.stringMatching(/^--cluster-cidr: missing/),
  ]);
});
