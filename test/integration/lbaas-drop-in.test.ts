import { dirname } from "node:path";
import { beforeAll, beforeEach, describe, expect, it } from "vitest";
import { startRecordingAgent } from "../support/agent.ts";
import { gatewayConfig, startCCM } from "../support/ccm.ts";
import { startCluster } from "../support/cluster.ts";
import { gatewayScene } from "../support/gateway-scene.ts";
import { startLbaasAgent } from "../support/lbaas-agent.ts";
import { lbaasAccount, lbaasTOML, startOnTOML } from "../support/lbaas-controller.ts";
import { startProgram, tempFile } from "../support/process.ts";
import { workloads } from "../support/workloads.ts";

const [OFFICE, STRANGER] = ["198.51.100.7", "203.0.113.7"];
const ALONE = "runs without an election";

let cluster, account, scene, kube, agent;

beforeAll(async () => {
  cluster = await startCluster();
  account = await lbaasAccount(cluster);
  await cluster.api("POST", "/api/v1/namespaces", { metadata: { name: "other" } });
});

beforeEach(async () => {
  [scene, agent] = await Promise.all([gatewayScene(cluster), startLbaasAgent()]);
  ({ kube } = scene);
});

const start = ({ env = account.env, settings = {}, args = [] } = {}) =>
  startOnTOML(lbaasTOML(scene.cloud, [agent], settings), { env, args });

/** The backends that a client gets through to, by a public address. */
async function reach(client, address, port) {
  const floatingIP = (await scene.cloud.floatingIPs()).find((one) => one.floating_ip_address === address);
  return agent.reach(client, floatingIP.fixed_ip_address, port);
}

describe("under ch-k8s-lbaas's role, with its agents", () => {
  it("serves with --config alone, says once what the role costs, and mends a failed or rebuilt agent", async () => {
    const ccm = await start({ env: (await lbaasAccount(cluster, { name: "no-endpoints", endpoints: false })).env });
    agent.refuse(true);
    await kube.createService("web");
    await expect.poll(async () => (await scene.condition("web"))?.message).toContain("HTTP 500");
    expect(await kube.addressOf("web")).toBeUndefined();
    agent.refuse(false);
    const address = await scene.served("web");
    const backends = [`10.0.200.1:${(await kube.getService("web")).spec.ports[0].nodePort}`];
    expect(await reach(OFFICE, address, 80)).toEqual(backends);

    agent.restart();
    await expect.poll(() => reach(OFFICE, address, 80)).toEqual(backends);
    await kube.deleteNode("n1");
    await expect.poll(() => agent.config().ingress[0].ports[0]["destination-addresses"]).toEqual([]);

    expect((await ccm.get("/metrics")).body).toContain(`berth_agent_up{agent="${agent.url}"} 1`);
    expect([(await ccm.get("/readyz")).statusCode, (await ccm.get("/debug/plans")).statusCode]).toEqual([200, 404]);
    expect([ccm.output.split(ALONE).length, ccm.output.includes("10258")]).toEqual([2, false]);
  });

  it("enforces policies and source ranges, and lets nothing that the agent cannot take hold up the rest", async () => {
    const work = workloads(cluster);
    const from = (cidr) => [{ ipBlock: { cidr } }, { ipBlock: { cidr: "2001:db8::/32" } }];
    const ports = [{ port: 8080, endPort: 8080 }, { protocol: "SCTP" }];
    for (const [namespace, ip, cidr] of [
      ["default", "10.2.0.1", "198.51.100.0/24"],
      ["other", "10.2.0.2", "0.0.0.0/0"],
    ]) {
      await work.putPod(namespace, "web", ip);
      await work.putEndpoints("web", [ip], namespace);
      for (const name of ["1-web", "drop", "forward"])
        await work.putPolicy(namespace, name, { podSelector: {}, ingress: [{ from: from(cidr), ports }] });
    }
    await work.putEndpoints("ranged", ["10.2.0.3"]);
    await start({ settings: { "backend-layer": "Pod" } });
    await kube.createService("signalling", { ports: [{ port: 9, protocol: "SCTP" }] });
    const guarded = await scene.serve("web", { spec: { sessionAffinity: "ClientIP" } });
    const open = await scene.serve("web", { namespace: "other", ports: [81] });
    const ranged = await scene.serve("ranged", { ports: [82], spec: { loadBalancerSourceRanges: [`${OFFICE}/32`] } });

    const seenBy = async (client) => [
      ...(await reach(client, guarded, 80)),
      ...(await reach(client, open, 81)),
      ...(await reach(client, ranged, 82)),
    ];
    expect(await seenBy(OFFICE)).toEqual(["10.2.0.1:8080", "10.2.0.2:8080", "10.2.0.3:8080"]);
    expect(await seenBy(STRANGER)).toEqual(["10.2.0.2:8080"]);
    expect((await scene.condition("web")).message).toContain("spreads a client's connections");
    await expect
      .poll(() => scene.condition("signalling"))
      .toMatchObject({ status: "False", message: expect.stringContaining("cannot serve SCTP port 9") });
    expect(agent.refusals).toEqual([]);
  });

  it("finds controller-config.toml by itself, and takes klog's flags with one dash", async () => {
    const file = tempFile("controller-config.toml", lbaasTOML(scene.cloud, [agent], { "bind-port": 0 }));
    const args = ["-logtostderr", "-v", "2", "-vmodule=controller=4", "-stderrthreshold", "INFO", "-log_dir=logs"];
    const ccm = startProgram("berth-ccm", args, { env: account.env, cwd: dirname(file) });
    await scene.serve("web");
    expect(ccm.output).toContain("--log-dir have no effect");
  });

  it("names bind-port when that port is taken", async () => {
    const toml = lbaasTOML(scene.cloud, [agent], { "bind-address": "127.0.0.1", "bind-port": agent.port });
    const ccm = startProgram("berth-ccm", [`-config=${tempFile("lbaas.toml", toml)}`], { env: account.env });
    expect((await ccm.exited).code).toBe(2);
    expect(ccm.stderr).toContain("another program has that port; stop it, or choose another bind-port");
  });
});

