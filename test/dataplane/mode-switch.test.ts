import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { forward, state } from "../support/lbaas-requests.ts";
import { holds, LAN_LINK, startKeepalived } from "../support/netns-failover.ts";
import { startGatewayIn } from "../support/netns-gateway.ts";
import { HOST_RULES, startInheritedGatewayIn } from "../support/netns-inherited.ts";
import type { Netns } from "../support/netns.ts";
import { controllerOf, createPairNetwork, toBackend } from "../support/netns-pair.ts";
import { ask, startLoad } from "../support/netns-traffic.ts";
import { startCommand, tempDir, until } from "../support/process.ts";

// The steps of docs/gateways.md. Each mode forwards to another port, so a page tells whose rules served it.
const ADDRESS = "10.1.1.1";
const hostRules = HOST_RULES.replace("policy drop;", "policy drop; ct status dnat accept;");

type Keepalived = Awaited<ReturnType<typeof startKeepalived>>;

/** Each starts an agent and gives it a table. `clear` stops it and removes what it has left. */
const MODES = {
  TOML: {
    page: "10.1.0.3 8080",
    async start(netns: Netns, keepalived: Keepalived, priority: number) {
      const gateway = await startInheritedGatewayIn(netns, { keepalived, priority, hostRules });
      expect(await gateway.push(state({ [ADDRESS]: [forward(80, ["10.1.0.3"], 8080)] }))).toBe("200 success");
      return async () => {
        await gateway.program.stop();
        for (const file of [gateway.rulesFile, keepalived.configFile]) writeFileSync(file, "");
        await gateway.reboot();
      };
    },
  },
  YAML: {
    page: "10.1.0.3 8081",
    async start(netns: Netns, { configFile, reloadCommand }: Keepalived, priority: number) {
      const failover = { interface: LAN_LINK, routerID: 10, priority, interval: "500ms", configFile, reloadCommand };
      const gateway = await startGatewayIn(netns, { settings: { failover } });
      const controller = controllerOf(gateway);
      await controller.serve([toBackend(ADDRESS, 8081)]);
      return async () => {
        await Promise.all([controller.stop(), gateway.program.stop()]);
        await netns.nft("delete table inet berth");
        for (const file of [configFile, join(gateway.stateDir, "table.json")]) rmSync(file);
      };
    },
  },
};
type Mode = keyof typeof MODES;

async function startHost(netns: Netns, priority: number) {
  const keepalived = await startKeepalived(netns);
  const monitor = startCommand("ip", ["-ts", "-o", "monitor", "address"], { netns: netns.name, outlivesTest: true });
  const files = { TOML: join(tempDir(), "lbaas.conf"), YAML: join(tempDir(), "keepalived.conf") };
  let clear = async () => {};
  return {
    holds: () => holds(netns, ADDRESS),
    silence: () => keepalived.include(undefined),
    speak: (mode: Mode) => keepalived.include(files[mode]),
    joined: () => keepalived.program.output.split("Entering BACKUP STATE (init)").length - 1,
    /** Each time the address came or went. The lines start with the time. */
    moves: () => monitor.stdout.split("\n").filter((line) => line.includes(` ${ADDRESS}/`)),
    async convert(mode: Mode) {
      await clear();
      expect(await netns.run("nft", "list", "ruleset")).not.toContain(ADDRESS);
      clear = await MODES[mode].start(netns, { ...keepalived, configFile: files[mode] }, priority);
    },
  };
}

let client: Netns;
let hosts: Awaited<ReturnType<typeof startHost>>[];

beforeAll(async () => {
  const network = await createPairNetwork();
  client = network.client;
  hosts = await Promise.all(network.hosts.map(({ netns }, index) => startHost(netns, 150 - 50 * index)));
  await Promise.all(hosts.map((host) => host.convert("TOML")));
  for (const host of hosts) await host.speak("TOML");
  await until("the pair to serve", async () => (await page()) === MODES.TOML.page);
});

const page = async () => (await ask(client, ADDRESS, 80, { timeoutMs: 1000 })).join();

function mostMasters() {
  let masters = 0;
  const moves = hosts.flatMap((host) => host.moves()).toSorted();
  return Math.max(...moves.map((line) => (masters += line.includes("Deleted") ? -1 : 1)));
}

test.each([
  ["TOML", "YAML"],
  ["YAML", "TOML"],
] as const)("a pair goes from %s to %s with never two masters and no old rule left", async (from, to) => {
  const [master, backup] = (await hosts[0].holds()) ? hosts : hosts.toReversed();
  const load = await startLoad(client, ADDRESS, 80, { clients: 1, pauseMs: 100 });
  await backup.silence();
  await backup.convert(to);
  await load.stop();
  expect(new Set(load.answers())).toEqual(new Set([MODES[from].page]));

  await master.silence();
  await expect.poll(master.holds).toBe(false);
  await backup.speak(to);
  await expect.poll(page).toBe(MODES[to].page);

  const joined = master.joined();
  await master.convert(to);
  await master.speak(to);
  await expect.poll(master.joined).toBe(joined + 1);
  await backup.silence();
  await expect.poll(master.holds).toBe(true);
  await expect.poll(page).toBe(MODES[to].page);
  await backup.speak(to);
  expect(mostMasters()).toBe(1);
});

test("gateways that speak different versions both become master, which is why the order matters", async () => {
  await hosts[1].silence();
  await hosts[1].convert("YAML");
  await hosts[1].speak("YAML");
  await expect.poll(mostMasters).toBe(2);
});
