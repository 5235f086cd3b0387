import { describe, expect, it } from "vitest";
import { newCertificate } from "../../test/support/agent-fixtures.ts";
import { among, problemsOf, sample } from "../../test/support/config-files.ts";
import { loadAgentConfig } from "./load-agent.ts";

const load = (name, text) => among({ [name]: text }, async () => (await loadAgentConfig(name)).config);
const secret = { kind: "file", path: "gateway-secret" };
const deployed = sample("agent.toml");
const systemctl = (...words) => ["sudo", "systemctl", ...words];

describe("the agent's YAML", () => {
  it("needs only a secret", async () => {
    expect(await load("a.yaml", "secretFile: gateway-secret")).toEqual({
      origin: "berth",
      secret,
      listen: { address: "0.0.0.0", port: 15_203 },
      stateDir: "/var/lib/berth-gateway",
      nftables: { command: ["nft"], table: "berth" },
      masquerade: true,
      healthChecks: { enabled: true, intervalMs: 1000, timeoutMs: 500, failures: 2 },
    });
  });

  it("sets every key", async () => {
    const tls = newCertificate();
    expect(await load("a.yaml", `${sample("agent.yaml")}tls: ${JSON.stringify(tls)}`)).toEqual({
      origin: "berth",
      secret,
      tls,
      listen: { address: "192.0.2.2", port: 8443 },
      stateDir: "/srv/berth",
      nftables: { command: ["sudo", "nft"], table: "edge" },
      masquerade: false,
      healthChecks: { enabled: false, intervalMs: 5000, timeoutMs: 2000, failures: 3 },
      failover: {
        interface: "ens3",
        routerID: 7,
        priority: 150,
        intervalMs: 250,
        advertisedAddress: "192.0.2.9",
        configFile: "/run/edge.conf",
        reloadCommand: systemctl("reload", "keepalived"),
      },
    });
  });

  const withFailover = (keys) => load("a.yaml", `secretFile: gateway-secret\nfailover: { interface: ens3, ${keys} }`);

  it("derives the advertised address from the router id", async () => {
    expect(await withFailover("routerID: 254")).toMatchObject({
      failover: { advertisedAddress: "169.254.112.254", priority: 100, intervalMs: 100 },
    });
  });

  it.each([
    ["advertisedAddress", "169.254.169.1"],
    ["advertisedAddress", "224.0.0.18"],
    ["advertisedAddress", "fd00::1"],
    ["interval", "15ms"],
    ["priority", "255"],
  ])("refuses a failover.%s of %s", async (key, value) => {
    expect(await problemsOf(withFailover(`routerID: 1, ${key}: "${value}"`))).toEqual([
      expect.stringContaining(`failover.${key}: expected`),
    ]);
  });

  it("lists every mistake at once", async () => {
    const text =
      "listen: { port: 70000 }\nstatedirectory: /x\ntls: { certFile: ca.crt }\nnftables:\n  command: sudo nft\n  table: a; flush ruleset";
    expect(await problemsOf(load("a.yaml", text))).toEqual(
      [
        /:2: statedirectory: unknown key; .*stateDir/,
        /:1: listen.port: expected a whole number from 1 to 65535/,
        /^a.yaml: secretFile: is missing/,
        /:3: tls.keyFile: is missing/,
        /:5: nftables.command: expected a list/,
        /:6: nftables.table: expected a name/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });
});

describe("a ch-k8s-lbaas agent's file", () => {
  it("gets that agent's defaults", async () => {
    const service = (unit, start, checkDelayMs) => ({
      configFile: `/var/lib/ch-k8s-lbaas-agent/${unit}/lbaas.conf`,
      reloadCommand: systemctl("reload", unit),
      statusCommand: systemctl("is-active", unit),
      startCommand: systemctl(start, unit),
      checkDelayMs,
    });
    expect(await load("a.toml", deployed)).toEqual({
      origin: "lbaas",
      listen: { address: "192.0.2.2", port: 15_203 },
      secret: { kind: "inline", key: new TextEncoder().encode("sample-key-for-tests-only") },
      keepalived: {
        interface: "ens3",
        virtualRouterID: 10,
        priority: 150,
        password: "useless",
        service: service("keepalived", "start", 2000),
      },
      nftables: {
        filter: { table: "filter", family: "inet", forwardChain: "forward" },
        nat: { table: "nat", preroutingChain: "prerouting", postroutingChain: "postrouting" },
        policyPrefix: "",
        partialReload: false,
        command: ["sudo", "nft"],
        snat: true,
        fwmark: { bits: 1, mask: 1 },
        service: service("nftables", "restart", 0),
      },
    });
  });

  it("turns off keepalived unchecked, the filter table and the status check", async () => {
    const text = `${deployed.replace('interface = "ens3"', "enabled = false")}status-command = []\n[nftables]\nfilter-table-name = ""\nnat-table-name = ""`;
    expect(await load("a.toml", text)).toMatchObject({
      keepalived: undefined,
      nftables: { filter: undefined, nat: { table: "nat" }, service: { statusCommand: undefined } },
    });
  });

  it("needs no keepalived keys beyond the switch, and names what else is missing", async () => {
    expect(await problemsOf(load("a.toml", "keepalived.enabled = false\nnftables.partial-reload = true"))).toEqual(
      ["shared-secret", "bind-address", "bind-port", "nftables.service", "nftables.policy-prefix"].map((key) =>
        expect.stringContaining(`a.toml: ${key}: is missing`),
      ),
    );
  });
});
