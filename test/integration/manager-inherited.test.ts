import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeAll, beforeEach, describe, expect, it, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { absentCloud } from "../support/absent-cloud.ts";
import { occmAccount } from "../support/accounts.ts";
import { gatewayConfig, ready, startCCM } from "../support/ccm.ts";
import { startCluster } from "../support/cluster.ts";
import { deployments } from "../support/deployments.ts";
import { gatewayScene } from "../support/gateway-scene.ts";
import { tempDir, tempFile } from "../support/process.ts";

const ACCOUNTS = "/api/v1/namespaces/kube-system/serviceaccounts";
const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const OWN_ACCOUNTS = "--use-service-account-credentials=true";

let cluster, audit, stock, older, scene, kube, cloud;

beforeAll(async () => {
  audit = join(tempDir(), "audit.log");
  const rules = [
    { level: "Metadata", verbs: ["create", "update", "patch", "delete"], omitStages: ["RequestReceived"] },
  ];
  const policy = tempFile("audit.yaml", stringify({ apiVersion: "audit.k8s.io/v1", kind: "Policy", rules }));
  cluster = await startCluster({ apiServerFlags: [`--audit-policy-file=${policy}`, `--audit-log-path=${audit}`] });
  [stock, older] = await Promise.all([occmAccount(cluster), occmAccount(cluster, { older: true })]);
});

beforeEach(async () => {
  scene = await gatewayScene(cluster);
  ({ kube, cloud } = scene);
});

const start = (account, args = [], options = {}) =>
  startCCM({ cluster, cloud, config: gatewayConfig(cloud, [scene.agent]), env: account.env, args, ...options });
const logs = (program, text) => expect.poll(() => program.output).toContain(text);
const missingRights = (ccm) => [...ccm.output.matchAll(/The role lacks a right .*?right="(.*?)"/g)].map((m) => m[1]);

