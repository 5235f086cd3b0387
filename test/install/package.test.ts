import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { gatewayConfig, startCCM } from "../support/ccm.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { gatewayScene } from "../support/gateway-scene.ts";
import { objects } from "../support/objects.ts";
import { repository } from "../support/paths.ts";
import { startProgram, tempDir, tempFile } from "../support/process.ts";

const { bin, version } = JSON.parse(readFileSync(repository("package.json"), "utf8"));
const STALE = "dist/stale.js";

/** Without the checkout's tools on PATH or the settings of an npm that started the tests, which a user lacks too. */
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([key]) => !/^npm_(?!config_(registry|cache)$)/.test(key))),
  PATH: process.env.PATH?.replaceAll(/[^:]*node_modules[^:]*:/g, ""),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
};
const run = async (cwd: string, command: string, ...args: string[]) =>
  (await promisify(execFile)(command, args, { cwd, env })).stdout;

/** A repository of the checkout's files as they are now. Packing rebuilds dist/, which other tests are running from. */
async function copyOfCheckout() {
  const copy = tempDir();
  const listed = await run(repository(), "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of listed.split("\0").filter((one) => one && existsSync(repository(one)))) {
    cpSync(repository(file), join(copy, file));
  }
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.test", "-c", "commit.gpgsign=false"];
  for (const step of [["init"], ["add", "."], ["commit", "-qm", "Copy"]]) await run(copy, "git", ...identity, ...step);
  return copy;
}

/** In a copy of the example provider, as its guide says. */
async function installPacked(checkout: string, project: string) {
  symlinkSync(repository("node_modules"), join(checkout, "node_modules"));
  mkdirSync(join(checkout, "dist"));
  writeFileSync(join(checkout, STALE), "");
  await run(checkout, "npm", "pack");
  cpSync(repository("examples/provider"), project, { recursive: true });
  await run(project, "npm", "install", join(checkout, `berth-ccm-${version}.tgz`));
}

async function installFromGit(checkout: string, project: string) {
  writeFileSync(join(project, "package.json"), "{}");
  await run(project, "npm", "install", `git+file://${checkout}`);
}

const projects = { "npm pack": tempDir(), "a git URL": tempDir() };
let cluster: Cluster;

beforeAll(async () => {
  const checkout = await copyOfCheckout();
  [cluster] = await Promise.all([
    startCluster(),
    installPacked(checkout, projects["npm pack"]),
    installFromGit(checkout, projects["a git URL"]),
  ]);
});

test("without the build's tools, nothing is packed, and the fix is named", async () => {
  const bare = tempDir();
  cpSync(repository("package.json"), join(bare, "package.json"));
  await expect(run(bare, "npm", "pack")).rejects.toThrow("run npm ci first");
  expect(readdirSync(bare)).toEqual(["package.json"]);
});

describe.each(Object.entries(projects))("installed from %s", (_source, project) => {
  const installed = (name: string) => join(project, "node_modules/.bin", name);
  const home = join(project, "node_modules/berth-ccm");

  test("the package holds a fresh build, its types and the manifests, and nothing of the tests", () => {
    const files = readdirSync(home, { recursive: true, encoding: "utf8" }).filter(
      (one) => !one.startsWith("node_modules"),
    );
    expect(files).toEqual(expect.arrayContaining(["LICENSE", "dist/index.d.ts", "manifests/rbac.yaml"]));
    expect(files).not.toContain(STALE);
    expect(files.filter((file) => /\.test\.|testdata|(^|\/)test\/|(?<!\.d)\.ts$/.test(file))).toEqual([]);
  });

  test.each(Object.keys(bin).filter((name) => name !== "berth-ipam"))("%s runs", async (name) => {
    expect(await run(project, installed(name), "--version")).toContain(version);
  });

  test("berth-ipam runs, and so does the bundle that berth-node installs", async () => {
    for (const command of [[installed("berth-ipam")], ["node", join(home, "dist/cmd/berth-ipam/bundle.cjs")]]) {
      const plugin = startProgram("berth-ipam", [], { command, env: { CNI_COMMAND: "VERSION" } });
      await plugin.exited;
      expect(JSON.parse(plugin.stdout).supportedVersions).toContain("1.0.0");
    }
  });

  test.each([
    ["berth-gateway", "--config: missing"],
    ["berth-node", "--node-name"],
  ])("%s loads its modules and reads its settings", async (name, complaint) => {
    const agent = startProgram(name, [], { command: [installed(name)], cwd: project, env: { NODE_NAME: undefined } });
    expect((await agent.exited).code).toBe(2);
    expect(agent.stderr).toContain(complaint);
  });

  test("berth-ccm initialises a Node and serves a Service", async () => {
    const scene = await gatewayScene(cluster);
    const { cloud, agent, kube } = scene;
    await kube.deleteNode("n1");
    const server = await cloud.createServer("worker");
    await kube.createNode("worker");
    const config = gatewayConfig(cloud, [agent]);
    await startCCM({ cluster, cloud, config, command: [installed("berth-ccm")], credentials: "kubeconfig" });

    await expect.poll(() => kube.initializedNode("worker")).toMatchObject({ spec: { providerID: server.providerID } });
    expect([await scene.serve("web")]).toEqual((await cloud.floatingIPs()).map((one) => one.floating_ip_address));
    expect(scene.forwarded()).toEqual(["default/web"]);
  });
});

describe("the example provider", () => {
  const project = projects["npm pack"];
  const command = [process.execPath, join(project, "dist/main.js")];
  const flags = (file: string) => ["--cloud-provider=inventory", `--cloud-config=${file}`];

  // Strictly, and without skipLibCheck, so the package's own declarations are checked too.
  beforeAll(() => run(project, "npm", "run", "build"));

  test("initialises a Node", async () => {
    const kube = objects(cluster);
    await kube.createNode("worker-1");
    await startCCM({ cluster, command, args: flags(join(project, "machines.json")) });
    await expect
      .poll(() => kube.initializedNode("worker-1"))
      .toMatchObject({
        metadata: { labels: { "topology.kubernetes.io/zone": "rack-a", "node.kubernetes.io/instance-type": "large" } },
        spec: { providerID: "inventory://worker-1" },
        status: {
          addresses: [
            { type: "InternalIP", address: "10.0.0.11" },
            { type: "ExternalIP", address: "203.0.113.11" },
          ],
        },
      });
  });

  test("names the mistake in an inventory, and does not start", async () => {
    const file = tempFile("machines.json", '\uFEFF[{ "name": "a", "internalIP": "10.0.0" }]');
    const args = [...flags(file), "--secure-port=0", "--leader-elect=false"];
    const provider = startProgram("berth-ccm", args, { command, env: cluster.inClusterEnv });
    expect((await provider.exited).code).toBe(1);
    expect(provider.stderr).toMatch(/machines\.json.*machine 1: internalIP is .*10\.0\.0.*not an IP address/);
  });
});
