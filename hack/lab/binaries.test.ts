import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { machine } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { defer } from "../../test/support/cleanup.ts";
import { startCommand, tempDir } from "../../test/support/process.ts";

const THREE = ["etcd", "kube-apiserver", "kubectl"];
const TOOLS = "bash cksum cut dirname flock gzip mkdir mktemp mv realpath rm sha512sum tail tar touch uname cp";

/** A folder of programs that print where they came from. */
function programs(origin: string, names: string[], dir = tempDir()) {
  mkdirSync(dir, { recursive: true });
  for (const name of names) writeFileSync(join(dir, name), `#!/bin/sh\necho ${origin}\n`, { mode: 0o755 });
  return dir;
}

function micromamba(body: string) {
  const dir = tempDir();
  const script = `#!/bin/sh\nwhile [ "$1" != --prefix ]; do shift; done\n${body}\n`;
  writeFileSync(join(dir, "micromamba"), script, { mode: 0o755 });
  return dir;
}

/** A copy of the script on a machine with basic tools only, whose releases.txt points to a local server. */
async function bareMachine(downloader = "curl") {
  const [home, tools, packed] = [tempDir(), tempDir(), tempDir()];
  for (const tool of [...TOOLS.split(" "), downloader]) {
    symlinkSync(execFileSync("sh", ["-c", `command -v ${tool}`], { encoding: "utf8" }).trim(), join(tools, tool));
  }
  programs("release", THREE, join(packed, "bundle/bin"));
  const release = { body: execFileSync("tar", ["-cz", "-C", packed, "bundle"]), status: 200, downloads: 0 };
  const server = createServer((request, response) => {
    if (request.url === "/release") return void response.writeHead(302, { location: "/storage" }).end();
    release.downloads++;
    response.writeHead(release.status).end(release.body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => server.close());

  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/release`;
  const sum = createHash("sha512").update(release.body).digest("hex");
  const line = (arch: string, pinned: string) => `${arch} ${THREE.join()} bundle/bin ${url} ${pinned}\n`;
  writeFileSync(join(home, "releases.txt"), `# pins\n${line("other", "0")}${line(machine(), sum)}`);
  copyFileSync(join(import.meta.dirname, "binaries.sh"), join(home, "binaries.sh"));
  const cache = join(home, "a cache");

  async function run({ path = [] as string[], assets = "", wanted = [] as string[] } = {}) {
    const env = { PATH: [...path, tools].join(":"), KUBEBUILDER_ASSETS: assets, BERTH_CACHE: cache, no_proxy: "*" };
    const script = startCommand(join(home, "binaries.sh"), wanted, { env: { ...env, BERTH_IN_TREE: "" } });
    const { code } = await script.exited;
    const origin = (name: string) => String(execFileSync(name, { env: { PATH: script.stdout.trim() } })).trim();
    const offered = wanted[0] === "--in-tree" ? [script.stdout.trim()] : THREE;
    return { code, stderr: script.stderr, origins: code === 0 ? offered.map(origin).join() : script.stdout };
  }
  return { run, release, cached: () => readdirSync(cache).filter((name) => !name.endsWith(".lock")) };
}

test.each(["curl", "node"])("%s downloads a release once, however many ask for it", async (downloader) => {
  const { run, release } = await bareMachine(downloader);
  const results = [...(await Promise.all([run(), run(), run()])), await run()];
  expect(results.map(({ origins }) => origins)).toEqual(Array(4).fill("release,release,release"));
  expect(release.downloads).toBe(1);
});

test.each([
  ["has another checksum", "curl", { body: Buffer.from("something else") }, "does not have the SHA-512 pinned"],
  ["is not there", "curl", { status: 404 }, "on PATH or in KUBEBUILDER_ASSETS"],
  ["is not there", "node", { status: 404 }, "HTTP 404"],
])("a release that %s is reported with %s, and nothing is kept", async (_, downloader, fault, message) => {
  const { run, release, cached } = await bareMachine(downloader);
  Object.assign(release, fault);
  expect(await run()).toEqual({ code: 1, origins: "", stderr: expect.stringContaining(message) });
  expect(cached()).toEqual([]);
});

test("KUBEBUILDER_ASSETS comes before PATH, and together they spare a download", async () => {
  const { run, release } = await bareMachine();
  const found = await run({ assets: programs("assets", ["kube-apiserver"]), path: [programs("path", THREE)] });
  expect(found.origins).toBe("path,assets,path");
  expect(release.downloads).toBe(0);
});

test.each([
  ["kubectl", "release,release,release"],
  ["kube-apiserver", "release,path,release"],
])("a lone %s on PATH gives %s", async (lone, origins) => {
  const { run } = await bareMachine();
  expect(await run({ path: [programs("path", [lone])] })).toMatchObject({ origins });
});

test("micromamba comes before a download, and its result is cached", async () => {
  const { run, release } = await bareMachine();
  const working = micromamba(`mkdir "$2" && cp -r ${programs("conda", THREE)} "$2/bin"`);
  expect(await run({ path: [working] })).toMatchObject({ origins: "conda,conda,conda" });
  expect(await run()).toMatchObject({ origins: "conda,conda,conda", stderr: "" });
  expect(release.downloads).toBe(0);
});

test("what a failing micromamba leaves behind is not used", async () => {
  const { run } = await bareMachine();
  const failing = micromamba(`mkdir "$2" && cp -r ${programs("conda", THREE)} "$2/bin"; echo disk full; exit 1`);
  const found = await run({ path: [failing] });
  expect(found).toMatchObject({ origins: "release,release,release", stderr: expect.stringContaining("disk full") });
});

test.each([
  ["kube-proxy", "or install micromamba"],
  ["helm", 'cannot provide "helm"'],
])("asking for %s, which no release has, fails without a download", async (name, message) => {
  const { run, release } = await bareMachine();
  expect(await run({ wanted: [name] })).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  expect(release.downloads).toBe(0);
});

test("the in-tree provider needs micromamba once, and is kept apart from the other programs", async () => {
  const { run } = await bareMachine();
  const wanted = ["--in-tree"];
  expect(await run({ wanted })).toMatchObject({ code: 1, stderr: expect.stringContaining("set BERTH_IN_TREE") });
  const working = micromamba(`mkdir "$2" && cp -r ${programs("old", [...THREE, "kube-controller-manager"])} "$2/bin"`);
  expect(await run({ wanted, path: [working] })).toMatchObject({ origins: "old" });
  expect(await run({ wanted })).toMatchObject({ origins: "old", stderr: "" });
  expect(await run()).toMatchObject({ origins: "release,release,release" });
});

test("the shipped pins are whole, for both architectures", () => {
  const pins = readFileSync(join(import.meta.dirname, "releases.txt"), "utf8");
  expect(pins).toMatch(/^x86_64 \S+ \S+ https:\S+amd64\.tar\.gz [0-9a-f]{128}$/m);
  expect(pins).toMatch(/^aarch64 \S+ \S+ https:\S+arm64\.tar\.gz [0-9a-f]{128}$/m);
});
