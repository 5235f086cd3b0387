import { setMaxListeners } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { defer } from "../../../test/support/cleanup.ts";
import { startCloud } from "../../../test/support/cloud.ts";
import { testEnvironment } from "../../../test/support/environment.ts";
import { lbaasTOML } from "../../../test/support/lbaas-controller.ts";
import { tempFile } from "../../../test/support/process.ts";
import { answer, jumpingClock, noPorts, scriptedOpenStack } from "../../../test/support/scripted-openstack.ts";
import { loadConfig } from "../../config/load.ts";
import { selfSignedKeyPair } from "../../observability/certificate.ts";
import { OpenStack } from "../../openstack/openstack.ts";
import { CredentialsReload } from "./reload.ts";

const { signal } = new AbortController();
setMaxListeners(0, signal);

async function reloading(files) {
  const reread = () => loadConfig(files, {});
  const loaded = await reread();
  const env = testEnvironment(jumpingClock());
  const client = new OpenStack(loaded.config.openstack.auth, { timeoutMs: 60_000, userAgent: "test" }, env);
  defer(() => client.close());
  const reload = new CredentialsReload(client, { loaded, reread }, env);
  return {
    env,
    list: () => client.neutron.ports.list({}, signal),
    project: () => client.projectID(signal),
    check: () => reload.check(signal),
    warnings: () => env.lines.filter((line) => line.includes("WARN")),
    stale: async () => (await env.metrics.getSingleMetric("berth_credentials_stale").get()).values[0].value,
  };
}

async function scene() {
  const cloud = await startCloud("simulator", { bare: true });
  const file = tempFile("cloud.conf", cloud.cloudConf());
  const logins = () => cloud.calls.filter(({ service }) => service === "keystone");
  return { cloud, file, logins, ...(await reloading({ cloudConfigFile: file })) };
}

const withPassword = (text: string, password: string) => text.replace(/^password=.*/m, `password=${password}`);
/** Another spelling of the same login, which Keystone takes. */
const renewed = (text: string) => text.replace("domain-name=Default", "domain-id=default");

test("unchanged files cost no call, and a changed login costs one, whose token is then used", async () => {
  const it = await scene();
  await it.list();
  await it.check();
  expect(it.logins()).toHaveLength(1);
  writeFileSync(it.file, renewed(it.cloud.cloudConf()));
  await it.check();
  await it.check();
  await it.list();
  expect(it.logins()).toHaveLength(2);
  expect(new Set(it.cloud.calls.filter(({ path }) => path === "/ports").map(({ token }) => token)).size).toBe(2);
  expect([it.warnings(), await it.stale()]).toEqual([[], 0]);
});

test.each([
  ["a broken file", (it) => writeFileSync(it.file, withPassword(it.cloud.cloudConf(), '"n3w-secret')), "double quote"],
  ["a missing file", (it) => rmSync(it.file), "no such file"],
  ["an empty file", (it) => writeFileSync(it.file, ""), "auth-url"],
  [
    "a refused login",
    (it) => writeFileSync(it.file, withPassword(it.cloud.cloudConf(), "n3w-secret")),
    "cannot log in",
  ],
  [
    "another project",
    async (it) => writeFileSync(it.file, (await it.cloud.newProject({ bare: true })).cloudConf()),
    "to change projects",
  ],
])("%s keeps the old credentials, with one warning, until it is mended", async (_name, spoil, cause) => {
  // It has not logged in yet, as on a standby.
  const it = await scene();
  await Promise.resolve(spoil(it));
  for (let round = 0; round < 3; round++) {
    await it.check();
    it.env.clock.skip(300_000);
  }
  expect([it.warnings(), await it.stale()]).toEqual([[expect.stringContaining(cause)], 1]);
  expect(await it.project()).toBe(it.cloud.ids.project);
  expect(await it.list()).toEqual([]);
  expect(it.env.lines.join("\n")).not.toMatch(new RegExp(`n3w-secret|${it.cloud.user.password}`));

  writeFileSync(it.file, it.cloud.cloudConf());
  await it.check();
  expect(await it.stale()).toBe(0);
});

