import { spawn } from "node:child_process";
import { once } from "node:events";
import { beforeAll, beforeEach, expect, it } from "vitest";
import { SERVED_BY, servedBy } from "../../pkg/controllers/service/record.ts";
import { READY } from "../../pkg/controllers/service/writer.ts";
import { berthctl } from "../support/berthctl.ts";
import { defer } from "../support/cleanup.ts";
import { startCluster } from "../support/cluster.ts";
import { ctlSession } from "../support/ctl-session.ts";
import { gatewayScene } from "../support/gateway-scene.ts";
import { installInterfaceAPI, POLICIES, SETS } from "../support/interface-api.ts";
import { lbaasTOML } from "../support/lbaas-controller.ts";
import { provisionAsLbaas } from "../support/lbaas-resources.ts";
import { idsOf, leftovers } from "../support/leftovers.ts";
import { repository } from "../support/paths.ts";
import { freePort, startProgram, tempDir, tempFile, until } from "../support/process.ts";

const DELETE = ["--delete", "--yes", "--min-age=0"];
const SERVERS = [1, 2, 3].map((n) => `${n}1111111-2222-3333-4444-555555555555`);
let cluster, scene, kube, cloud, left;

beforeAll(async () => {
  cluster = await startCluster();
});

beforeEach(async () => {
  scene = await gatewayScene(cluster);
  ({ kube, cloud } = scene);
  left = leftovers(cloud, (await kube.getService("kubernetes")).metadata.uid);
});

const orphans = (...args: string[]) => berthctl(["orphans", ...args], { cluster, cloud });
const byID = (items, field) => Object.fromEntries(items.map((item) => [item.id, field(item)]));

const cloudConf = () => tempFile("cloud.conf", cloud.cloudConf());

async function inProcess(...args: string[]) {
  const { run, printed } = ctlSession([...args, "-o=json"], { kubeconfig: cluster.kubeconfig });
  await run();
  return JSON.parse(printed());
}

/** Runs `--delete` on a terminal, and resolves once it asks. */
async function untilAsked() {
  const command = '"$NODE" "$CTL" orphans --delete --min-age=0 --kubeconfig "$CLUSTER" --cloud-config "$CLOUD"';
  const files = { CTL: repository("dist/cmd/berthctl/main.js"), CLOUD: cloudConf() };
  const env = { PATH: process.env.PATH, HOME: tempDir(), TERM: "dumb", NODE: process.execPath, ...files };
  const child = spawn("script", ["-qec", command, "/dev/null"], { env: { ...env, CLUSTER: cluster.kubeconfig } });
  defer(() => child.kill());
  const ended = once(child, "close");
  let screen = "";
  child.stdout.on("data", (text) => (screen += text));
  await until("the question", () => {
    if (child.exitCode !== null) throw new Error(`berthctl ended without asking:\n${screen}`);
    return screen.includes("to go on: ");
  });
  return async (answer: string) => {
    child.stdin.write(`${answer}\n`);
    return { code: (await ended)[0], screen };
  };
}

it("finds nothing in a healthy cluster, even without annotations, and proves nothing once it is another", async () => {
  const conf = tempFile("cloud.conf", cloud.cloudConf("manage-security-groups=true\n"));
  const server = await left.port({ device_id: SERVERS[0], device_owner: "compute:az1" });
  await kube.createNode("n2", { initialized: true, internalIP: server.fixed_ips[0].ip_address });
  const ccm = await scene.start({}, [`--cloud-config=${conf}`]);
  const onOctavia = { "berth-ccm.dev/backend": "octavia" };
  const internal = { "service.beta.kubernetes.io/openstack-internal-load-balancer": "true" };
  await Promise.all([
    scene.serve("web"),
    scene.serve("private", { annotations: internal }),
    scene.serve("owner", { annotations: onOctavia }),
  ]);
  const [{ id }] = await cloud.loadBalancers();
  const guest = { ...onOctavia, "loadbalancer.openstack.org/load-balancer-id": id };
  await scene.serve("guest", { ports: [443], annotations: guest });
  await scene.remove("owner");
  const held = await left.held();
  expect(held).toHaveLength(6);
  const run = (...args) => orphans(`--cluster-id=${scene.clusterID}`, ...DELETE, ...args);
  expect(await run()).toMatchObject({ code: 0, stdout: "No orphans.\n" });

  await ccm.stop();
  const names = ["web", "private", "guest"];
  for (const name of names) await kube.patchService(name, { metadata: { annotations: null, finalizers: null } });
  expect(await run()).toMatchObject({ code: 0, stdout: "No orphans.\n" });

  await scene.remove(...names);
  const stranger = await run("-o", "json");
  expect(stranger.code).toBe(1);
  expect(idsOf(...stranger.json().items)).toEqual(held);
  for (const item of stranger.json().items) expect(item.proven).toBe(false);
  expect(stranger.stdout).toContain("check --context");
  expect(await left.held()).toEqual(held);
});

