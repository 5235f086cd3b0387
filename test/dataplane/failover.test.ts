import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { probeGateways } from "../../pkg/loadbalancer/agents/probe.ts";
import { systemClock } from "../../pkg/runtime/clock.ts";
import { holds, LAN_LINK, startFailoverGateway } from "../support/netns-failover.ts";
import { controllerOf, createPairNetwork, toBackend } from "../support/netns-pair.ts";
import { ask, startLoad } from "../support/netns-traffic.ts";
import { tempFile } from "../support/process.ts";

const [V4, V6, EXTRA] = ["10.1.1.1", "fd01::1:1", "10.1.1.2"];
const TABLE = [toBackend(V4), toBackend(V6)];
const PAGES = ["10.1.0.3 8080", "fd01::3 8080"];
/** Long enough that a busy machine causes no failover of its own. */
const INTERVAL_MS = 500;

/** nft, which first notes whether the interface has EXTRA whenever a script is about that address. */
const WATCHFUL_NFT = `script=$(cat)
case $script in *"${EXTRA} "*) ip -o address show dev ${LAN_LINK} | grep -c " ${EXTRA}/" >> "$0" ;; esac
printf '%s\\n' "$script" | nft "$@"`;

async function startMember(host: (typeof network.hosts)[number], priority: number) {
  const sightings = tempFile("sightings", "");
  const settings = { nftables: { command: ["sh", "-c", WATCHFUL_NFT, sightings] } };
  const gateway = await startFailoverGateway(host.netns, { priority, interval: `${INTERVAL_MS}ms`, settings });
  return Object.assign(gateway, host, { sightings, controller: controllerOf(gateway) });
}
type Member = Awaited<ReturnType<typeof startMember>>;

let network: Awaited<ReturnType<typeof createPairNetwork>>;
let low: Member;
let high: Member;

beforeAll(async () => {
  network = await createPairNetwork();
  [low, high] = await Promise.all([startMember(network.hosts[0], 100), startMember(network.hosts[1], 150)]);
});

const pages = async () =>
  (await Promise.all([V4, V6].map((address) => ask(network.client, address, 80, { timeoutMs: 1000 })))).flat();
const logged = ({ keepalived }: Member, words: string) => keepalived.program.output.split(words).length - 1;
const elections = () => [low, high].map((member) => logged(member, "Entering MASTER STATE"));

async function reportOf({ url, secretFile }: Member) {
  const config = { agents: [{ url }], secret: { kind: "file", path: secretFile }, tokenLifetimeMs: 60_000 } as const;
  const [probe] = await probeGateways(config, systemClock, new AbortController().signal);
  return probe.kind === "berth" ? probe.report : probe;
}

/** The master and the backup, once just one gateway has the addresses. */
async function roles() {
  const holders = () => Promise.all([low, high].map(({ netns }) => holds(netns, V4)));
  await expect.poll(async () => (await holders()).filter(Boolean)).toHaveLength(1);
  return (await holders())[0] ? [low, high] : [high, low];
}

/** A backup that misses or discards four advertisements takes over, so six show that it is content. */
const sixAdvertisementsAt = ({ netns }: Member) =>
  netns.run(
    "socat",
    "-u",
    `IP4-RECV:112,ip-add-membership=224.0.0.18:${LAN_LINK},readbytes=${6 * 12}`,
    "OPEN:/dev/null",
  );

test("a gateway with no table stands in no election, and with one it displaces no master", async () => {
  await low.controller.serve(TABLE);
  await expect.poll(pages).toEqual(PAGES);
  await sixAdvertisementsAt(high);
  await high.controller.serve(TABLE);
  await expect.poll(() => logged(high, "Entering BACKUP STATE")).toBe(1);
  await sixAdvertisementsAt(high);
  expect(elections()).toEqual([1, 0]);
  expect(await (await fetch(`${low.url}/metrics`)).text()).toContain("berth_gateway_master 1");
  expect(await (await fetch(`${high.url}/metrics`)).text()).toContain("berth_gateway_master 0");
  expect(await Promise.all([low, high].map(reportOf))).toMatchObject([{ master: true }, { master: false }]);
});

