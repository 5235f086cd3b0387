import { writeFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { frontend } from "../support/agent-fixtures.ts";
import { controller } from "../support/gateways.ts";
import { forward, policy, rule, state } from "../support/lbaas-requests.ts";
import { connect, createNetns, type Netns } from "../support/netns.ts";
import { HOST_RULES, type InheritedGateway, startInheritedGatewayIn } from "../support/netns-inherited.ts";
import { ask, startBackend } from "../support/netns-traffic.ts";
import { tempFile } from "../support/process.ts";

const [HELD, ROUTED] = ["10.100.0.1", "10.100.0.2"];
const [ONE, TWO] = ["10.2.0.10", "10.2.0.11"];
const [INSIDER, OUTSIDER] = ["10.1.0.2", "10.1.0.3"];
const DROPPED = { timeoutMs: 500 };
const web = { [HELD]: [forward(80, [ONE])] };
const insidersOnly = (name: string) => policy(name, rule([["10.1.0.0/24", `${OUTSIDER}/32`], ["fd01::/64"]]));

let client: Netns;
let host: Netns;
let backend: Netns;
let gateway: InheritedGateway;

// The backends have no route to the client, so only masqueraded connections work.
beforeAll(async () => {
  client = await createNetns("client");
  host = await createNetns("gateway", { forwarding: true });
  backend = await createNetns("backend");
  await Promise.all([
    connect(client, [`${INSIDER}/24`, `${OUTSIDER}/24`], host, ["10.1.0.1/24", `${HELD}/32`]),
    connect(host, ["10.2.0.1/24"], backend, [`${ONE}/24`, `${TWO}/24`]),
  ]);
  await Promise.all([client.route("default", "10.1.0.1"), host.route(ROUTED, ONE)]);
  await Promise.all([startBackend(backend, [8080, 8081]), startBackend(host, [22])]);
});

function useGateway(options: Parameters<typeof startInheritedGatewayIn>[1]) {
  beforeAll(async () => {
    gateway = await startInheritedGatewayIn(host, options);
    return () => gateway.program.stop();
  });
}

const serve = async (...parts: Parameters<typeof state>) =>
  expect(await gateway.push(state(...parts))).toBe("200 success");
const reaches = async () => [
  ...(await ask(client, HELD, 80, { from: INSIDER })),
  ...(await ask(client, HELD, 80, { from: OUTSIDER, ...DROPPED })),
];

describe("driven by berth-ccm", () => {
  useGateway({});

  test("source ranges close one node port and no other, and a rebuilt agent gets them again", async () => {
    const gateways = controller([gateway], { secretFile: tempFile("secret", gateway.secret), lbaasAgents: true });
    const toNodes = (port: number) => ({ address: HELD, backends: { kind: "nodes", port } }) as const;
    gateways.setNodes([ONE]);
    gateways.setService("a/closed", [frontend(80, { ...toNodes(8080), sourceRanges: [`${INSIDER}/32`] })]);
    gateways.setService("a/open", [frontend(81, toNodes(8081))]);
    gateways.start();
    await gateways.delivered("a/closed");
    expect(await reaches()).toEqual([`${ONE} 8080`, "silence"]);
    expect(await ask(client, HELD, 81, { from: OUTSIDER })).toEqual([`${ONE} 8081`]);

    await gateway.program.stop();
    writeFileSync(gateway.rulesFile, "");
    await gateway.reboot();
    await gateway.start();
    await expect.poll(() => gateways.pushes("apply")).toBe(2);
    expect(await reaches()).toEqual([`${ONE} 8080`, "silence"]);
  });
});

describe("with the default settings, on a host that drops what it would forward", () => {
  useGateway({});

  test("TCP and UDP go to each destination in turn, through systemctl alone, and nothing else is let through", async () => {
    await serve({
      [HELD]: [forward(80, [ONE, TWO]), forward(9, [TWO], 9, "SCTP")],
      [ROUTED]: [forward(53, [TWO], 8081, "UDP")],
    });
    expect(await ask(client, HELD, 80, { times: 4 })).toEqual([ONE, TWO, ONE, TWO].map((one) => `${one} 8080`));
    expect(await ask(client, ROUTED, 53, { protocol: "UDP" })).toEqual([`${TWO} 8081`]);
    expect(await ask(client, ONE, 9, DROPPED)).toEqual(["silence"]);
    expect(gateway.commands()).toEqual(["systemctl reload nftables", "systemctl is-active nftables"]);
  });

  test("a port with no destination rejects, even where the gateway itself listens", async () => {
    expect(await ask(client, HELD, 22)).toEqual([`${HELD} 22`]);
    await serve({ [HELD]: [forward(22, null), forward(22, [], 53, "UDP")], [ROUTED]: [forward(80, [ONE], 0)] });
    expect(await ask(client, HELD, 22)).toEqual(["refused"]);
    expect(await ask(client, HELD, 22, { protocol: "UDP" })).toEqual(["refused"]);
    expect(await ask(client, ROUTED, 80)).toEqual(["refused"]);
    expect(await ask(client, "10.1.0.1", 22)).toEqual(["10.1.0.1 22"]);
  });

  test.each(["1-web", "drop", "forward"])("a policy named %s blocks those it does not allow", async (name) => {
    await serve({ ...web, [ROUTED]: [forward(80, [TWO])] }, [insidersOnly(name)], {
      [ONE]: [name],
      "fd02::10": [name],
    });
    expect(await reaches()).toEqual([`${ONE} 8080`, "silence"]);
    expect(await ask(client, ROUTED, 80, { from: OUTSIDER })).toEqual([`${TWO} 8080`]);
  });

  test("IPv6 entries and an absent policy hold up nothing else", async () => {
    const ingress = {
      [HELD]: [forward(80, ["fd02::10", ONE]), forward(81, [TWO])],
      "fd64::1": [forward(80, ["fd02::10"])],
    };
    await serve(ingress, [], { [TWO]: ["absent"] });
    expect(await ask(client, HELD, 80, { times: 2 })).toEqual([`${ONE} 8080`, `${ONE} 8080`]);
    expect(await ask(client, HELD, 81, DROPPED)).toEqual(["silence"]);
    await expect.poll(() => gateway.program.output).toContain("fd64::1 is not served");
  });

  test("the rules outlive the agent, and a reboot", async () => {
    await serve(web);
    await gateway.program.stop();
    await gateway.reboot();
    expect(await ask(client, HELD, 80)).toEqual([`${ONE} 8080`]);
  });
});

describe("with a mask and without SNAT", () => {
  // The host sets bits on both sides of the mask's edge, and drops what does not come out with the right ones.
  const marking = `table ip host {
    chain early { type filter hook prerouting priority -150; ct state new meta mark set 0x80000105 ct mark set 0x80000105; }
    chain late { type filter hook forward priority 10; ct state new meta mark != 0x80000205 drop; ct mark != 0x80000205 drop; }
  }`;
  useGateway({
    nftables: { "fwmark-bits": 0x1200, "fwmark-mask": 0x300, "enable-snat": false },
    hostRules: `${HOST_RULES}\n${marking}`,
  });

  test("other bits of the marks are kept and ignored, and replies go to the client's own address", async () => {
    await serve(web);
    expect(await ask(client, HELD, 80, DROPPED)).toEqual(["silence"]);
    await backend.route(INSIDER, "10.2.0.1");
    expect(await ask(client, HELD, 80)).toEqual([`${ONE} 8080`]);
    await backend.ip("route", "delete", INSIDER);
  });
});

const vyosNAT = (table: string, prefix: string) => ({
  rules: `table ip ${table} {
    chain ${prefix}_PRE_DNAT_HOOK { return; }
    chain ${prefix}_PRE_SNAT_HOOK { return; }
    chain PREROUTING { type nat hook prerouting priority -100; jump ${prefix}_PRE_DNAT_HOOK; }
    chain POSTROUTING { type nat hook postrouting priority 100; jump ${prefix}_PRE_SNAT_HOOK; }
  }`,
  keys: {
    "partial-reload": true,
    "policy-prefix": "lbaas-",
    "filter-table-type": "ip",
    "nat-table-name": table,
    "nat-prerouting-chain": `${prefix}_PRE_DNAT_HOOK`,
    "nat-postrouting-chain": `${prefix}_PRE_SNAT_HOOK`,
  },
});

describe("with partial reload, on chains named as VyOS 1.3's", () => {
  const { rules, keys } = vyosNAT("nat", "VYATTA");
  const filter = `table ip filter {
    chain VYATTA_PRE_FW_IN_HOOK { return; }
    chain hosts { ip daddr 10.9.9.9 drop; }
    chain FORWARD { type filter hook forward priority 0; policy drop; jump VYATTA_PRE_FW_IN_HOOK; }
  }`;
  useGateway({
    nftables: { ...keys, "filter-forward-chain": "VYATTA_PRE_FW_IN_HOOK" },
    hostRules: `${rules}\n${filter}`,
  });
  const ruleset = () => host.run("nft", "list", "ruleset");

  test("the old agent's chains go, the host's stay, and nothing piles up", async () => {
    const inherited = `table ip filter {
      chain lbaas-deny { drop; }
      chain lbaas-POD-${ONE} { jump lbaas-deny; }
      chain VYATTA_PRE_FW_IN_HOOK { ip daddr ${ONE} goto lbaas-POD-${ONE}; }
    }\n`;
    writeFileSync(gateway.rulesFile, inherited);
    await host.nft(inherited);
    await serve(web);
    const plain = await ruleset();
    expect(plain).toContain("10.9.9.9");
    expect(plain).not.toContain("lbaas-");
    await serve({ ...web, [ROUTED]: [forward(80, [TWO, ONE]), forward(81, [])] }, [insidersOnly("p")], {
      [ONE]: ["p"],
    });
    expect(await reaches()).toEqual([`${ONE} 8080`, "silence"]);
    await serve(web);
    expect(await ruleset()).toBe(plain);
  });

  test("the same state causes no reload, and the agent restores it after a restart or a reboot", async () => {
    const guarded = () => serve(web, [insidersOnly("p")], { [ONE]: ["p"] });
    await guarded();
    const [commands, before] = [gateway.commands(), await ruleset()];
    await guarded();
    expect(gateway.commands()).toEqual(commands);
    for (const rebooted of [false, true]) {
      await gateway.program.stop();
      if (rebooted) await gateway.reboot();
      await gateway.start();
      expect(await ruleset()).toBe(before);
    }
  });

  test("a state that fills several maps can be loaded again with other destinations", async () => {
    const fillers = Array.from({ length: 600 }, (_, i) => forward(1000 + i, [`10.3.${i >> 8}.${i & 255}`]));
    for (const last of [ONE, TWO]) {
      await serve({ [HELD]: [...fillers, forward(9000, [last])] });
      expect(await ask(client, HELD, 9000)).toEqual([`${last} 8080`]);
    }
    expect((await ruleset()).match(/^\tmap /gm)).toHaveLength(3);
  });
});

describe("with partial reload and no filter table, as on VyOS 1.4", () => {
  const { rules, keys } = vyosNAT("vyos_nat", "VYOS");
  useGateway({ nftables: { ...keys, "filter-table-name": "", "filter-forward-chain": "" }, hostRules: rules });

  test("traffic flows, and the log says that policies are not enforced", async () => {
    await serve(web, [policy("none")], { [ONE]: ["none"] });
    expect(await ask(client, HELD, 80)).toEqual([`${ONE} 8080`]);
    await expect.poll(() => gateway.program.output).toContain("no policy is enforced");
  });
});