it("proves nothing by a Service that was copied in, and that another controller serves", async () => {
  await leftovers(cloud, "prod").gateway();
  await kube.createService("copy", { annotations: { [SERVED_BY]: servedBy("octavia", "prod") } });
  const verdictWith = async (status: object) => {
    await cluster.api("PATCH", "/api/v1/namespaces/default/services/copy/status", { status });
    const { items } = await inProcess("orphans", "--cluster-id=prod", "--min-age=0", `--cloud-config=${cloudConf()}`);
    return items.map(({ action }) => action);
  };
  expect(await verdictWith({ loadBalancer: { ingress: [{ ip: "192.0.2.9" }] } })).toEqual(["ByHand", "ByHand"]);
  const ready = { type: READY, status: "True", reason: "Served", message: "", lastTransitionTime: new Date() };
  expect(await verdictWith({ conditions: [ready] })).toEqual(["Delete", "Delete"]);
});

const staticYAML = () => {
  const { url, secretFile } = scene.agent;
  const gateway = { secretFile, agents: [{ url }], staticAddresses: ["192.0.2.10"] };
  return ["--cloud-provider=static", `--config=${tempFile("berth.yaml", JSON.stringify({ gateway }))}`];
};
async function toml(settings = {}) {
  const listen = { "bind-address": "127.0.0.1", "bind-port": await freePort() };
  return [`--config=${tempFile("config.toml", lbaasTOML(cloud, [scene.agent], { ...listen, ...settings }))}`];
}
const staticTOML = () => toml({ "port-manager": "static", static: { "ipv4-addresses": ["192.0.2.10"] } });

it.each([
  ["the static provider", staticYAML, 0],
  ["a static ch-k8s-lbaas file", staticTOML, 0],
  ["a ch-k8s-lbaas file", toml, 2],
])("works with %s, and so does status", async (_, files, deletions) => {
  const args = [...(await files()), `--cluster-id=${scene.clusterID}`, "--leader-elect=false"];
  const ccm = startProgram("berth-ccm", [...args, "--secure-port=0"], { env: cluster.inClusterEnv });
  const address = await scene.serve("web");
  await expect.poll(() => scene.agent.table()?.nodes.length).toBe(1);
  expect(await inProcess("status", ...args)).toMatchObject({
    findings: [{ name: "default/web", reason: "NoEndpoints" }],
    gateways: [{ state: "Serving", services: 1 }],
    services: [{ name: "web", backend: "gateway", addresses: [address], health: { backends: 1 } }],
  });
  await ccm.stop();

  const live = await left.held();
  const { port, ip } = await leftovers(cloud, scene.clusterID).gateway();
  cloud.clearCalls();
  const { items } = await inProcess("orphans", ...args, ...DELETE);
  expect(items.map(({ result }) => result.outcome)).toEqual(Array(deletions).fill("Deleted"));
  expect(cloud.calls.filter(({ service }) => deletions === 0 || service === "octavia")).toEqual([]);
  expect(await left.held()).toEqual([...live, ...(deletions ? [] : idsOf(port, ip))].sort());
});