test("a refused login is tried again, but not at every look", async () => {
  const it = await scene();
  await it.list();
  it.cloud.fault({ service: "keystone", times: 1 }, { status: 401 });
  writeFileSync(it.file, renewed(it.cloud.cloudConf()));
  await it.check();
  await it.check();
  expect([it.logins().length, await it.stale()]).toEqual([2, 1]);
  it.env.clock.skip(10_000);
  await it.check();
  expect([it.logins().length, await it.stale()]).toEqual([3, 0]);
});

test("credentials that never worked can be corrected", async () => {
  const cloud = await startCloud("simulator", { bare: true });
  const file = tempFile("cloud.conf", withPassword(cloud.cloudConf(), "wrong"));
  const it = await reloading({ cloudConfigFile: file });
  await expect(it.list()).rejects.toThrow("cannot log in");
  writeFileSync(file, cloud.cloudConf());
  await it.check();
  expect(await it.list()).toEqual([]);
});

test("a request that waits for the old login goes on with the new one", async () => {
  const it = await scene();
  it.cloud.fault({ service: "keystone", times: 1 }, "hang");
  const listing = it.list();
  await expect.poll(it.logins).toHaveLength(1);
  writeFileSync(it.file, renewed(it.cloud.cloudConf()));
  await it.check();
  expect(await listing).toEqual([]);
});

test("other changed keys are noted once, and the region stays while the login changes", async () => {
  const it = await scene();
  writeFileSync(it.file, renewed(it.cloud.cloudConf("[Route]\nrouter-id=r")).replace(/region=.*/, "region=Elsewhere"));
  await it.check();
  await it.check();
  expect(it.warnings()).toEqual([expect.stringMatching(/after a restart.*"region, \[Route\]"/)]);
  expect(it.env.lines.join("\n")).toContain("Switched to new");
  expect(await it.list()).toEqual([]);
});

test("a ch-k8s-lbaas file is followed too", async () => {
  const cloud = await startCloud("simulator");
  const toml = (conf: string) =>
    lbaasTOML({ ...cloud, cloudConf: () => conf }, [{ url: "http://127.0.0.1:1", secret: btoa("x".repeat(33)) }]);
  const file = tempFile("controller.toml", toml(withPassword(cloud.cloudConf(), "wrong")));
  const it = await reloading({ configFile: file });
  writeFileSync(file, toml(cloud.cloudConf()));
  await it.check();
  expect([await it.project(), it.warnings()]).toEqual([cloud.ids.project, []]);
});

test("certificates that clouds.yaml names are followed, and a request under way ends as it began", async () => {
  const [server, first, second] = await Promise.all(
    ["cloud", "first", "second"].map((name) => selfSignedKeyPair(name, Date.now())),
  );
  const held = [];
  const clients = [];
  const note = (response, { socket }) => {
    if (clients.push(socket.getPeerCertificate().subject.CN) === 1) held.push(response);
    else answer(response, noPorts);
  };
  const { port } = await scriptedOpenStack([note], { ...server, requestCert: true, rejectUnauthorized: false });
  const [cacert, cert, key] = [
    tempFile("ca.crt", server.cert),
    tempFile("a.crt", first.cert),
    tempFile("a.key", first.key),
  ];
  const auth = { auth_url: `https://127.0.0.1:${port}`, user_id: "user", password: "password", project_id: "project" };
  const clouds = tempFile("clouds.yaml", JSON.stringify({ clouds: { only: { auth, cacert, cert, key } } }));
  const conf = tempFile("cloud.conf", `[Global]\nuse-clouds=true\nclouds-file=${clouds}\n`);
  const it = await reloading({ cloudConfigFile: conf });
  const underWay = it.list();
  await expect.poll(() => held).toHaveLength(1);

  writeFileSync(cacert, second.cert);
  await it.check();
  expect(it.warnings()).toEqual([expect.stringContaining("set ca-file")]);
  writeFileSync(cacert, second.cert + "\n" + server.cert);
  writeFileSync(cert, second.cert);
  writeFileSync(key, second.key);
  await it.check();
  await it.list();
  answer(held[0], noPorts);
  expect([await underWay, clients, await it.stale()]).toEqual([[], ["first", "second"], 0]);
});
