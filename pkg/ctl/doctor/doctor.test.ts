import { describe, expect, test } from "vitest";
import { newSecretFile, startRecordingAgent } from "../../../test/support/agent.ts";
import { type CloudOptions, startCloud } from "../../../test/support/cloud.ts";
import { ctlSession, diagnosis, kubeconfigFor } from "../../../test/support/ctl-session.ts";
import { controller } from "../../../test/support/gateways.ts";
import { startLbaasAgent } from "../../../test/support/lbaas-agent.ts";
import { cachedNode } from "../../../test/support/node-object.ts";
import { freePort, tempFile } from "../../../test/support/process.ts";
import { Checks } from "./check.ts";
import { checkClocks } from "./clocks.ts";
import { judgeHeadroom } from "./quotas.ts";
import { judgeServers } from "./servers.ts";

const ID = "00000000-0000-4000-8000-000000000000";
const like = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));
const nowhere = async () => kubeconfigFor(`https://127.0.0.1:${await freePort()}`);

/** No cluster answers in these tests. That is one failure, which hides nothing else, and is left out of `problems`. */
async function examine(files: object, ...args: string[]) {
  const found = await diagnosis({ kubeconfig: await nowhere(), ...files }, ...args);
  const problems = found.problems.filter((line) => !line.startsWith("fail cluster API server: cannot reach"));
  expect(found.problems).toHaveLength(problems.length + 1);
  return { ...found, problems };
}

async function gatewayFor(cloud, more = {}) {
  const { url, secretFile } = await startRecordingAgent();
  const { id: portID } = await cloud.create("neutron", "port", { network_id: cloud.ids.network });
  return { secretFile, agents: [{ url, portID }], ...more };
}