describe("the election", () => {
  it("ends a replica that ran alone once the role allows the Lease, and then only the holder acts", async () => {
    const { env, grantLeases } = await lbaasAccount(cluster, { name: "growing" });
    const alone = await start({ env });
    const address = await scene.serve("web");
    await grantLeases();
    expect((await alone.exited).code).toBe(1);
    expect(alone.output).toContain("the role now allows the Lease");

    const leader = await start({ env });
    await expect.poll(() => leader.output).toContain("Became the leader");
    const standby = await start({ env });
    await expect.poll(() => standby.output).toContain("Standing by");
    await scene.serve("second", { ports: [81] });
    expect((await standby.get("/metrics")).body).not.toContain("berth_agent_pushes_total{");

    await leader.stop();
    await scene.serve("third", { ports: [82] });
    expect([await kube.addressOf("web"), agent.forwards().length]).toEqual([address, 3]);
    expect(leader.output + standby.output).not.toContain(ALONE);
  });

  it("never runs without the Lease on berth's own file", async () => {
    const config = gatewayConfig(scene.cloud, [scene.agent]);
    const ccm = await startCCM({ cluster, cloud: scene.cloud, config, leaderElect: true, env: account.env });
    await expect.poll(() => ccm.output).toContain("get, create and update on the Lease");
    expect(ccm.output).not.toContain("Starting the controller");
  });
});

it("keeps every address while the gateways and then berth-ccm switch to berth's own mode", async () => {
  const own = await startRecordingAgent({ secretFile: tempFile("secret", agent.secret) });
  const onTOML = await startOnTOML(lbaasTOML(scene.cloud, [agent, own]), { env: account.env });
  const address = await scene.serve("web");
  expect(await scene.serve("web", { namespace: "other", ports: [81] })).toBe(address);
  await expect.poll(() => agent.forwards().length).toBe(2);
  await expect.poll(() => Object.keys(own.table().services)).toHaveLength(2);
  await onTOML.stop();

  const pushes = own.history.length;
  const config = gatewayConfig(scene.cloud, [own]);
  const onYAML = await startCCM({ cluster, cloud: scene.cloud, config, args: ["--controllers=service"] });
  for (const key of ["default/web", "other/web"]) {
    await expect.poll(async () => (await kube.getService(key)).metadata.finalizers).toHaveLength(1);
    expect(await scene.served(key)).toBe(address);
  }
  await expect.poll(() => onYAML.output).toContain("The gateway is up to date");
  expect(own.history).toHaveLength(pushes);
  expect(await scene.held()).toEqual({ ports: 1, floatingIPs: 1 });
});
