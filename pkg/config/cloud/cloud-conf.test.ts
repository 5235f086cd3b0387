import { describe, expect, it } from "vitest";
import { newCertificate } from "../../../test/support/agent-fixtures.ts";
import { among, problemsOf, sample } from "../../../test/support/config-files.ts";
import { loadConfig } from "../load.ts";
import { cloudKeys } from "./keys.ts";

const load = (text, env = {}) => among({ "c.conf": text }, () => loadConfig({ cloudConfigFile: "c.conf" }, env));
const global = (keys) => `[Global]\nauth-url=https://k.example.test\n${keys.replaceAll(" ", "\n")}\n`;
const auth = async (keys) => (await load(global(keys))).config.openstack?.auth;
const token = global("token=t");

describe("the table of keys", () => {
  it("has OCCM's 71 keys", () => {
    expect(Object.values(cloudKeys).map((keys) => Object.keys(keys).length)).toEqual([29, 28, 7, 4, 1, 2]);
  });

  it("documents the defaults that apply", () => {
    for (const key of Object.values(cloudKeys)
      .flatMap(Object.values)
      .filter((each) => each.default !== ""))
      expect(key.assign(key.default, key.initial)).toEqual({ value: key.initial });
  });
});

describe("values", () => {
  it("reads hex, leading zeros, resets and emptied defaults", async () => {
    const text = `${token}[LoadBalancer]\nmax-shared-lb=0x10\nmonitor-max-retries=010\nlb-provider=\nlb-method=source_ip
[Networking]\npublic-network-name=a\npublic-network-name\npublic-network-name=b\n[Metadata]\nrequest-timeout=0`;
    expect((await load(text, { OS_CCM_REGIONAL: "true" })).config.openstack).toMatchObject({
      loadBalancer: { maxShared: 16, monitor: { maxRetries: 10 }, provider: undefined, method: "SOURCE_IP" },
      networking: { publicNetworkNames: ["b"] },
      requestTimeoutMs: 60_000,
      regionalProviderID: true,
    });
  });

  it("lists every mistake at once", async () => {
    const text = `${global("username=u")}[LoadBalancer]\ninternal-lb=ture\nmax-shared-lb=\nsubnet-id\nlb-version=v1\n[Metadata\nx=1`;
    expect(await problemsOf(load(text))).toEqual([
      'c.conf:5: internal-lb: expected true or false, not "ture"',
      'c.conf:6: max-shared-lb: expected a whole number from 0 to 2147483647, not ""',
      "c.conf:7: subnet-id: has no value; write key = value, or remove the line",
      'c.conf:8: lb-version: expected v2, not "v1"',
      expect.stringMatching(/^c.conf:9: bad section header/),
    ]);
  });

  it.each([
    ["regoin=a", /:4: unknown key regoin in \[Global\] is ignored; did you mean region\?/],
    ["subnet-id=a", /subnet-id is ignored in \[Global\]; move it to \[LoadBalancer\]/],
    ["[LoadBalancerClass]", /did you mean \[LoadBalancerClass "name"\]/],
    ["[LoadBalancer]\nlb-provider=acme", /lb-provider: expected amphora/],
    ["[Networking]\naddress-sort-order=10.0.0.0/8 oops", /not "oops"/],
    ["password=abc #def", /:4: password: the value ends at # or ;/],
    ["cloud=prod", /cloud: is ignored; set use-clouds/],
    ["secret-name=a\nsecret-namespace=b", /:4: secret-name: berth does not fetch this Secret; mount it/],
    ["[LoadBalancer]\nuse-octavia=False", /use-octavia: is ignored; berth speaks only to Octavia/],
    ["cert-file=a.crt", /cert-file: is ignored/],
    ["tls-insecure=true", /certificates are not checked/],
  ])("warns of %j", async (line, warning) => {
    expect((await load(token + line)).warnings).toEqual([expect.stringMatching(warning)]);
  });

  it("says nothing of what other programs keep in the file", async () => {
    const text = `${token}secret-name=a\nkubeconfig-path=b\n[Global "two"]\nregion=x\n[BlockStorage]\nrescan-on-resize=true\n[KeyManager]\nkey-id=1`;
    expect((await load(text)).warnings).toEqual([]);
  });
});

describe("the login", () => {
  it.each([
    ["token=t user-id=u password=p tenant-id=i", { kind: "token", token: "t" }, { kind: "project", id: "i" }],
    ["user-id=u password=p application-credential-id=a tenant-id=i", { kind: "password" }, { kind: "none" }],
    ["application-credential-id=a application-credential-secret=s tenant-name=n", { id: "a" }, { kind: "none" }],
    [
      "user-id=u password=p trust-id=t trustee-id=v trustee-password=q tenant-id=i",
      { user: { id: "v" }, password: "q" },
      { kind: "trust", id: "t" },
    ],
    ["user-id=u password=p domain-id=d", { user: { id: "u" } }, { kind: "domain", domain: { id: "d" } }],
    [
      "username=u password=p tenant-name=n domain-id=d user-domain-name=e",
      { user: { domain: { name: "e" } } },
      { kind: "namedProject", name: "n", domain: { id: "d" } },
    ],
  ])("follows from %s", async (keys, identity, scope) => {
    expect(await auth(keys)).toMatchObject({ identity, scope });
  });

  it.each([
    ["username=u password=p tenant-id=i", /:3: username: needs the user's domain/],
    ["username=u password=p tenant-id=i domain-id=d domain-name=e", /domain-id: cannot go with domain-name/],
    ["user-id=u password=p tenant-id=i domain-name=d", /:6: domain-name: cannot go with user-id/],
    ["user-id=u username=v password=p", /user-id: cannot go with username/],
    ["user-id=u password=p tenant-name=n", /tenant-name: needs the project's domain/],
    ["application-credential-id=a", /application-credential-secret: is missing/],
    ["token=t os-endpoint-type=private", /expected public or internal or admin/],
    ["token=t auth-url=keystone:5000", /:4: auth-url: expected a URL/],
    ["token=t ca-file=absent.crt", /:4: ca-file: absent.crt: cannot be read/],
    ["token=t ca-file=c.conf", /ca-file: holds no certificate/],
  ])("is refused with %s", async (keys, problem) => {
    expect(await problemsOf(auth(keys))).toEqual([expect.stringMatching(problem)]);
  });

  it("reads an inline CA, and a client certificate only with its own key", async () => {
    const { certFile, keyFile } = newCertificate();
    const inline = `cafilecontents=${JSON.stringify(sample("ca.crt"))}`;
    const { config } = await load(global(`token=t cert-file=${certFile} key-file=${keyFile}`) + inline);
    expect(config.openstack?.auth.tls).toMatchObject({
      ca: sample("ca.crt").trim(),
      cert: expect.stringContaining("CERTIFICATE"),
      key: expect.stringContaining("PRIVATE KEY"),
    });
    expect(await problemsOf(auth(`token=t cert-file=ca.crt key-file=${keyFile}`))).toEqual([
      expect.stringMatching(/key-file: is not the certificate's key/),
    ]);
  });
});