describe("the cloud", () => {
  test("passes when all that is configured is there, after one login and no write", async () => {
    const cloud = await startCloud("simulator");
    const cloudConf = cloud.cloudConf(`manage-security-groups=true\n[Route]\nrouter-id=${cloud.ids.router}
[Networking]\ninternal-network-name=nodes\n[LoadBalancerClass "dmz"]\nfloating-subnet-id=${cloud.ids.publicSubnet}`);
    const config = { gateway: await gatewayFor(cloud), nodeSync: { enabled: true } };
    const { problems, checks } = await examine({ cloudConf, config }, "--cluster-cidr=10.244.0.0/16");
    expect(problems).toEqual([]);
    const passed = (area: string) => checks.filter((one) => one.area === area && one.result === "pass").length;
    expect(["catalog", "features", "networks", "quotas", "gateways", "clocks"].map(passed)).toEqual([3, 4, 8, 5, 1, 2]);
    expect(cloud.writes()).toEqual([]);
    expect(cloud.calls.filter(({ service }) => service === "keystone")).toHaveLength(1);
  });

  test("a wrong password is one failure and one attempt, and the gateways are still checked", async () => {
    const cloud = await startCloud("simulator");
    const cloudConf = cloud.cloudConf().replace(cloud.user.password, "not-the-password");
    const { problems, lines } = await examine({ cloudConf, config: { gateway: await gatewayFor(cloud) } });
    expect(problems).toEqual(like(/^fail login keystone: .*401.* => check the credentials/));
    expect(lines).toEqual(expect.arrayContaining(like(/^skipped quotas all: the login failed/, /^pass gateways/)));
    expect(cloud.calls).toHaveLength(1);
  });

  type Case = [string, CloudOptions, (cloud) => string | Promise<string>, RegExp[]];
  const plain = (cloud) => cloud.cloudConf();
  const adding = (text: string) => (cloud) => cloud.cloudConf(text);
  const after = (prepare) => async (cloud) => (await prepare(cloud), cloud.cloudConf());

  test.each<Case>([
    [
      "a wrong region",
      {},
      (cloud) => plain(cloud).replace("RegionOne", "Two"),
      [/^fail catalog .* => .*public in RegionOne/],
    ],
    ["no Octavia", { absentServices: ["octavia"] }, plain, [/^fail catalog octavia: .*enabled=false/]],
    ["no Octavia and no need of it", { absentServices: ["octavia"] }, adding("enabled=false"), []],
    ["an old Octavia", { octaviaVersion: "2.11" }, plain, [/^warn features octavia: .*2\.11 has no source ranges/]],
    ["another provider", {}, adding("lb-provider=f5"), [/^fail features octavia provider: f5 .* => .*amphora/]],
    [
      "no role in Octavia",
      {},
      after((cloud) => cloud.fault({ service: "octavia", path: /loadbalancers/ }, { status: 403 })),
      [/^fail features octavia: .* => .*load-balancer_member/],
    ],
    [
      "a Neutron that is down",
      {},
      after((cloud) => cloud.fault({ service: "neutron" }, { status: 500 })),
      [/^fail features neutron: .*500 => neutron is busy or unwell/],
    ],
    [
      "few extensions",
      { extensions: ["router", "standard-attr-description"] },
      adding("manage-security-groups=true"),
      [
        /^warn features neutron: .*revision-if-match/,
        /^fail features neutron: .*security-group.*manage-security-groups=false/,
      ],
    ],
    [
      "IDs of nothing, and no --cluster-cidr",
      {},
      adding(
        `member-subnet-id=${ID}\nfloating-subnet-id=${ID}\n[Route]\nrouter-id=${ID}\n[Networking]\ninternal-network-name=x`,
      ),
      [
        /^fail config routes: --cluster-cidr: missing/,
        /^fail networks \[LoadBalancer\] floating IPs: no external network has the subnet/,
        /^fail networks \[LoadBalancer\] member-subnet-id: .* => .*openstack subnet list/,
        /^fail networks \[Route\] router-id: the project sees no router/,
        /^fail networks internal-network-name: .*no InternalIP/,
      ],
    ],
    [
      "networks of the wrong kind",
      {},
      (cloud) =>
        cloud.cloudConf(
          `network-id=${cloud.ids.publicNetwork}\n[LoadBalancerClass "a"]\nfloating-network-id=${cloud.ids.network}`,
        ),
      [
        /^fail networks \[LoadBalancer\] subnet-id: .* is not on the network/,
        /"a"\] floating IPs: nodes is not external/,
      ],
    ],
    [
      "tight quotas",
      {},
      after((cloud) =>
        Promise.all([cloud.setQuota({ floatingip: 2, security_group: 0 }), cloud.setOctaviaQuota({ loadbalancer: 0 })]),
      ),
      [/^warn quotas floating IPs: 0 of 2 used => .*--floating-ips/, /^fail quotas load balancers: 0 of 0 used/],
    ],
    [
      "two mistakes in the file",
      {},
      adding("create-monitor=x\nmonitor-delay=y"),
      [/^fail config .*create-monitor/, /^fail config .*monitor-delay/],
    ],
  ])("with %s", async (_, options, cloudConf, expected) => {
    const cloud = await startCloud("simulator", options);
    expect((await examine({ cloudConf: await cloudConf(cloud) })).problems).toEqual(like(...expected));
  });

  test("asks only the services that the controllers need", async () => {
    const cloud = await startCloud("simulator");
    await examine({ cloudConf: cloud.cloudConf() }, "--controllers=cloud-node");
    expect(new Set(cloud.calls.map(({ service }) => service))).toEqual(new Set(["keystone", "neutron", "nova"]));
  });

  test("beside gateways, Octavia's faults are warnings and the gateways' own are failures", async () => {
    const cloud = await startCloud("simulator");
    cloud.fault({ service: "octavia" }, { status: 500 });
    cloud.fault({ service: "nova", skip: 1 }, { status: 406 });
    const gateway = await gatewayFor(cloud, { ipv6SubnetID: cloud.ids.subnet });
    gateway.agents[0].portID = ID;
    const { problems } = await examine({
      cloudConf: cloud.cloudConf(),
      config: { gateway, nodeSync: { enabled: true } },
    });
    expect(problems).toEqual(
      like(
        /^fail features nova: lacks microversion/,
        /^warn features octavia/,
        /^fail .* is not IPv6/,
        /^fail .* no port 0/,
      ),
    );
  });
});

