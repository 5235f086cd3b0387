import { chownSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { runInNewContext } from "node:vm";
import { beforeAll, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { loadAgentConfig } from "../../pkg/config/load-agent.ts";
import { Gateways } from "../../pkg/loadbalancer/agents/gateways.ts";
import { newKey, newSecretFile } from "../support/agent.ts";
import { frontend } from "../support/agent-fixtures.ts";
import { defer } from "../support/cleanup.ts";
import { testEnvironment } from "../support/environment.ts";
import { connect, createNetns } from "../support/netns.ts";
import { GATEWAY_PORT, runGatewayIn } from "../support/netns-gateway.ts";
import { endpoints, v4 } from "../support/netns-site.ts";
import { ask, startBackend } from "../support/netns-traffic.ts";
import { outputOf, packaged, publicDir } from "../support/packaging.ts";
import { tempFile } from "../support/process.ts";

/** Stands for the gateway's `/`. */
const root = publicDir();
const home = join(root, "opt/berth-gateway");
const shipped = (name: string) => readFileSync(join(home, "share", name), "utf8");
const setting = (key: string) => new RegExp(`^${key}=(.*)`, "m").exec(shipped("berth-gateway.service"))?.[1] ?? "";
let tarball: string;

beforeAll(async () => {
  tarball = await packaged("gateway");
  for (const folder of ["opt", "etc"]) mkdirSync(join(root, folder));
  await outputOf(["tar", "-xzf", tarball, "-C", join(root, "opt")]);
});

/** The user and the capabilities that the unit names, as setpriv takes them. */
async function unitsRights() {
  await outputOf(["systemd-sysusers", `--root=${root}`, "--inline", shipped("berth-gateway.sysusers").trim()]);
  const accounts = readFileSync(join(root, "etc/passwd"), "utf8").split("\n");
  const [, , uid, gid] = accounts.find((line) => line.startsWith(`${setting("User")}:`))?.split(":") ?? [];
  const only = (key: string) => `-all,${setting(key).toLowerCase().replaceAll("cap_", "+").replaceAll(" ", ",")}`;
  const flags = [
    `--reuid=${uid}`,
    `--regid=${gid}`,
    "--clear-groups",
    "--no-new-privs",
    `--bounding-set=${only("CapabilityBoundingSet")}`,
    ...["inh", "ambient"].map((set) => `--${set}-caps=${only("AmbientCapabilities")}`),
  ];
  return { uid: Number(uid), gid: Number(gid), flags };
}

/** A folder for PATH with only these commands. */
async function pathWith(...commands: string[]) {
  const folder = publicDir();
  for (const name of commands) {
    symlinkSync((await outputOf(["sh", "-c", 'command -v "$0"', name])).trim(), join(folder, name));
  }
  return folder;
}

test("the tarball matches its checksum, and holds the gateway and its licences but no other program", async () => {
  expect(await outputOf(["sha256sum", "--check", `${tarball}.sha256`], { cwd: dirname(tarball) })).toMatch(/: OK\n$/);
  const files = readdirSync(home, { recursive: true, encoding: "utf8" });
  expect(files).toEqual(expect.arrayContaining(["LICENSE", "runtime/LICENSE", "node_modules/yaml/LICENSE"]));
  expect(files.filter((file) => /@kubernetes|@grpc|pkg\/(openstack|kube|controllers)/.test(file))).toEqual([]);
});

test("with the unit's user and capabilities, and no Node.js on PATH, it forwards a connection", async () => {
  const [client, backend] = [await createNetns("client"), await createNetns("backend")];
  const host = await createNetns("gateway", { forwarding: true });
  await connect(client, ["10.1.0.2/24"], host, ["10.1.0.1/24"]);
  await connect(host, ["10.2.0.1/24"], backend, ["10.2.0.10/24"]);
  await client.route("default", "10.1.0.1");

  const { uid, gid, flags } = await unitsRights();
  const [config, secretFile, stateDir] = ["etc/gateway.yaml", "etc/secret", "state"].map((path) => join(root, path));
  writeFileSync(config, stringify({ listen: { address: "127.0.0.1", port: GATEWAY_PORT }, secretFile, stateDir }));
  writeFileSync(secretFile, newKey());
  mkdirSync(stateDir);
  chownSync(stateDir, uid, gid);
  const path = await pathWith("nft", "conntrack", "readlink");
  const command = ["setpriv", ...flags, "env", "-i", `PATH=${path}`, root + setting("ExecStart").split(" ")[0]];
  const [gateway] = await Promise.all([runGatewayIn(host, config, {}, command), startBackend(backend, [8080])]);

  const secret = { kind: "file", path: secretFile } as const;
  const gateways = new Gateways({ agents: [gateway], secret, tokenLifetimeMs: 60_000 }, testEnvironment(), "one");
  gateways.setService("a/web", [frontend(80, { backends: endpoints(["10.2.0.10", 8080]) })]);
  const stopping = new AbortController();
  const running = gateways.run(stopping.signal);
  defer(() => (stopping.abort(), running));
  await expect.poll(() => gateways.delivery("a/web").accepted).toBe(1);

  expect(await ask(client, v4.address, 80)).toEqual(["10.2.0.10 8080"]);
  const status = readFileSync(`/proc/${gateway.program.pid}/status`, "utf8");
  expect(status).toMatch(new RegExp(`^Uid:\\t${uid}\\t.*^CapEff:\\t0+1000$`, "ms"));
  expect(await gateway.program.stop()).toEqual({ code: 0, signal: null });
  expect(gateway.program.output).not.toMatch(/Cannot tell|UDP flows will stay/);
  expect(readdirSync(stateDir)).toContain("table.json");
});

test("systemd finds no fault in the unit, and rates its exposure at 2.0 of 10 at most", async () => {
  const unit = tempFile("berth-gateway.service", shipped("berth-gateway.service").replace("=/opt/", `=${root}/opt/`));
  // An unknown key or a bad value is only a warning.
  expect(await outputOf(["sh", "-c", 'systemd-analyze verify "$0" 2>&1', unit])).not.toContain("berth-gateway");
  expect(await outputOf(["systemd-analyze", "security", "--offline=true", "--threshold=20", unit])).toContain(" OK");
});

test("the polkit rule lets the unit's user reload keepalived, and nothing else", () => {
  const rules: ((action: object, subject: object) => unknown)[] = [];
  const polkit = { addRule: (rule) => rules.push(rule), Result: { YES: true } };
  runInNewContext(shipped("berth-gateway.rules"), { polkit });
  const may = (user: string, verb: string, unit: string) =>
    rules[0]({ id: "org.freedesktop.systemd1.manage-units", lookup: (key) => ({ verb, unit })[key] }, { user });
  expect(may(setting("User"), "reload-or-try-restart", "keepalived.service")).toBe(true);
  expect(may(setting("User"), "stop", "keepalived.service")).toBeUndefined();
  expect(may(setting("User"), "reload", "ssh.service")).toBeUndefined();
  expect(may("nobody", "reload", "keepalived.service")).toBeUndefined();
});

test("the cloud-init example writes a file that berth-gateway accepts, and fits the unit and the tarball", async () => {
  const { write_files, runcmd } = parse(shipped("cloud-init.yaml"));
  const written = (path: string): string => write_files.find((file) => file.path === path).content;
  const text = written(setting("ExecStart").split("--config=")[1]);
  const { secretFile } = parse(text);
  const { config, warnings } = await loadAgentConfig(tempFile("a.yaml", text.replace(secretFile, newSecretFile())));
  const configFile = `/run/${setting("RuntimeDirectory")}/keepalived.conf`;
  expect(warnings).toEqual([]);
  expect(config).toMatchObject({ stateDir: `/var/lib/${setting("StateDirectory")}`, failover: { configFile } });
  expect(written("/etc/keepalived/keepalived.conf")).toBe(`include ${configFile}*\n`);

  const installer = written(runcmd[0][0]);
  expect(installer).toContain(`-g ${setting("User")} /dev/stdin ${secretFile}`);
  expect(readdirSync(join(home, "share"))).toEqual(
    expect.arrayContaining([...(installer.match(/(?<=-m 644 )\S+/g) ?? ["none"])]),
  );
  expect(await outputOf(["shellcheck", tempFile("installer", installer)])).toBe("");
});
