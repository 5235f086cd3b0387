import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { SHARDS, shardOf } from "../../pkg/controllers/notify/entry.ts";
import { occmAccount } from "../support/accounts.ts";
import { ready, startCCM } from "../support/ccm.ts";
import { startCloud } from "../support/cloud.ts";
import { startCluster } from "../support/cluster.ts";
import { metric } from "../support/nodes.ts";
import { objects } from "../support/objects.ts";
import { repository } from "../support/paths.ts";
import { freePort, startCommand, tempDir, until } from "../support/process.ts";
import { startReceiver, URL_TOKEN } from "../support/receiver.ts";

const LEDGERS = "/api/v1/namespaces/berth-ccm/configmaps";
const DOWN_AFTER_MS = 3000;

let cluster, cloud, k8s, ccm, ops, stuck, manual, sinks;

/** Under a list of controllers that was written for another manager. */
async function start(options = {}) {
  const args = [
    "--controllers=cloud-node,cloud-node-lifecycle",
    "--node-monitor-period=200ms",
    "--cluster-name=prod",
    "--authorization-always-allow-paths=/healthz,/readyz,/metrics",
  ];
  const config = { notifications: { downAfter: `${DOWN_AFTER_MS}ms`, sinks } };
  ccm = await ready(await startCCM({ cluster, cloud, config, args, outlivesTest: true, ...options }));
}

/** The receiver in the manual, as it is printed there. */
async function startManualReceiver(secretFile: string) {
  const [folder, port] = [tempDir(), await freePort()];
  const [, source] = /```js\n(.*?)```/s.exec(readFileSync(repository("docs/notifications.md"), "utf8"));
  writeFileSync(join(folder, "receiver.mjs"), source);
  symlinkSync(repository("node_modules"), join(folder, "node_modules"));
  const args = ["receiver.mjs", secretFile, "127.0.0.1", String(port)];
  const program = startCommand(process.execPath, args, { cwd: folder, outlivesTest: true });
  await until("the manual's receiver", () => program.output.includes("listening"));
  return Object.assign(program, { url: `http://127.0.0.1:${port}` });
}

async function machine(name: string, options = {}) {
  const server = await cloud.createServer(name);
  const node = await k8s.createNode(name, { initialized: true, providerID: server.providerID, ...options });
  return { ...server, uid: node.metadata.uid };
}

const about = (name: string, events = ops.events) => events.filter(({ subject }) => subject === name);
const typesOf = (name: string) => about(name).map(({ type }) => type.replace("dev.berth-ccm.node.", ""));
const told = (name: string, ...types: string[]) => expect.poll(() => typesOf(name)).toEqual(types);
const tried = (name: string) =>
  about(
    name,
    ops.attempts.map(({ event }) => event),
  );
const shardPath = (name: string) => `${LEDGERS}/berth-ledger-ops-${shardOf(name)}`;
const stored = async (name: string) => (await cluster.api("GET", shardPath(name))).data["ledger.json"];

beforeAll(async () => {
  [cluster, cloud, ops, stuck] = await Promise.all([
    startCluster(),
    startCloud("simulator", { settleMs: 0 }),
    startReceiver(),
    startReceiver(),
  ]);
  k8s = objects(cluster);
  manual = await startManualReceiver(ops.secretFile);
  stuck.answer = () => "hang";
  sinks = [
    { name: "stuck", url: stuck.url, secretFile: stuck.secretFile, timeout: "1s" },
    { name: "ops", url: ops.url, secretFile: ops.secretFile },
    { name: "manual", url: manual.url, secretFile: ops.secretFile, events: ["node.ready"], nodeSelector: "pool=gpu" },
  ];
  await machine("old");
  await start();
  await until("the ledgers", async () => (await cluster.api("GET", LEDGERS)).items.length === 3 * SHARDS);
});

test("a Node's life reaches a sink in order while another hangs, and a Node older than the ledger goes untold", async () => {
  const { id, uid, providerID, address } = await machine("life", { initialized: false, ready: false });
  await told("life", "initialized");
  await k8s.setReady("life", true);
  await told("life", "initialized", "ready");
  await k8s.setReady("life", "Unknown");
  await told("life", "initialized", "ready", "down");
  await cloud.stopServer(id);
  await told("life", "initialized", "ready", "down", "shutdown");
  await k8s.deleteNode("life");
  await told("life", "initialized", "ready", "down", "shutdown", "deleted");

  const events = about("life");
  expect(events.map((event) => event.id)).toEqual([1, 2, 3, 4, 5].map((sequence) => `${uid}-${sequence}`));
  expect(events[2]).toMatchObject({
    source: "/clusters/prod",
    data: { node: "life", providerID, internalIP: address, severity: "warning", serverStatus: "ACTIVE", sequence: 3 },
  });
  expect(events[3].data.serverStatus).toBe("SHUTOFF");
  expect([about("old"), ops.invalid]).toEqual([[], []]);
  await expect.poll(() => stored("life")).not.toContain(uid);
});