describe("the gateways", () => {
  test("a wrong secret, another cluster's table and silence each get their fix, and no table changes", async () => {
    const secretFile = newSecretFile();
    const [good, foreign] = [await startRecordingAgent({ secretFile }), await startRecordingAgent({ secretFile })];
    const urls = [good.url, foreign.url, (await startRecordingAgent()).url, `http://127.0.0.1:${await freePort()}`];
    const other = controller([foreign], { cluster: "other" });
    other.setService("a/b", [
      { address: "192.0.2.9", protocol: "TCP", port: 80, backends: { kind: "nodes", port: 1 } },
    ]);
    const stop = other.start();
    await other.delivered("a/b");
    await stop();

    const gateway = { secretFile, agents: urls.map((url) => ({ url })), staticAddresses: ["192.0.2.1"] };
    const { lines } = await examine({ config: { gateway } }, "--cloud-provider=static", "--cluster-id=one");
    expect(urls.map((url) => lines.find((line) => line.includes(`gateways ${url}:`)))).toEqual(
      like(/^pass.*takes the secret/, /^fail.*--cluster-id=other/, /^fail.* => .*same secret/, /^fail.*ECONNREFUSED/),
    );
    expect([good.history.length, foreign.history.length]).toEqual([0, 1]);
  });

  test("a ch-k8s-lbaas agent is reached and sent nothing, and its secret is called untried", async () => {
    const agent = await startLbaasAgent();
    const toml = `port-manager = "static"\n[static]\nipv4-addresses = ["192.0.2.1"]
[agents]\nshared-secret = "${agent.secret}"\n[[agents.agent]]\nurl = "${agent.url}"\n`;
    const { lines, problems } = await examine({}, `--config=${tempFile("controller.toml", toml)}`);
    expect(problems).toEqual([]);
    expect(lines.filter((line) => line.includes(" gateways "))).toEqual(like(/^pass/, /^skipped .*secret is untried/));
    expect([agent.history, agent.refusals]).toEqual([[], []]);
  });
});

test("prints each failure's fix below the table", async () => {
  const { run, printed } = ctlSession(["doctor"], { kubeconfig: await nowhere() });
  expect(await run()).toBe("findings");
  expect(printed()).toMatch(
    /^RESULT .*\nfail config, .*: --cloud-config: missing\n {2}fix: name your cloud.conf.* 2 failed/s,
  );
});

test.each([
  [0, 1500, "pass", "agrees with the API server"],
  [90_000, 91_000, "pass", "agrees with the API server"],
  [0, 8000, "warn", "8 s ahead of the API server"],
  [-10_000, 5000, "fail", "15 s ahead of the API server, so tokens of 15 s arrive expired"],
  [0, -60_000, "warn", "60 s behind the API server"],
  [undefined, 4000, "pass", "4 s ahead of this host"],
])("with the API server %s ms and a gateway %s ms ahead, its clock is a %s", (server, aheadMs, result, detail) => {
  const checks = new Checks(new AbortController().signal);
  checkClocks(checks, server, [{ subject: "gateway", aheadMs, tokenLifetimeMs: 15_000 }]);
  expect(checks.all[0]).toMatchObject({ subject: "gateway", result, detail });
});

test.each([
  [-1, 900, 0, "pass"],
  [500, 450, 0, "pass"],
  [500, 451, 0, "warn"],
  [10, 8, 0, "warn"],
  [10, 9, 1, "fail"],
])("a limit of %s with %s used and %s reserved is a %s", (limit, used, reserved, result) => {
  expect(judgeHeadroom({ limit, used, reserved }, "").result).toBe(result);
});

test.each<[string, object[], string[]]>([
  ["one that is found by name", [{}], ["pass"]],
  ["none that is found", [{ providerID: `openstack:///${ID}` }], ["fail"]],
  ["one of two missing", [{}, { providerID: `openstack:///${ID}` }], ["pass", "warn"]],
  [
    "a mangled ID and another provider's",
    [{ providerID: "openstack:///x" }, { providerID: "aws:///x" }],
    ["warn", "warn"],
  ],
  ["only an unmanaged one", [{ labels: { "berth-ccm.dev/unmanaged": "true" } }], ["skipped"]],
])("judges Nodes with %s", (_, nodes, results) => {
  const outcomes = judgeServers(
    nodes.map((one) => cachedNode(one)),
    [{ id: "1", name: "worker", status: "ACTIVE" }],
    "",
  );
  expect(outcomes.map(({ result }) => result)).toEqual(results);
});