/** Who has written what, as `account resource`, to the objects whose names start with this. */
function writers(prefix) {
  const entries = readFileSync(audit, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
  const writes = entries
    .filter(({ user, objectRef }) => user.username?.includes("serviceaccount") && objectRef?.name?.startsWith(prefix))
    .map(({ user, objectRef }) => `${user.username.split(":")[3]} ${objectRef.resource}`);
  return [...new Set(writes)].sort();
}

async function joins(name) {
  const { providerID } = await cloud.createServer(name);
  await kube.createNode(name);
  await expect.poll(() => kube.initializedNode(name)).toMatchObject({ spec: { providerID } });
}

it.each(["OCCM's manifests", "OCCM's chart", "Magnum", "older kops", "a hosted control plane"])(
  "with the arguments of %s and the stock role, initialises a Node",
  async (name) => {
    const cloudConf = tempFile("cloud.conf", cloud.cloudConf());
    const args = deployments[name].map((arg) =>
      arg
        .replace("/etc/kubernetes/kubeconfig", cluster.berthKubeconfig)
        .replace(/\/etc\/.*/, cloudConf)
        .replace(/https:.*/, cluster.url)
        .replace("0.0.0.0", "127.0.0.1"),
    );
    const ccm = await startCCM({ cluster, env: stock.env, leaderElect: true, args });
    await joins("first");
    expect(await ccm.stop()).toEqual({ code: 0, signal: null });
    expect([missingRights(ccm), ccm.output.match(/ERROR.*/g)]).toEqual([[], null]);
  },
);

describe("per-controller accounts", () => {
  it("serve and release a Service under the older role, and come back after they are deleted", async () => {
    const ccm = await start(older, [OWN_ACCOUNTS]);
    await joins("own-node");
    await scene.serve("own-web");
    expect((await kube.getService("own-web")).metadata.finalizers).toHaveLength(1);
    await expect
      .poll(() => writers("own-"))
      .toEqual([
        "node-controller events",
        "node-controller nodes",
        "service-controller events",
        "service-controller services",
      ]);

    // The API server trusts the old token for some seconds more, so berth is kept writing: each bad value gets a condition.
    await cluster.api("DELETE", `${ACCOUNTS}/service-controller`);
    let attempt = 2;
    const edited = async () => {
      await kube.patchService("own-web", {
        metadata: { annotations: { "loadbalancer.openstack.org/keep-floatingip": `${attempt++}` } },
      });
      return cluster.api("GET", `${ACCOUNTS}/service-controller`).catch(() => undefined);
    };
    await expect.poll(edited, { interval: 1000 }).toBeDefined();
    await kube.patchService("own-web", {
      metadata: { annotations: { "loadbalancer.openstack.org/keep-floatingip": null } },
    });
    await scene.remove("own-web");
    expect([await scene.held(), missingRights(ccm)]).toEqual([{ ports: 0, floatingIPs: 0 }, []]);
  });

  it("route a Node's pods", async () => {
    const cloudConf = () => cloud.cloudConf(`[Route]\nrouter-id=${cloud.ids.router}\n`);
    await start(older, [OWN_ACCOUNTS, "--controllers=route", "--cluster-cidr=10.244.0.0/16"], { cloud: { cloudConf } });
    const { address } = await cloud.createServer("routed");
    await kube.createNode("routed", { initialized: true, internalIP: address, spec: { podCIDRs: ["10.244.1.0/24"] } });
    await expect
      .poll(async () => (await kube.getNode("routed")).status.conditions)
      .toContainEqual(expect.objectContaining({ reason: "RouteCreated" }));
    await expect.poll(() => writers("routed")).toContain("route-controller nodes");
  });

  it("are used even when berth itself has a client certificate", async () => {
    await start(stock, [OWN_ACCOUNTS, `--kubeconfig=${cluster.kubeconfig}`]);
    await joins("certified");
    await expect.poll(() => writers("certified")).toEqual(["node-controller events", "node-controller nodes"]);
  });

  it("give way to berth's own when it may not use them, which it says once", async () => {
    const ccm = await start({ env: cluster.inClusterEnv }, [OWN_ACCOUNTS]);
    await joins("plain-node");
    await scene.serve("plain-web");
    expect(missingRights(ccm)).toEqual([expect.stringContaining("serviceaccounts/token")]);
  });
});

it("without services/status names the right once, takes nothing from the cloud, and still initialises Nodes", async () => {
  const ccm = await start(older);
  for (const name of ["one", "two"]) {
    await kube.createService(name);
    await expect
      .poll(() => kube.eventsOf("Service", name))
      .toMatchObject([{ type: "Warning", message: expect.stringContaining("lacks patch on services/status") }]);
  }
  expect(cloud.writes()).toEqual([]);
  await joins("unaffected");
  expect([missingRights(ccm), ccm.output.match(/ERROR.*/g)]).toEqual([["patch on services/status"], null]);
});

it("keeps to --kube-api-qps but for its Lease", async () => {
  const limit = ["--kube-api-qps=0.0001", "--kube-api-burst=1"];
  const slow = await start(stock, [...limit, "--authorization-always-allow-paths=/metrics"], { leaderElect: true });
  const renewals = async () =>
    Number(/^rest_client_requests_total.*"PUT"\} (\d+)/m.exec((await slow.get("/metrics")).body)?.[1]);
  await expect.poll(renewals).toBeGreaterThan(1);
  expect((await slow.get("/readyz")).body).toContain("waiting for the caches to fill");
  expect(await slow.stop()).toEqual({ code: 0, signal: null });
});