test("gateways that are updated one after the other are never both master", async () => {
  const [master, backup] = await roles();
  const before = elections();
  for (const [order, table] of [
    [
      [master, backup],
      [...TABLE, toBackend(EXTRA)],
    ],
    [[backup, master], TABLE],
  ] as const) {
    for (const member of order) {
      await member.controller.serve([...table]);
      await sixAdvertisementsAt(backup);
    }
  }
  expect(elections()).toEqual(before);
});

test("an address is on the interface only while its rules are in force, and works once it is accepted", async () => {
  const [master] = await roles();
  writeFileSync(master.sightings, "");
  await master.controller.serve([...TABLE, toBackend(EXTRA)]);
  expect(await holds(master.netns, EXTRA)).toBe(true);
  expect(await ask(network.client, EXTRA, 80)).toEqual([PAGES[0]]);
  await master.controller.serve(TABLE);
  expect(readFileSync(master.sightings, "utf8")).toMatch(/^(0\n){2,}$/);
});

test("a restart of the master's agent causes no failover and fails no request", async () => {
  const [master, backup] = await roles();
  const before = elections();
  const load = await startLoad(network.client, V4, 80, { clients: 1 });
  expect(await master.program.stop()).toEqual({ code: 0, signal: null });
  await sixAdvertisementsAt(backup);
  await master.start();
  await sixAdvertisementsAt(backup);
  await load.stop();
  expect(new Set(load.answers())).toEqual(new Set([PAGES[0]]));
  expect(elections()).toEqual(before);
});

test("when the master is cut off the backup serves both families, and one master is left when it is back", async () => {
  const [master, backup] = await roles();
  await master.cut();
  await expect.poll(pages).toEqual(PAGES);
  expect(await holds(backup.netns, V6)).toBe(true);
  await master.mend();
  await roles();
  await expect.poll(pages).toEqual(PAGES);
});

test("when a partition heals, the master that stays claims the neighbours back", async () => {
  expect((await roles())[0]).toBe(high);
  const linkAddress = async ({ netns }: Member) =>
    (await netns.run("cat", `/sys/class/net/${LAN_LINK}/address`)).trim();
  const neighbour = () => network.client.ip("neighbour", "show", V4);
  await high.cut();
  await expect.poll(neighbour).toContain(await linkAddress(low));
  await high.mend();
  await expect.poll(neighbour).toContain(await linkAddress(high));
});

test("stopping the master's keepalived hands over with no failed request, and it rejoins up to date", async () => {
  const [master, backup] = await roles();
  const load = await startLoad(network.client, V4, 80, { clients: 1 });
  await master.keepalived.stop();
  await expect.poll(() => holds(backup.netns, V4)).toBe(true);
  await master.controller.serve([...TABLE, toBackend(EXTRA)]);
  await master.keepalived.start();
  await load.stop();
  expect(new Set(load.answers())).toEqual(new Set([PAGES[0]]));
  await backup.keepalived.stop();
  await expect.poll(() => ask(network.client, EXTRA, 80, { timeoutMs: 1000 })).toEqual([PAGES[0]]);
});

test("after a reboot nothing is announced until the agent has restored its rules, with no controller", async () => {
  const [master] = await roles();
  await master.controller.stop();
  await Promise.all([master.program.stop(), master.keepalived.stop()]);
  await master.netns.nft("flush ruleset");
  rmSync(master.keepalived.configFile);
  await master.keepalived.start();
  expect(master.keepalived.program.output).toContain("no configuration to run");
  await master.start();
  await expect.poll(pages).toEqual(PAGES);
});

test("an empty table takes every address off the interface", async () => {
  const [master] = await roles();
  const controller = controllerOf(master);
  await controller.serve([toBackend(V6)]);
  expect(await holds(master.netns, V4)).toBe(false);
  await controller.serve([]);
  await expect.poll(() => master.netns.ip("-o", "address", "show", "dev", LAN_LINK)).not.toMatch(/\/(32|128) /);
});
