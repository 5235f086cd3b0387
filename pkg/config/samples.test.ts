import { describe, expect, it } from "vitest";
import { among, problemsOf, sample } from "../../test/support/config-files.ts";
import { loadConfig } from "./load.ts";

const load = (name, edit = (text) => text) =>
  among({ [name]: edit(sample(name)) }, () => loadConfig({ cloudConfigFile: name }, {}));
const subnet = (end) => `5c1f0a52-7d3e-4b6a-9f10-0000000000${end}`;
const external = (end) => `9e2b7c44-1a5d-4c8e-8b20-0000000000${end}`;
const keystone = "https://keystone.example.test:5000/v3";
const Default = { name: "Default" };
const monitor = { create: false, delayMs: 5000, timeoutMs: 3000, maxRetries: 1, maxRetriesDown: 3 };

/** Everything that a sample does not mention must keep its default, and draw no warning. */
async function expectOnly(loading, { auth, loadBalancer = {}, networking = {}, ...rest }, warnings: unknown[] = []) {
  const loaded = await loading;
  expect(loaded.warnings).toEqual(warnings);
  expect(loaded.config.openstack).toEqual({
    auth: { interface: "public", tls: { insecure: false }, ...auth },
    networking: {
      publicNetworkNames: [],
      internalNetworkNames: [],
      ipv6SupportDisabled: false,
      addressSortOrder: [],
      ...networking,
    },
    loadBalancer: {
      enabled: true,
      provider: "amphora",
      method: "ROUND_ROBIN",
      internal: false,
      monitor,
      manageSecurityGroups: false,
      cascadeDelete: true,
      enableIngressHostname: false,
      ingressHostnameSuffix: "nip.io",
      maxShared: 2,
      containerStore: "barbican",
      serialAPICalls: false,
      ...loadBalancer,
    },
    classes: new Map(),
    route: {},
    requestTimeoutMs: 60_000,
    regionalProviderID: false,
    ...rest,
  });
}

