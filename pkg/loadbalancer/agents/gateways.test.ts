import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { fc } from "../../../test/support/seeded.ts";
import { newKey, startRecordingAgent } from "../../../test/support/agent.ts";
import { frontend, newCertificate, tableEdits } from "../../../test/support/agent-fixtures.ts";
import { brisk, controller } from "../../../test/support/gateways.ts";
import { tempFile } from "../../../test/support/process.ts";
import { systemClock } from "../../runtime/clock.ts";

/** A running controller whose one Service has reached one gateway. */
async function serving() {
  const agent = await startRecordingAgent();
  const gateways = controller([agent]);
  gateways.setService("a/web", [frontend(80)]);
  const stop = gateways.start();
  await gateways.delivered("a/web");
  return { agent, gateways, stop };
}

test("the first push is the whole table, and a removal counts only once it has arrived", async () => {
  const agent = await startRecordingAgent();
  const gateways = controller([agent]);
  gateways.setNodes(["10.0.0.2", "10.0.0.1", "10.0.0.2", "FD00:0::1"]);
  gateways.setService("a/web", [frontend(80)]);
  gateways.setService("a/gone", undefined);
  expect(gateways.delivery("a/gone")).toEqual({ accepted: 0, agents: 1, problems: [], warnings: [] });
  gateways.start();
  await gateways.delivered("a/gone");
  expect(agent.history).toEqual([
    { nodes: ["10.0.0.1", "10.0.0.2", "fd00::1"], services: { "a/web": [frontend(80)] } },
  ]);
  expect(gateways.told).toEqual(["a/web", "a/gone"]);
});

test("a burst of changes is one delta, and setting the same again sends nothing", async () => {
  const { agent, gateways } = await serving();
  for (let round = 0; round < 2; round++) {
    for (let port = 1000; port < 1100; port++) gateways.setService(`a/s${port}`, [frontend(port)]);
    gateways.setNodes(["10.0.0.1"]);
    await gateways.delivered("a/s1099");
  }
  const beats = await gateways.pushes("heartbeat");
  await expect.poll(() => gateways.pushes("heartbeat")).toBeGreaterThan(beats + 1);
  expect([await gateways.pushes("full"), await gateways.pushes("delta"), agent.history.length]).toEqual([1, 1, 2]);
});

test("a hung gateway delays no other, and its answer does not settle a later change", async () => {
  const hung = await startRecordingAgent();
  const well = await startRecordingAgent({ secretFile: hung.secretFile });
  const gateways = controller([hung, well]);
  gateways.start();
  await gateways.delivered("a/web");
  const release = hung.hold();
  for (const port of [80, 81]) {
    gateways.setService("a/web", [frontend(port)]);
    await gateways.delivered("a/web", 1);
  }
  expect(well.table()?.services).toEqual({ "a/web": [frontend(81)] });
  release();
  await gateways.delivered("a/web");
  expect(hung.table()).toEqual(well.table());
});

test("a refused push is reported once, for its own keys only, and retried unasked", async () => {
  const { agent, gateways } = await serving();
  agent.refuse(true);
  gateways.setService("a/new", [frontend(81)]);
  await expect.poll(() => gateways.pushes("heartbeat", "failed")).toBeGreaterThan(2);
  expect(gateways.delivery("a/new").problems).toEqual([expect.stringMatching(/gateway http.*told to refuse/)]);
  expect(gateways.delivery("a/web")).toEqual({ accepted: 1, agents: 1, problems: [], warnings: [] });
  expect(gateways.told).toEqual(["a/web", "a/new"]);
  agent.refuse(false);
  await gateways.delivered("a/new");
  expect(gateways.told).toEqual(["a/web", "a/new", "a/new"]);
});

test("a request that gets no answer is given up at its deadline, and the change is sent again", async () => {
  const agent = await startRecordingAgent();
  const after = (ms: number, callback: () => void) => brisk.after(ms === 10_000 ? 2000 : ms, callback);
  const gateways = controller([agent], { clock: { ...brisk, after } });
  gateways.start();
  await gateways.delivered("a/web");
  const release = agent.hold();
  gateways.setService("a/web", [frontend(80)]);
  await expect.poll(() => JSON.stringify(gateways.delivery("a/web").problems)).toContain("did not finish within 10 s");
  release();
  await gateways.delivered("a/web");
  expect(agent.table()?.services).toEqual({ "a/web": [frontend(80)] });
});

test("a rebuilt gateway gets the table though nothing has changed", async () => {
  const { agent } = await serving();
  await agent.restart();
  await expect.poll(() => agent.table()?.services).toEqual({ "a/web": [frontend(80)] });
});