it("serves the standard metrics, with their labels and buckets", async () => {
  const ccm = await start(stock, ["--authorization-always-allow-paths=/metrics"], { leaderElect: true });
  await joins("counted");
  await logs(ccm, "Initialised a Node");
  const { body } = await ccm.get("/metrics");
  const buckets = (name, labels = "") =>
    Array.from(body.matchAll(new RegExp(`^${name}_bucket\\{le="([^+"]+)"${labels}`, "gm")), ([, le]) =>
      Number(Number(le).toPrecision(6)),
    );

  for (const name of ["cloud_provider_taint_removal", "initial_node_sync"]) {
    expect(buckets(`node_controller_${name}_delay_seconds`)).toEqual([1, 4, 16, 64, 256, 1024]);
    expect(body).toContain(`node_controller_${name}_delay_seconds_count 1`);
  }
  const host = `host="${new URL(cluster.url).host}"`;
  expect(buckets("rest_client_request_duration_seconds", `,${host},verb="GET"`)).toEqual([
    0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60,
  ]);
  for (const queue of ["Nodes", "service"]) {
    for (const name of [
      "depth",
      "adds_total",
      "retries_total",
      "unfinished_work_seconds",
      "longest_running_processor_seconds",
    ])
      expect(body).toContain(`\nworkqueue_${name}{name="${queue}"} `);
    for (const name of ["queue", "work"])
      expect(buckets(`workqueue_${name}_duration_seconds`, `,name="${queue}"`)).toEqual([
        1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10,
      ]);
  }
  for (const series of [
    ...["cloud-node", "cloud-node-lifecycle", "service"].map(
      (name) => `running_managed_controllers{name="${name}",manager="cloud-controller-manager"} 1`,
    ),
    'leader_election_master_status{name="cloud-controller-manager"} 1',
    `rest_client_requests_total{code="200",${host},method="PATCH"} `,
    'kubernetes_healthcheck{name="service-lb-controller",type="healthz"} 1',
    'kubernetes_build_info{major="',
    ...["cpu_seconds_total", "resident_memory_bytes", "open_fds", "start_time_seconds"].map(
      (name) => `process_${name} `,
    ),
  ])
    expect(body).toContain(`\n${series}`);
});

it("puts each --user-agent before its own name", async () => {
  const seen = [];
  const keystone = createServer((request, response) => {
    seen.push(request.headers["user-agent"]);
    response.writeHead(503).end();
  });
  const absent = await absentCloud();
  await once(keystone.listen(Number(new URL(absent.url).port), "127.0.0.1"), "listening");
  onTestFinished(() => keystone.close().closeAllConnections());
  await startCCM({ cluster, cloud: absent, args: ["--user-agent=magnum/18", "--user-agent=shop (a, b)"] });
  await expect.poll(() => seen[0]).toMatch(/^magnum\/18 shop \(a, b\) berth-ccm\/\d/);
});

describe("leader migration", () => {
  const name = "cloud-provider-extraction-migration";
  const holder = async (lease) => (await cluster.api("GET", `${LEASES}/${lease}`)).spec.holderIdentity;
  const giveTo = (holderIdentity) =>
    cluster.api("PATCH", `${LEASES}/${name}`, { spec: { holderIdentity, leaseDurationSeconds: 3600 } });
  const candidate = () => start(stock, ["--enable-leader-migration"], { leaderElect: true });

  it("holds back the shared controllers until the in-tree provider lets go, and exits when it loses their Lease", async () => {
    await cluster.api("POST", LEASES, { metadata: { name } });
    await giveTo("in-tree");
    await kube.createService("web");
    const first = await ready(await candidate());
    await logs(first, 'leader="in-tree"');
    await joins("meanwhile");
    expect(first.output.match(/(?<=Starting the controller controller=).*/g)).toEqual([
      '"cloud-node"',
      '"interfaces"',
      '"ippool"',
    ]);
    expect((await kube.getService("web")).metadata.finalizers).toBeUndefined();

    const second = await candidate();
    await logs(second, "Standing by");
    await giveTo("");
    await scene.served("web");
    expect(await holder(name)).toBe(await holder("cloud-controller-manager"));
    expect(second.output).not.toContain(name);

    expect(await first.stop()).toEqual({ code: 0, signal: null });
    await logs(second, 'Starting the controller controller="service"');
    await giveTo("in-tree");
    expect(await second.exited).toEqual({ code: 1, signal: null });
    expect(second.output).toContain(`lost the Lease kube-system/${name}: in-tree holds it`);
    expect([await holder(name), await holder("cloud-controller-manager")]).toEqual(["in-tree", ""]);
  });
});
