import { mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { metric, nodeBench } from "../support/nodes.ts";
import { tempDir } from "../support/process.ts";

const bench = nodeBench();

/** A cloud.conf as the kubelet mounts a Secret: behind a link that it swaps. */
function mount(first: string) {
  const folder = tempDir();
  let versions = 0;
  function update(text: string) {
    const version = `..${++versions}`;
    mkdirSync(join(folder, version));
    writeFileSync(join(folder, version, "cloud.conf"), text);
    symlinkSync(version, join(folder, "..next"));
    renameSync(join(folder, "..next"), join(folder, "..data"));
  }
  update(first);
  symlinkSync("..data/cloud.conf", join(folder, "cloud.conf"));
  return { update, start: () => bench.start({ cloud: undefined, args: [`--cloud-config=${folder}/cloud.conf`] }) };
}

async function applicationCredential(name: string) {
  const { must, user, credentials } = bench.cloud;
  const path = `/users/${user.id}/application_credentials`;
  const { id, secret } = (await must("keystone", "POST", path, { application_credential: { name } }))
    .application_credential;
  const conf = `[Global]\nauth-url=${credentials.authURL}\napplication-credential-id=${id}\napplication-credential-secret=${secret}\n`;
  return { id, secret, conf };
}

async function joins(name: string) {
  const { providerID } = await bench.cloud.createServer(name);
  await bench.k8s.createNode(name, { providerID });
  await expect.poll(() => bench.k8s.initializedNode(name)).toBeDefined();
}

test("berth outlasts a broken file, and carries on with a new credential when the old one is revoked", async () => {
  const { cloud } = bench;
  const [old, next] = [await applicationCredential("old"), await applicationCredential("next")];
  const { update, start } = mount(old.conf);
  const ccm = await start();
  await joins("first");

  update(next.conf.replace("secret=", 'secret="'));
  await expect.poll(() => metric(ccm, "berth_credentials_stale")).toBe(1);
  await joins("second");

  const oldTokens = new Set(cloud.calls.flatMap(({ token }) => token ?? []));
  for (const token of oldTokens)
    await cloud.admin.must("keystone", "DELETE", "/auth/tokens", undefined, { "x-subject-token": token });
  cloud.clearCalls();
  update(next.conf);
  await expect.poll(() => metric(ccm, "berth_credentials_stale")).toBe(0);
  await joins("third");
  const logins = cloud.calls.filter(({ service }) => service === "keystone");
  expect(logins.map(({ body }) => body.auth.identity.application_credential.id)).toEqual([next.id]);
  expect(cloud.calls.filter(({ token }) => oldTokens.has(token))).toEqual([]);
  expect(ccm.output.match(/Cannot use the changed OpenStack credentials/g)).toHaveLength(1);
  expect(ccm.output).not.toMatch(new RegExp(`${old.secret}|${next.secret}`));
});

test("a password is cut at #, with a warning that gives the line and not the secret", async () => {
  const { password } = bench.cloud.user;
  const ccm = await mount(bench.cloud.cloudConf().replace(password, `${password}#the-rest`)).start();
  await joins("worker");
  expect(ccm.output).toMatch(/WARN .*cloud\.conf:4: .*put the value in double quotes/);
  expect(ccm.output).not.toMatch(new RegExp(`${password}|the-rest`));
});

test("a 429 is waited out for as long as it asks, and is never taken for a missing server", async () => {
  const { cloud, k8s } = bench;
  const { providerID } = await cloud.createServer("down");
  await k8s.createNode("down", { providerID, initialized: true, ready: false });
  const config = { nodeLifecycle: { confirmAfter: "100ms" } };
  const ccm = await bench.start({ controllers: "cloud-node-lifecycle", config });
  await bench.looks(1);

  const heard: number[] = [];
  const refusal = { body: { itemNotFound: { code: 429, message: "Slow down" } }, headers: { "retry-after": "3" } };
  const refusedAfter = Date.now();
  cloud.fault({ service: "nova", times: 1 }, { status: 429, ...refusal });
  cloud.fault({ service: "nova" }, { before: () => heard.push(Date.now()) });
  await expect.poll(() => heard.length).toBeGreaterThan(1);
  expect(heard[0] - refusedAfter).toBeGreaterThanOrEqual(3000);
  expect(await bench.names()).toEqual(["down"]);
  expect(await k8s.eventsOf("Node", "down")).toEqual([]);
  expect(ccm.output).not.toContain("ERROR");
});