test("a deposed leader cannot undo its successor's table", async () => {
  const { agent, gateways: deposed } = await serving();
  const successor = controller([agent]);
  successor.setService("a/web", [frontend(443)]);
  successor.start();
  await successor.delivered("a/web");
  deposed.setService("a/web", undefined);
  await expect.poll(() => deposed.delivery("a/web").problems.join()).toContain("superseded");
  expect(agent.table()?.services).toEqual({ "a/web": [frontend(443)] });
});

test("another cluster cannot take a gateway that has Services, even after it reboots, but can take an empty one", async () => {
  const { agent, gateways } = await serving();
  await agent.restart({ keepState: true });
  const other = controller([agent], { cluster: "two" });
  other.setService("b/web", [frontend(81)]);
  other.start();
  await expect.poll(() => other.delivery("b/web").problems.join()).toContain("--cluster-id=one");
  expect(agent.table()?.services).toEqual({ "a/web": [frontend(80)] });
  gateways.setService("a/web", undefined);
  await other.delivered("b/web");
});

test("a leader whose clock is behind its predecessor's takes over once that one is silent", async () => {
  const { agent, stop } = await serving();
  await stop();
  const clock = { ...brisk, now: () => Date.now() - 30_000, monotonic: () => performance.now() * 50 };
  const successor = controller([agent], { clock });
  successor.start();
  await successor.delivered("a/web");
  expect(await successor.pushes("heartbeat", "superseded")).toBeGreaterThan(1);
  expect(agent.table()?.services).toEqual({});
});

test("an invalid Service keeps its last frontends and holds up no other", async () => {
  const { agent, gateways } = await serving();
  gateways.setService("a/web", [frontend(0)]);
  gateways.setService("a/other", [frontend(81)]);
  await gateways.delivered("a/other");
  expect(gateways.delivery("a/web")).toMatchObject({ accepted: 0, problems: [expect.stringContaining("[0].port")] });
  expect(agent.table()?.services).toEqual({ "a/web": [frontend(80)], "a/other": [frontend(81)] });
});

test("a port stays with the Service that had it, and passes on when that lets go", async () => {
  const { agent, gateways } = await serving();
  gateways.setService("a/late", [frontend(80)]);
  expect(gateways.delivery("a/late").problems).toEqual(["TCP port 80 of 10.100.0.1 is in use by a/web"]);
  gateways.setService("a/web", undefined);
  await gateways.delivered("a/late");
  expect(agent.table()?.services).toEqual({ "a/late": [frontend(80)] });
  expect(gateways.told).toContain("a/late");
});

test("keys rotate with no restart and no refusal", async () => {
  const [old, fresh] = [newKey(), newKey()];
  const agent = await startRecordingAgent({ secretFile: tempFile("secret", old) });
  const secretFile = tempFile("secret", old);
  const gateways = controller([agent], { secretFile, clock: systemClock });
  gateways.start();
  await gateways.delivered("a/web");
  const steps = [
    [agent.secretFile, `${old}\n${fresh}`],
    [secretFile, fresh],
    [agent.secretFile, fresh],
  ];
  for (const [index, [file, keys]] of steps.entries()) {
    writeFileSync(file, keys);
    gateways.setService("a/web", [frontend(80 + index)]);
    await gateways.delivered("a/web");
  }
  expect([await gateways.pushes("delta"), await gateways.pushes("delta", "forged")]).toEqual([3, 0]);
});

test("over TLS, only a gateway that caFile vouches for gets the table", async () => {
  const tls = newCertificate();
  const agent = await startRecordingAgent({ tls });
  const wary = controller([agent], { caFile: newCertificate().certFile });
  wary.start();
  await expect.poll(() => wary.delivery("a/web").problems.join()).toContain("certificate");
  expect(agent.table()).toBeUndefined();
  const trusting = controller([agent], { caFile: tls.certFile });
  trusting.start();
  await trusting.delivered("a/web");
});

test("any run of deltas leaves the table that one full push gives", async () => {
  const stepwise = await startRecordingAgent();
  const { secretFile } = stepwise;
  const atOnce = await startRecordingAgent({ secretFile });
  const property = fc.asyncProperty(tableEdits, async (edits) => {
    const [first, second] = [controller([stepwise]), controller([atOnce])];
    const stopFirst = first.start();
    for (const { key, frontends, nodes } of edits) {
      for (const gateways of [first, second]) {
        gateways.setService(key, frontends);
        if (nodes) gateways.setNodes(nodes);
      }
      await new Promise((resolve) => setImmediate(resolve));
      if (frontends.length % 2 === 0) await first.delivered("a/absent");
    }
    const stopSecond = second.start();
    for (const gateways of [first, second]) {
      gateways.setService("a/last", [frontend(9)]);
      await gateways.delivered("a/last");
    }
    await Promise.all([stopFirst(), stopSecond()]);
    expect(stepwise.table()).toEqual(atOnce.table());
    expect(await first.pushes("full")).toBe(1);
  });
  await fc.assert(property, { numRuns: 20 });
});
