import { describe, expect, it } from "vitest";
import { among, problemsOf, sample } from "../../test/support/config-files.ts";
import { loadConfig } from "./load.ts";

const yaml = (text, cloudConfigFile?) =>
  among({ "b.yaml": text }, () => loadConfig({ configFile: "b.yaml", cloudConfigFile }, {}));
const toml = (text, cloudConfigFile?) =>
  among({ "c.toml": text }, () => loadConfig({ configFile: "c.toml", cloudConfigFile }, {}));
const matching = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
const leastGateway = "gateway:\n  secretFile: gateway-secret\n  agents: [{ url: 'http://192.0.2.2:15203' }]\n";
const controller = sample("controller.toml");

describe("berth.yaml", () => {
  it("is optional, and draws a warning when empty", async () => {
    const config = {
      origin: "berth",
      loadBalancer: { defaultBackend: "octavia" },
      nodeSync: { enabled: false, intervalMs: 60_000, allowedPrefixes: [], allowedRoles: [], allowNoExecute: false },
      nodeLifecycle: {
        deleteNodes: true,
        confirmAfterMs: 30_000,
        maxDeletions: { count: 3, percent: 10, windowMs: 600_000 },
      },
    };
    expect(await loadConfig({}, {})).toEqual({ config, warnings: [] });
    expect(await yaml("# nothing yet\nnodeLifecycle:\n")).toEqual({ config, warnings: [] });
    expect(await yaml("")).toEqual({ config, warnings: ["b.yaml: is empty, so every default applies"] });
  });

  it("sets every key, over cloud.conf's", async () => {
    const { config } = await yaml(sample("berth.yaml"), "01-password.conf");
    expect(config.nodeLifecycle).toEqual({
      deleteNodes: false,
      confirmAfterMs: 120_000,
      maxDeletions: { count: 5, percent: 20, windowMs: 3_600_000 },
    });
    expect(config.gateway).toEqual({
      agents: [
        { url: "https://gw-1.example.test:15203", portID: "7a7a7a7a-0000-4000-8000-000000000001" },
        { url: "http://192.0.2.3:15203" },
      ],
      secret: { kind: "file", path: "gateway-secret" },
      caFile: "ca.crt",
      subnetID: "5c1f0a52-7d3e-4b6a-9f10-0000000000b1",
      floatingIPs: false,
      floatingNetworkID: "9e2b7c44-1a5d-4c8e-8b20-0000000000b2",
      sharing: "cluster",
      backendLayer: "NodePort",
      additionalAddressPairs: [],
      tokenLifetimeMs: 30_000,
      resyncIntervalMs: 90_000,
      releaseTimeoutMs: 10_000,
    });
  });

  it("takes the gateway's networks from cloud.conf, and floating IPs when there is a network for them", async () => {
    expect((await yaml(leastGateway, "01-password.conf")).config).toMatchObject({
      loadBalancer: { defaultBackend: "gateway" },
      gateway: {
        subnetID: expect.stringMatching(/a1$/),
        floatingNetworkID: expect.stringMatching(/e1$/),
        floatingIPs: true,
        sharing: "namespace",
      },
    });
    expect((await yaml(leastGateway, "04-in-tree.conf")).config.gateway?.floatingIPs).toBe(false);
  });

  it("gives no floating IPs by default where cloud.conf keeps Services internal", async () => {
    const text = `${leastGateway}  subnetID: s\n  floatingNetworkID: n`;
    expect((await yaml(text, "05-hand-edited.conf")).config.gateway?.floatingIPs).toBe(false);
  });

  it("lists the mistakes of both files, and of those they name, at once", async () => {
    const text = `gateway:
  secretFile: absent.key
  sharring: none
  floatingIPs: true
  agents:
    - url: gw-1:15203
nodeLifecycle:
  deleteNodes: flase
  confirmAfter: 30
  maxDeletions: 3`;
    expect(await problemsOf(yaml(text, "11-bad-duration.conf"))).toEqual(
      matching(
        /^11-bad-duration.conf:8: /,
        /^b.yaml:3: gateway.sharring: unknown key; did you mean sharing\?$/,
        /^b.yaml:6: gateway.agents\[0\].url: expected a URL/,
        /^b.yaml:8: nodeLifecycle.deleteNodes: expected true or false, not "flase"/,
        /^b.yaml:9: nodeLifecycle.confirmAfter: expected a duration with a unit/,
        /^b.yaml:10: nodeLifecycle.maxDeletions: expected keys among count, percent, window/,
        /^b.yaml:2: gateway.secretFile: absent.key: cannot be read/,
        /^b.yaml:1: gateway.subnetID: is missing/,
        /^b.yaml:4: gateway.floatingIPs: needs a network/,
      ),
    );
  });

  it.each([
    ["loadBalancer: { defaultBackend: gateway }", /no gateway is configured/],
    ["nodeLifecycle:\ndeleteNodes: false", /:2: deleteNodes: unknown key; the keys here are/],
    ["nodeLifecycle:\n  deleteNodes:", /:2: nodeLifecycle.deleteNodes: has no value/],
    ["nodeLifecycle: { deleteNodes: true, deletenodes: false }", /given twice/],
    ["nodeLifecycle: {}\nnodeLifecycle: {}", /:2: this key is given twice/],
    ["nodeLifecycle:\n\tdeleteNodes: false", /:2: a tab is used to indent/],
    ["nodeLifecycle:\n  maxDeletions:\n    count: 1\n\twindow: 1m", /:4: a tab is used to indent/],
    ["__proto__: { a: b }", /:1: unknown key/],
    ["- a", /^b.yaml: expected keys among/],
    [leastGateway.replace("}]", "}, { url: 'HTTP://192.0.2.2:15203/' }]"), /agents\[1\].url: is listed twice/],
    [leastGateway.replace(/\[.*\]/, "[]"), /agents: is empty/],
  ])("refuses %j", async (text, problem) => {
    expect(await problemsOf(yaml(text, "01-password.conf"))).toEqual(matching(problem));
  });
});

