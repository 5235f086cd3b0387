import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { startCCM } from "../support/ccm.ts";
import { startCloud } from "../support/cloud.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { createNetns } from "../support/netns.ts";
import { objects } from "../support/objects.ts";
import { outputOf, packaged } from "../support/packaging.ts";
import { repository } from "../support/paths.ts";

// No container engine runs here. The files are the image's, and its settings are read from the Containerfile.
const containerfile = readFileSync(repository("Containerfile"), "utf8");
const instructions = (name: string) => containerfile.match(new RegExp(`(?<=^${name} ).*`, "gm")) ?? [];
const [USER] = instructions("USER");
const HOME = "/usr/lib/berth";

let root: string;
let cluster: Cluster;

beforeAll(async () => {
  [root, cluster] = await Promise.all([packaged("image"), startCluster()]);
  writeFileSync(join(root, "dev/null"), "");
});

/** What a container runtime would do: a read-only root with /proc and /dev/null. Root gets a volume at /run. */
function contained(user: string, command: string[], env: string[] = []) {
  const mounts = `mount --bind -o ro "$0" "$0" && mount -t proc proc "$0/proc" && mount --bind /dev/null "$0/dev/null"`;
  const volume = user === "0:0" ? ` && mount -t tmpfs tmpfs "$0/run"` : "";
  const enter = ["chroot", `--userspec=${user}`, root, "/usr/bin/env", "-i", ...instructions("ENV"), ...env];
  return ["unshare", "--mount", "sh", "-c", `${mounts}${volume} && exec "$@"`, root, ...enter, ...command];
}

test("the Containerfile ships what the script assembles, as a user other than root, and with no entry point", async () => {
  expect(instructions("RUN")).toContain("hack/package.sh image /image");
  expect(containerfile.split("FROM scratch")[1].match(/^(COPY|ADD|RUN|ENTRYPOINT) .*/gm)).toEqual([
    "COPY --from=build /image /",
  ]);
  const command = JSON.parse(instructions("CMD")[0]);
  expect(await outputOf(contained(USER, [...command, "--version"]))).toMatch(/^berth-ccm \d/);
  expect(await outputOf(contained(USER, ["node", "-p", "process.getuid()"]))).toBe("65532\n");
  await expect(outputOf(contained("0:0", ["sh", "-c", ": > /file"]))).rejects.toThrow("Read-only file system");
});

test("at OCCM's path, with no right to write, berth-ccm initialises a Node", async () => {
  const [cloud, kube] = [await startCloud("simulator"), objects(cluster)];
  const server = await cloud.createServer("worker");
  await kube.createNode("worker");
  const { BERTH_SERVICE_ACCOUNT_DIR: account, ...inCluster } = cluster.inClusterEnv;
  cpSync(account, join(root, "run/secrets/kubernetes.io/serviceaccount"), { recursive: true });
  mkdirSync(join(root, "etc/config"));
  writeFileSync(join(root, "etc/config/cloud.conf"), cloud.cloudConf());

  const env = Object.entries(inCluster).map((pair) => pair.join("="));
  const ccm = await startCCM({
    cluster,
    command: contained(USER, ["/bin/openstack-cloud-controller-manager"], env),
    args: ["--cloud-provider=openstack", "--cloud-config=/etc/config/cloud.conf"],
    leaderElect: true,
  });
  await expect.poll(() => kube.initializedNode("worker")).toMatchObject({ spec: { providerID: server.providerID } });
  expect(await ccm.stop()).toEqual({ code: 0, signal: null });
});

test("berthctl and berth-node run, also as OCCM's user, and every module finds what it imports", async () => {
  for (const name of ["berthctl", "berth-node"]) {
    expect(await outputOf(contained("1001:1001", [name, "--help"]))).toContain(`Usage: ${name}`);
  }
  const modules = readdirSync(join(root, HOME, "dist/pkg"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".js"))
    .map((file) => `${HOME}/dist/pkg/${file}`);
  const load = "Promise.all(process.argv.slice(1).map((file) => import(file))).then((all) => console.log(all.length))";
  expect(await outputOf(contained(USER, ["node", "-e", load, ...modules]))).toBe(`${modules.length}\n`);
});

test("berth-node has its tools, and can install a berth-ipam that runs", async () => {
  const { name: netns } = await createNetns("image");
  const install = `
    const from = (file) => import("${HOME}/dist/pkg/" + file);
    const { systemClock } = await from("runtime/clock.js");
    const { describeRelease } = await from("nodeagent/cni/release.js");
    const release = await describeRelease("${HOME}/dist/cmd/berth-ipam/bundle.cjs", systemClock);
    await (await from("nodeagent/cni/install.js")).install(release, "/run/cni", systemClock);`;
  const script = `ip -json link show lo; nft add table ip probe; nft list tables
    node --input-type=module -e "$0"; CNI_COMMAND=VERSION /run/cni/berth-ipam`;
  const output = await outputOf(contained("0:0", ["sh", "-ec", script, install]), { netns });
  expect(output).toMatch(/"ifname":"lo".*table ip probe.*supportedVersions/s);
});

test("the image credits what it carries, and holds no tool of the build", () => {
  const credits = ["doc/node/LICENSE", "doc/libc6/copyright", "doc/nftables/copyright", "common-licenses/GPL-2"];
  expect(credits.filter((file) => !existsSync(join(root, "usr/share", file)))).toEqual([]);
  expect(readFileSync(join(root, "var/lib/dpkg/status.d/libc6"), "utf8")).toMatch(/^Version: \d/m);
  expect(readdirSync(join(root, HOME, "node_modules")).filter((name) => /typescript|esbuild/.test(name))).toEqual([]);
});