test("the sink that hangs is retried, and shows in the log and metrics without its URL or secret", async () => {
  await expect.poll(() => stuck.attempts.length).toBeGreaterThan(1);
  expect(new Set(stuck.attempts.map(({ event }) => event.id)).size).toBe(1);
  expect(await metric(ccm, "berth_notifications_pending", 'sink="stuck"')).toBe(1);
  expect(await metric(ccm, "berth_notification_attempts_total", 'sink="ops"')).toBe(5);
  expect(ccm.output).toMatch(/Cannot deliver.*sink="stuck".*did not finish/);
  const shown = ccm.output + (await ccm.get("/metrics")).body;
  for (const secret of [URL_TOKEN, stuck.secret.slice(6), ops.secret.slice(6)]) expect(shown).not.toContain(secret);
});

test("a flap shorter than downAfter sends nothing", async () => {
  await machine("flap");
  await told("flap", "initialized", "ready");
  await k8s.setReady("flap", false);
  await k8s.setReady("flap", true);
  await k8s.setReady("old", false);
  await told("old", "down");
  await k8s.deleteNode("flap");
  await told("flap", "initialized", "ready", "deleted");
});

test("the manual's receiver prints the events of the types and Nodes that it selected", async () => {
  await machine("gpu", { labels: { pool: "gpu" } });
  await expect.poll(() => manual.stdout).toBe("listening\ndev.berth-ccm.node.ready gpu\n");
});

test("a ConfigMap that is edited or deleted under a running berth costs no event and no sequence", async () => {
  await machine("edited");
  await told("edited", "initialized", "ready");
  await expect.poll(() => stored("edited")).not.toContain("pending");
  await cluster.api("PATCH", shardPath("edited"), { metadata: { labels: { backup: "yes" } } });
  await k8s.setReady("edited", false);
  await told("edited", "initialized", "ready", "down");
  await expect.poll(() => stored("edited")).not.toContain("pending");
  expect((await cluster.api("GET", shardPath("edited"))).metadata.labels).toEqual({ backup: "yes" });
  await cluster.api("DELETE", shardPath("edited"));
  await k8s.setReady("edited", true);
  await told("edited", "initialized", "ready", "down", "ready");
  expect(about("edited")[3].data.sequence).toBe(4);
});

test("a ledger from a newer berth is left alone and holds up only its own Nodes, until it is repaired", async () => {
  expect(shardOf("held")).not.toBe(shardOf("free"));
  const [sound, newer] = [await stored("held"), '{"version":2}'];
  await cluster.api("PATCH", shardPath("held"), { data: { "ledger.json": newer } });
  await machine("held");
  await expect.poll(() => ccm.output).toMatch(/berth-ledger-ops-\d+ is left as it is, because a newer berth/);
  await machine("free");
  await told("free", "initialized", "ready");
  expect([await stored("held"), tried("held")]).toEqual([newer, []]);
  expect(await metric(ccm, "berth_notification_ledger_failing")).toBe(1);
  await cluster.api("PATCH", shardPath("held"), { data: { "ledger.json": sound } });
  await told("held", "initialized", "ready");
});

test("killed between recording and delivering, berth sends the same event again, and then what it missed", async () => {
  ops.answer = () => "hang";
  await machine("crash");
  await expect.poll(() => tried("crash")).toHaveLength(1);
  await ccm.stop("SIGKILL");
  await k8s.deleteNode("crash");
  await machine("crash");
  ops.answer = () => ({ status: 204 });
  await start();
  await told("crash", "initialized", "deleted", "initialized", "ready");
  expect(about("crash")[0]).toEqual(tried("crash")[0]);
  expect(tried("crash")).toHaveLength(5);
});

test("under OCCM's role the log names the missing right once, and Nodes are still initialised", async () => {
  await ccm.stop();
  sinks = sinks.filter(({ name }) => name === "ops");
  await start({ env: (await occmAccount(cluster)).env });
  await machine("late", { initialized: false });
  await expect.poll(() => k8s.initializedNode("late")).toBeDefined();
  await expect.poll(() => metric(ccm, "berth_notification_ledger_failing")).toBeGreaterThan(0);
  await expect.poll(() => ccm.output.match(/grant get, create and update on configmaps/g)).toHaveLength(1);
  expect(tried("late")).toEqual([]);
});
