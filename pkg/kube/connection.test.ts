import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { tempDir, tempFile } from "../../test/support/process.ts";
import { describeError } from "../observability/logger.ts";
import { loadConnection } from "./connection.ts";
import { ConnectionError } from "./errors.ts";

const SECRET = "s3cr3t";

function config({ port = 1, cluster = {}, user = { token: SECRET } as object, ...rest } = {}) {
  return stringify({
    "current-context": "c",
    contexts: [{ name: "c", context: { cluster: "k", user: "u" } }],
    clusters: [{ name: "k", cluster: { server: `https://127.0.0.1:${port}`, ...cluster } }],
    users: [{ name: "u", user }],
    ...rest,
  });
}

function pod(files: object = {}, host = "127.0.0.1") {
  const folder = tempDir();
  for (const [name, content] of Object.entries({ token: SECRET, "ca.crt": rootCertificates[0], ...files })) {
    if (content !== undefined) writeFileSync(join(folder, name), content);
  }
  return { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: "3", BERTH_SERVICE_ACCOUNT_DIR: folder };
}

async function expectRefusal(flags, processEnv, expected) {
  const error = await loadConnection(flags, { HOME: tempDir(), ...processEnv }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ConnectionError);
  expect(error.message).toMatch(expected);
  expect(describeError(error)).not.toContain(SECRET);
}

test("the flag comes before KUBECONFIG, the Pod's account and the home directory, and --master before all", async () => {
  const HOME = tempDir();
  mkdirSync(join(HOME, ".kube"));
  writeFileSync(join(HOME, ".kube", "config"), config({ port: 4 }));
  const everything = { HOME, ...pod(), KUBECONFIG: tempFile("config", config({ port: 2 })) };
  const kubeconfig = tempFile("config", config());
  const port = async (flags, processEnv) => (await loadConnection(flags, processEnv)).server.port;

  expect(await port({ kubeconfig }, everything)).toBe("1");
  expect(await port({}, everything)).toBe("2");
  expect(await port({}, { ...everything, KUBECONFIG: "" })).toBe("3");
  expect(await port({}, { HOME })).toBe("4");
  expect(await port({ kubeconfig, master: "127.0.0.1:5" }, everything)).toBe("5");
});

test("--context picks a context over the current one and the Pod's account, and a wrong one lists those there are", async () => {
  const contexts = ["c", "other"].map((name) => ({ name, context: { cluster: name, user: "u" } }));
  const clusters = ["c", "other"].map((name, index) => ({
    name,
    cluster: { server: `https://127.0.0.1:${index + 1}` },
  }));
  const HOME = tempDir();
  mkdirSync(join(HOME, ".kube"));
  const kubeconfig = join(HOME, ".kube", "config");
  writeFileSync(kubeconfig, config({ contexts, clusters } as object));

  expect((await loadConnection({ kubeconfig, context: "other" }, {})).server.port).toBe("2");
  expect((await loadConnection({ context: "other" }, { HOME, ...pod() })).server.port).toBe("2");
  await expectRefusal({ kubeconfig, context: "prod" }, {}, /^--context: .* no context "prod"; it has c, other$/);
});

test("a Pod in an IPv6 cluster finds its API server", async () => {
  expect((await loadConnection({}, pod({}, "::1"))).server.href).toBe("https://[::1]:3/");
});

test.each<[string, string | Uint8Array, RegExp]>([
  ["is empty", "", /not a kubeconfig/],
  ["is binary", Uint8Array.of(0, 200, 1), /UTF-8/],
  ["is broken YAML", `users:\n  - token: "${SECRET}\n x: [`, /not valid YAML: correct line \d/],
  ["has a cluster without a server", config({ cluster: { server: undefined } }), /needs a name and a server/],
  ["has no current context", config({ "current-context": "" } as object), /use-context/],
  ["lacks its cluster", config({ clusters: [] } as object), /lacks the cluster "k"/],
  ["lacks its user", config({ users: [] } as object), /lacks the user "u"/],
  ["asks for plain HTTP", config({ cluster: { server: "http://127.0.0.1:1" } }), /https:\/\/host:port/],
  ["has a password in its URL", config({ cluster: { server: `https://a:${SECRET}@127.0.0.1` } }), /host:port/],
  ["names a proxy", config({ cluster: { "proxy-url": "http://127.0.0.1:1" } }), /proxy-url/],
  ["impersonates", config({ user: { token: SECRET, as: "someone" } }), /impersonat/],
  ["names a missing CA", config({ cluster: { "certificate-authority": "gone.crt" } }), /cannot use .*gone\.crt/],
  ["holds a CA that is none", config({ cluster: { "certificate-authority-data": "AAAA" } }), /no PEM certificate/],
  ["holds a broken key", config({ user: { "client-key-data": btoa(SECRET) } }), /certificate and key/],
  ["names a missing token file", config({ user: { tokenFile: "gone" } }), /token file .*gone/],
  ["has a token of two lines", config({ user: { token: `${SECRET}\n${SECRET}` } }), /one line/],
  ["has an exec plugin that fails", config({ user: { exec: { command: "false" } } }), /exec command/],
  ["has an exec plugin that is missing", config({ user: { exec: { command: "./gone" } } }), /gone|exec command/],
])("a kubeconfig that %s is refused, with the fix and no secret", (_, content, expected) =>
  expectRefusal({ kubeconfig: tempFile("config", content) }, {}, expected),
);

test.each<[string, () => [object, object], RegExp]>([
  ["nothing at all", () => [{}, {}], /pass --kubeconfig/],
  ["a missing kubeconfig", () => [{ kubeconfig: join(tempDir(), "gone") }, pod()], /kubeconfig .*gone/],
  ["a KUBECONFIG of missing files", () => [{}, { ...pod(), KUBECONFIG: join(tempDir(), "gone") }], /names no file/],
  ["a --master that is no URL", () => [{ master: "a b" }, pod()], /--master must be/],
  ["a Pod without a token", () => [{}, pod({ token: undefined })], /automountServiceAccountToken/],
  ["a Pod with an empty token", () => [{}, pod({ token: "\n" })], /one line/],
  ["a Pod with an empty CA", () => [{}, pod({ "ca.crt": "" })], /no PEM certificate/],
])("%s is refused, and no other source is tried", (_, given, expected) => expectRefusal(...given(), expected));
