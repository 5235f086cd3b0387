import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { forward, state } from "../support/lbaas-requests.ts";
import { createNetns } from "../support/netns.ts";
import { createLan, holds, LAN_LINK, startKeepalived } from "../support/netns-failover.ts";
import { startInheritedGatewayIn } from "../support/netns-inherited.ts";
import { ask, startBackend } from "../support/netns-traffic.ts";

const [NINE, TEN, BACKEND] = ["10.1.0.90", "10.1.0.100", "10.1.0.20"];
const serving = (...addresses: string[]) =>
  state(Object.fromEntries(addresses.map((address) => [address, [forward(80, [BACKEND])]])));

/** The settings of a ch-k8s-lbaas agent's instance. */
const oldInstance = (priority: number) => `vrrp_instance LBaaS_VIPs {
  state BACKUP
  interface ${LAN_LINK}
  virtual_router_id 10
  priority ${priority}
  advert_int 1
  authentication {
    auth_type PASS
    auth_pass useless
  }
  virtual_ipaddress {
    ${TEN}/32 dev ${LAN_LINK}
    ${NINE}/32 dev ${LAN_LINK}
  }
}
`;

test("it shares a VRRP group with an old agent's keepalived, as master and as backup", async () => {
  const lan = await createLan();
  const [client, backend, old] = await Promise.all(["client", "backend", "old"].map((role) => createNetns(role)));
  const host = await createNetns("gateway", { forwarding: true });
  const [oldPort] = await Promise.all([
    lan.join(old, ["10.1.0.11/24"]),
    lan.join(host, ["10.1.0.12/24"]),
    lan.join(client, ["10.1.0.2/24"]),
    lan.join(backend, [`${BACKEND}/24`]),
  ]);
  const [theirs, keepalived] = await Promise.all([
    startKeepalived(old),
    startKeepalived(host),
    startBackend(backend, [8080]),
  ]);
  const gateway = await startInheritedGatewayIn(host, { keepalived, priority: 100 });
  const masters = async () => ({ old: await holds(old, NINE), berth: await holds(host, NINE) });
  async function runOld(priority: number) {
    writeFileSync(theirs.configFile, oldInstance(priority));
    await old.run(...theirs.reloadCommand);
  }

  // Each side gives way only if it accepts the other's advertisements.
  await runOld(50);
  await expect.poll(masters).toEqual({ old: true, berth: false });
  expect(await gateway.push(serving(NINE, TEN))).toBe("200 success");
  await expect.poll(masters).toEqual({ old: false, berth: true });
  expect(await ask(client, TEN, 80)).toEqual([`${BACKEND} 8080`]);
  await runOld(150);
  await expect.poll(masters).toEqual({ old: true, berth: false });

  await oldPort.cut();
  await expect.poll(() => ask(client, NINE, 80, { timeoutMs: 500 })).toEqual([`${BACKEND} 8080`]);

  // With keepalived down, a new address is refused and its rules are taken back.
  await keepalived.stop();
  expect(await gateway.push(serving(NINE, TEN, "10.1.0.91"))).toMatch(/^500 keepalived/);
  const rules = await host.run("nft", "list", "ruleset");
  expect([rules.includes(NINE), rules.includes("10.1.0.91")]).toEqual([true, false]);
});
