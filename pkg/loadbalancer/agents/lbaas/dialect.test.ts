import { expect, test } from "vitest";
import { newKey, startRecordingAgent } from "../../../../test/support/agent.ts";
import { frontend } from "../../../../test/support/agent-fixtures.ts";
import { brisk, controller } from "../../../../test/support/gateways.ts";
import { type LbaasAgent, startLbaasAgent } from "../../../../test/support/lbaas-agent.ts";
import { tempFile } from "../../../../test/support/process.ts";

const WEB = "TCP 10.100.0.1:80";
const nodes = (count: number) => Array.from({ length: count }, (_, index) => `10.0.${index >> 8}.${index & 255}`);
const ports = (first: number, count: number) => Array.from({ length: count }, (_, index) => frontend(first + index));

/** A running controller on a ch-k8s-lbaas file, with one Service. */
function start(agents: { url: string }[], secret: string, options = {}) {
  const gateways = controller(agents, { secretFile: tempFile("secret", secret), lbaasAgents: true, ...options });
  gateways.setNodes(nodes(1));
  gateways.setService("a/web", [frontend(80)]);
  return Object.assign(gateways, { stop: gateways.start() });
}

async function serving(agentOptions = {}, options = {}) {
  const agent = await startLbaasAgent(agentOptions);
  const gateways = start([agent], agent.secret, options);
  await gateways.delivered("a/web");
  return { agent, gateways };
}

async function heartbeats(agent: LbaasAgent) {
  const looks = agent.looks();
  await expect.poll(agent.looks).toBeGreaterThan(looks + 2);
}

test("each agent gets the protocol that it speaks", async () => {
  const old = await startLbaasAgent();
  const own = await startRecordingAgent({ secretFile: tempFile("secret", old.secret) });
  await start([old, own], old.secret).delivered("a/web");
  expect([old.forwards(), old.refusals]).toEqual([[WEB], []]);
  expect(own.table()?.services).toEqual({ "a/web": [frontend(80)] });
});

test("an agent that is replaced by the other kind is noticed, both ways, and the warnings follow", async () => {
  const secret = newKey();
  const own = await startRecordingAgent({ secretFile: tempFile("secret", secret) });
  await own.stop();
  const port = Number(new URL(own.url).port);
  const { agent: first, gateways } = await serving({ secret, port });
  gateways.setService("a/web", [frontend(80, { sticky: true })]);
  const reasons = () => gateways.delivery("a/web").warnings.map(({ reason }) => reason);
  await expect.poll(reasons).toEqual(["SessionAffinityIgnored"]);

  await first.stop();
  gateways.told.length = 0;
  await own.restart();
  await expect.poll(reasons).toEqual([]);
  expect([own.table()?.services["a/web"]?.[0].sticky, gateways.told]).toEqual([true, ["a/web"]]);

  await own.stop();
  const second = await startLbaasAgent({ secret, port });
  await expect.poll(reasons).toEqual(["SessionAffinityIgnored"]);
  expect(second.forwards()).toEqual([WEB]);
});

test("on berth's own file an old agent gets nothing, and the problem names the fix", async () => {
  const agent = await startLbaasAgent();
  const gateways = start([agent], agent.secret, { lbaasAgents: false });
  await expect.poll(() => gateways.delivery("a/web").problems.join()).toContain("on a YAML file");
  expect(agent.history).toEqual([]);
});

test.for([
  ["a wrong secret", (agent) => start([agent], newKey()), "shared-secret"],
  ["a wrong url", (agent) => start([{ url: `${agent.url}/other` }], agent.secret), "check the agent's url"],
] as const)("%s is explained", async ([, begin, advice]) => {
  const gateways = begin(await startLbaasAgent());
  await expect.poll(() => gateways.delivery("a/web").problems.join()).toContain(advice);
});