it("only lists unless told otherwise, and then deletes only what is proven, in the namespace", async () => {
  const [gateway, octavia, nic] = [await left.gateway(), await left.octavia(), await left.nic()];
  const lbaas = await provisionAsLbaas(cloud);
  const foreign = await leftovers(cloud, "another").gateway();

  const listed = await orphans("--min-age=0");
  expect(listed.code).toBe(1);
  const address = octavia.ip.floating_ip_address;
  expect(listed.stdout).toMatch(
    new RegExp(`^LoadBalancer +${octavia.balancer.id} +${address} +\\d+s +berth +shop/web +proven +--delete$`, "m"),
  );
  expect(listed.stdout).toContain(`  openstack port delete ${lbaas.id}\n`);
  expect(listed.stdout).toContain("berth's CRDs are not installed");
  expect(listed.stdout).not.toContain(foreign.port.id);
  expect(cloud.writes()).toEqual([]);

  const deleted = await orphans(...DELETE, "-n", "shop", "-o", "json");
  expect(deleted.code).toBe(0);
  expect(deleted.json()).toMatchObject({ apiVersion: "berth-ccm.dev/v1alpha1", kind: "OrphanList" });
  expect(byID(deleted.json().items, ({ result }) => result.outcome)).toEqual({
    [octavia.balancer.id]: "Deleted",
    [octavia.ip.id]: "Deleted",
  });
  const others = [nic, lbaas, { id: lbaas.floatingID }, foreign.port, foreign.ip];
  expect(await left.held()).toEqual(idsOf(gateway.port, gateway.ip, ...others));
});

it("deletes nothing without a terminal, after another answer, or after a list that fails", async () => {
  await left.gateway();
  expect(await orphans("--delete")).toMatchObject({ code: 2, stderr: expect.stringContaining("add --yes") });
  const declined = await (await untilAsked())("y");
  expect(declined).toMatchObject({ code: 1, screen: expect.stringContaining("Nothing was deleted.") });
  cloud.fault({ service: "octavia", path: /^\/listeners/, skip: 1 }, { status: 403 });
  expect(await orphans(...DELETE, "-o", "json")).toMatchObject({ code: 3, stdout: "" });
  expect(cloud.writes()).toEqual([]);
});

it("deletes after the typed confirmation only what was shown and is still an orphan", async () => {
  const [doomed, wanted] = [await left.gateway(), await left.gateway()];
  const answer = await untilAsked();
  const latecomer = await left.gateway();
  await kube.createService("back");
  const status = { loadBalancer: { ingress: [{ ip: wanted.ip.floating_ip_address }] } };
  await cluster.api("PATCH", "/api/v1/namespaces/default/services/back/status", { status });

  const { code, screen } = await answer("delete 4");

  expect(screen).toContain(`Nothing in the cluster at ${cluster.url}`);
  expect(screen).toContain(`Deleted FloatingIP ${doomed.ip.id}`);
  expect(screen).toContain(`Skipped FloatingIP ${wanted.ip.id}`);
  expect(code).toBe(1);
  expect(await left.held()).toEqual(idsOf(wanted.port, wanted.ip, latecomer.port, latecomer.ip));
});

it("spares the interfaces of a Node, of a set and of a policy that retains them", async () => {
  await installInterfaceAPI(cluster);
  const object = (kind, name, spec) => ({ apiVersion: "berth-ccm.dev/v1alpha1", kind, metadata: { name }, spec });
  const [ofNode, ofSet] = SERVERS.map((id) => `openstack:///${id}`);
  await kube.createNode("n2", { providerID: ofNode });
  await cluster.api("POST", SETS, object("NodeInterfaceSet", "gone", { clusterID: "old", providerID: ofSet }));
  const interfaces = [{ name: "a", network: { name: "nodes" }, deletionPolicy: "Retain" }];
  await cluster.api("POST", POLICIES, object("InterfacePolicy", "keep", { nodeSelector: {}, interfaces }));
  const spared = [await left.nic(SERVERS[0]), await left.nic(SERVERS[1]), await left.nic(SERVERS[2], "keep/a/0")];
  await left.nic(SERVERS[2]);

  expect(await orphans(...DELETE)).toMatchObject({ code: 0, stderr: expect.stringContaining('cluster ID "old"') });
  expect(await left.held()).toEqual(idsOf(...spared));
});