describe("a ch-k8s-lbaas controller's file", () => {
  it("is read as deployed, with no warning and no other file", async () => {
    const { config, warnings } = await toml(controller);
    expect(warnings).toEqual([]);
    expect(config).toMatchObject({
      origin: "lbaas",
      gateway: {
        backendLayer: "Pod",
        sharing: "cluster",
        tokenLifetimeMs: 60_000,
        floatingIPs: true,
        subnetID: expect.stringMatching(/a9$/),
        floatingNetworkID: expect.stringMatching(/e9$/),
        secret: { kind: "inline", key: new TextEncoder().encode("sample-key-for-tests-only") },
        additionalAddressPairs: ["192.0.2.1", "0.0.0.0/0", "::/0"],
        agents: [{ url: "http://192.0.2.2:15203", portID: expect.stringMatching(/02$/) }, { portID: undefined }],
      },
      openstack: {
        requestTimeoutMs: 60_000,
        auth: {
          identity: { user: { name: "lbaas", domain: { name: "corp" } }, password: "toml-Sample#7" },
          scope: { kind: "namedProject", name: "shop", domain: { name: "Default" } },
        },
      },
    });
  });

  it("keeps its own login beside a cloud.conf, and ignores trust-id", async () => {
    const { config, warnings } = await toml(controller.replace("auth-type", "trust-id"), "01-password.conf");
    expect(config.openstack?.auth).toMatchObject({ identity: { user: { name: "lbaas" } }, scope: { name: "shop" } });
    expect(warnings).toEqual(matching(/^01-password.conf: is not read/));
  });

  it("needs no cloud for static addresses", async () => {
    const { config, warnings } = await toml(
      'port-manager="static"\nstatic.ipv4-addresses=["192.0.2.9"]\n[agents]\nshared-secret="MDEyMzQ1Njc4OWFi"\ntoken-lifetim=5',
    );
    expect(config).toMatchObject({
      openstack: undefined,
      gateway: { staticAddresses: ["192.0.2.9"], floatingIPs: false, tokenLifetimeMs: 15_000 },
    });
    expect(warnings).toEqual(matching(/unknown key is ignored; did you mean token-lifetime\?/, /none is listed/));
  });

  it("lists every mistake by its key", async () => {
    const text = controller
      .replace('"Pod"', '"Pods"')
      .replace(/c2Ft.*==/, "c2hvcnQ=")
      .replace("= 60", "= 121")
      .replace(/^(subnet-id|domain-name).*/gm, "");
    expect(await problemsOf(toml(text))).toEqual(
      matching(
        /^c.toml: backend-layer: expected NodePort/,
        /agents.shared-secret: expected padded base64 of at least 12 bytes/,
        /agents.token-lifetime: expected a whole number from 0 to 120/,
        /openstack.network.subnet-id: is missing/,
        /openstack.auth.project-name: needs the project's domain; set project-domain-name/,
      ),
    );
  });
});