test("changes gather while the agent reloads, and what changes nothing for it costs no push", async () => {
  const { agent, gateways } = await serving();
  const release = agent.hold();
  for (let port = 1000; port < 1020; port++) {
    gateways.setService(`a/s${port}`, [frontend(port)]);
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  release();
  await gateways.delivered("a/s1019");
  const pushes = agent.history.length;
  expect([pushes <= 3, agent.forwards().length]).toEqual([true, 21]);

  gateways.setNodes([...nodes(1), "fd00::1"]);
  await heartbeats(agent);
  expect(agent.history).toHaveLength(pushes);
});

test("a push that the agent fails is reported, and retried unasked", async () => {
  const { agent, gateways } = await serving();
  agent.refuse(true);
  gateways.setService("a/new", [frontend(81)]);
  await expect.poll(() => gateways.pushes("apply", "failed")).toBeGreaterThan(1);
  expect(gateways.delivery("a/new").problems).toEqual([expect.stringMatching(/HTTP 500.*nftables/)]);
  agent.refuse(false);
  await gateways.delivered("a/new");
});

test("a hung agent times out and delays no other, and its next token is new", async () => {
  const hung = await startLbaasAgent();
  const well = await startLbaasAgent({ secret: hung.secret });
  const deadlines = new Set<() => void>();
  let lagMs = 0;
  const clock = {
    ...brisk,
    now: () => Date.now() - lagMs,
    after(ms: number, callback: () => void) {
      if (ms < 30_000) return brisk.after(ms, callback);
      deadlines.add(callback);
      return () => void deadlines.delete(callback);
    },
  };
  const release = hung.hold();
  const gateways = start([hung, well], hung.secret, { clock });
  await gateways.delivered("a/web", 1);
  await expect.poll(() => deadlines.size).toBe(1);

  lagMs = 120_000;
  for (const expire of deadlines) expire();
  await expect.poll(() => gateways.log.join()).toContain("did not finish within 30 s");
  // Each try is signed as it is sent, so this one has expired and a later one has not.
  await expect.poll(() => hung.refusals).toContain("400");
  lagMs = 0;
  release();
  await gateways.delivered("a/web");
  expect(hung.forwards()).toEqual([WEB]);
});

test("a rebuilt agent gets the state again, by one push", async () => {
  const { agent } = await serving();
  agent.restart();
  await expect.poll(agent.forwards).toEqual([WEB]);
  await heartbeats(agent);
  expect(agent.history).toHaveLength(2);
});

test("a rebuilt agent whose metrics cannot be read gets the state too", async () => {
  const clock = { ...brisk, monotonic: () => performance.now() * 20 };
  const { agent } = await serving({ metrics: false }, { clock });
  agent.restart();
  await expect.poll(agent.forwards).toEqual([WEB]);
});

test("what another controller pushed is put right, and named in the log", async () => {
  const { agent, gateways } = await serving();
  const other = start([agent], agent.secret);
  other.setService("a/web", undefined);
  await other.delivered("a/web");
  await other.stop();
  await expect.poll(agent.forwards).toEqual([WEB]);
  expect(gateways.log.join()).toContain("Another controller");
});

test("a new Service that would take the table beyond 1 MiB is refused alone, until there is room", async () => {
  const { agent, gateways } = await serving();
  gateways.setNodes(nodes(60));
  gateways.setService("a/large", ports(1000, 600));
  await gateways.delivered("a/large");
  gateways.setService("a/late", ports(2000, 600));
  gateways.setService("a/small", [frontend(81)]);
  await gateways.delivered("a/small");
  expect(gateways.delivery("a/late")).toMatchObject({ accepted: 0, problems: [expect.stringContaining("1 MiB")] });
  expect(agent.forwards()).toHaveLength(602);

  gateways.told.length = 0;
  gateways.setService("a/large", undefined);
  await gateways.delivered("a/late");
  expect([gateways.told, agent.refusals]).toEqual([["a/large", "a/late"], []]);
});

test("a Service that grows beyond 1 MiB keeps its forwards, and the change of Nodes still arrives", async () => {
  const { agent, gateways } = await serving();
  gateways.setNodes(nodes(60));
  gateways.setService("a/web", ports(80, 1200));
  await expect.poll(() => gateways.delivery("a/web").problems.join()).toContain("1 MiB");
  expect([agent.forwards(), agent.reach("192.0.2.1", "10.100.0.1", 80).length]).toEqual([[WEB], 60]);
});

test("when what it serves outgrows 1 MiB, the agent keeps its state, and every Service is told", async () => {
  const { agent, gateways } = await serving();
  gateways.setService("a/large", ports(1000, 1000));
  await gateways.delivered("a/large");
  gateways.told.length = 0;
  gateways.setNodes(nodes(100));
  await expect.poll(() => gateways.told).toEqual(["a/web", "a/large"]);
  const warnings = [{ reason: "GatewayOutOfDate", message: expect.stringContaining("1 MiB") }];
  expect(gateways.delivery("a/web")).toMatchObject({ accepted: 1, warnings });
  agent.restart();
  await expect.poll(() => agent.forwards().length).toBe(1001);

  gateways.setNodes(nodes(2));
  await expect.poll(() => gateways.delivery("a/web").warnings).toEqual([]);
  expect(agent.refusals).toEqual([]);
});

test("a new leader whose table is beyond 1 MiB sends an old agent no part of it, and berth-gateway all", async () => {
  const old = await startLbaasAgent();
  const own = await startRecordingAgent({ secretFile: tempFile("secret", old.secret) });
  const gateways = start([old, own], old.secret);
  gateways.setNodes(nodes(100));
  gateways.setService("a/large", ports(1000, 1000));
  await gateways.delivered("a/large", 1);
  await expect.poll(() => gateways.delivery("a/web").problems.join()).toContain("1 MiB");
  expect([old.history, old.refusals, own.table()?.services["a/large"]?.length]).toEqual([[], [], 1000]);
});