describe("cloud.conf as clusters hold it", () => {
  it("logs in by password, with one domain for user and project", () =>
    expectOnly(load("01-password.conf"), {
      auth: {
        authURL: keystone,
        region: "RegionOne",
        identity: { kind: "password", user: { name: "k8s-prod", domain: Default }, password: "plainSample42" },
        scope: { kind: "namedProject", name: "shop", domain: Default },
      },
      loadBalancer: { subnetID: subnet("a1"), floatingNetworkID: external("e1") },
    }));

  it("reads a Helm chart's quoted values and empty sections", () =>
    expectOnly(load("02-helm-app-credential.conf"), {
      auth: {
        authURL: "https://identity.example.test/v3/",
        region: "fra1",
        identity: {
          kind: "applicationCredential",
          id: "0a1b2c3d4e5f60718293a4b5c6d7e8f9",
          secret: "sample-Secret_not-real==",
        },
        scope: { kind: "none" },
      },
      loadBalancer: {
        monitor: { ...monitor, create: true },
        method: "SOURCE_IP_PORT",
        provider: "ovn",
        manageSecurityGroups: true,
        maxShared: 5,
      },
    }));

  it("logs in under Magnum's trust", () =>
    expectOnly(
      load("03-magnum-trust.conf", (text) => text.replace("/etc/kubernetes/ca-bundle.crt", "ca.crt")),
      {
        auth: {
          authURL: keystone,
          region: "RegionOne",
          tls: { ca: sample("ca.crt"), insecure: false },
          identity: { kind: "password", user: { id: "7f3e2d1c0b9a48f7a6b5c4d3e2f10001" }, password: "TrusteeSample9" },
          scope: { kind: "trust", id: "c0ffee00c0ffee00c0ffee00c0ffee02" },
        },
        loadBalancer: {
          subnetID: subnet("a3"),
          monitor: { ...monitor, create: true, delayMs: 60_000, timeoutMs: 30_000, maxRetries: 3 },
        },
        networking: { internalNetworkNames: ["team-a-cluster"] },
      },
    ));

  it("passes over the in-tree provider's keys in silence", () =>
    expectOnly(load("04-in-tree.conf"), {
      auth: {
        authURL: "http://controller.example.test:5000/v3",
        identity: { kind: "password", user: { name: "kube", domain: { id: "default" } }, password: "old sample pass" },
        scope: { kind: "project", id: "11112222333344445555666677778888" },
      },
      loadBalancer: { subnetID: subnet("a4"), manageSecurityGroups: true },
      route: { routerID: "2b2b2b2b-0000-4000-8000-0000000000c4" },
      requestTimeoutMs: 10_000,
    }));

  it("reads a hand-edited file with CRLF, escapes and repeats", async () => {
    expect(sample("05-hand-edited.conf")).toContain("\r\n");
    await expectOnly(load("05-hand-edited.conf"), {
      auth: {
        authURL: "https://keystone.example.test/identity",
        region: "RegionTwo",
        interface: "internal",
        identity: {
          kind: "password",
          user: { name: "CORP\\svc-k8s", domain: { name: "corp" } },
          password: 's#mple;"pa$$\\word ',
        },
        scope: { kind: "namedProject", name: "Research and Development", domain: Default },
      },
      loadBalancer: { internal: true, cascadeDelete: false, monitor: { ...monitor, create: true, delayMs: 90_000 } },
    });
  });

  it("reads networks and classes, and warns that a comma splits no name", () =>
    expectOnly(
      load("06-networks-and-classes.conf"),
      {
        auth: {
          authURL: "https://keystone.example.test:13000/v3",
          identity: {
            kind: "namedApplicationCredential",
            name: "ccm",
            secret: "another-sample-secret",
            user: { name: "platform", domain: Default },
          },
          scope: { kind: "none" },
        },
        networking: {
          publicNetworkNames: ["provider-vlan-200", "Ext Net"],
          internalNetworkNames: ["k8s-nodes,storage"],
          addressSortOrder: ["192.0.2.0/24", "2001:db8::/32"],
        },
        loadBalancer: {
          networkID: "8a8a8a8a-0000-4000-8000-0000000000d6",
          floatingSubnet: "!~fip-(old|test)-.*",
          floatingSubnetTags: "&public,k8s",
          nodeSelector: "pool=edge, ingress",
        },
        classes: new Map([
          ["internetFacing", { floatingNetworkID: external("e6"), floatingSubnet: "fip-internet-*" }],
          ["office", { floatingSubnetID: "4f4f4f4f-0000-4000-8000-0000000000f6", memberSubnetID: subnet("a6") }],
        ]),
      },
      [expect.stringMatching(/:11: internal-network-name: is read as one name/)],
    ));

  it("fills the login from clouds.yaml, whose numbers stay text", () => {
    const files = { "07-clouds.yaml": sample("07-clouds.yaml").replace("/etc/config/", "") };
    return expectOnly(
      among(files, () => loadConfig({ cloudConfigFile: "07-use-clouds.conf" }, {})),
      {
        auth: {
          authURL: "https://keystone.example.test:5000",
          region: "west-2",
          interface: "internal",
          endpoints: {},
          tls: { ca: sample("ca.crt"), insecure: false },
          identity: { kind: "password", user: { name: "k8s-prod", domain: Default }, password: "00123456" },
          scope: { kind: "project", id: "99998888777766665555444433332222" },
        },
        loadBalancer: { enabled: false },
      },
    );
  });

  it("asks which of two clouds is meant", async () => {
    expect(await problemsOf(load("07-use-clouds.conf", (text) => text.replace("cloud = production", "")))).toEqual([
      "07-clouds.yaml:2: clouds: has several entries; set cloud in cloud.conf's [Global] to one of them (staging, production)",
    ]);
  });

  it("explains each silent mistake, and blames the project for the failed login", async () => {
    expect(await problemsOf(load("08-silent-mistakes.conf"))).toEqual(
      [
        /\[Global\] tenant-id: is missing/,
        /:3: username: the quotes are part of the value/,
        /:4: password: the value ends at # or ;.*double quotes/,
        /:5: unknown key project-id .* did you mean tenant-id\?/,
        /:9: section \[Router\] is ignored; did you mean \[Route\]\?/,
        /:13: unknown key floating-network .* did you mean floating-network-id\?/,
        /:7: tls-insecure: certificates are still checked/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  it("reads those mistakes as OCCM does, and never shows the cut password", async () => {
    const { config, warnings } = await load("08-silent-mistakes.conf", (text) =>
      text.replace("project-id", "tenant-id"),
    );
    expect(config.openstack?.auth).toMatchObject({
      identity: { user: { name: "'k8s'" }, password: "sample" },
      tls: { insecure: false },
    });
    expect(config.openstack?.route).toEqual({});
    expect(config.openstack?.loadBalancer.floatingNetworkID).toBeUndefined();
    expect(warnings.join()).not.toMatch(/sample|2024/);
  });

  it.each([
    ["09-bad-underscore.conf", /:2: .*write auth-url, not auth_url/],
    ["10-bad-backslash.conf", /:3: username: a backslash outside quotes/],
    ["11-bad-duration.conf", /:8: monitor-delay: expected a duration with a unit/],
  ])("refuses %s at its line", async (name, problem) => {
    expect(await problemsOf(load(name))).toEqual([expect.stringMatching(problem)]);
  });
});
