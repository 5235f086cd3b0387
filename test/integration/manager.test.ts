import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { absentCloud } from "../support/absent-cloud.ts";
import { startCCM } from "../support/ccm.ts";
import { startCluster } from "../support/cluster.ts";
import { objects } from "../support/objects.ts";
import { repository } from "../support/paths.ts";
import { startCommand, tempDir, tempFile, until } from "../support/process.ts";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const LEASE = `${LEASES}/cloud-controller-manager`;

let cluster, cloud, kube, clusterID;
beforeAll(async () => {
  [cluster, cloud] = await Promise.all([startCluster(), absentCloud()]);
  kube = objects(cluster);
  clusterID = (await until("the API server's own Service", () => kube.getService("kubernetes"))).metadata.uid;
});

const start = (options = {}) => startCCM({ cluster, cloud, ...options });
const logs = (program, text) => expect.poll(() => program.output).toContain(text);
const started = (program) =>
  [...program.output.matchAll(/Starting the controller controller="(.*)"/g)].map((m) => m[1]);
const readiness = async (ccm) => (await ccm.get("/readyz")).body;

describe("starting", () => {
  it("takes the cluster's ID from Service default/kubernetes, and stops cleanly", async () => {
    const ccm = await start({ args: ["--controllers=*,-cloud-node-lifecycle-controller"] });
    await expect.poll(() => readiness(ccm)).toBe("ok");
    expect(await ccm.stop()).toEqual({ code: 0, signal: null });
    expect(ccm.output).toContain(`id="${clusterID}"`);
    expect(started(ccm)).toEqual(["cloud-node", "service", "endpoints", "interfaces", "ippool"]);
    expect(ccm.output).toMatch(/Stopped\n$/);
  });

  it("prefers --kubeconfig, then KUBECONFIG, then the Pod's account, then the home directory", async () => {
    const HOME = tempDir();
    cpSync(cluster.berthKubeconfig, join(HOME, ".kube/config"));
    const brokenHome = tempDir();
    cpSync(tempFile("config", "]["), join(brokenHome, ".kube/config"));
    const brokenPod = { BERTH_SERVICE_ACCOUNT_DIR: "/absent" };
    for (const options of [
      { credentials: "kubeconfig", env: { KUBECONFIG: "/absent" } },
      { env: { KUBECONFIG: cluster.berthKubeconfig, ...brokenPod } },
      { env: { HOME: brokenHome } },
      { env: { HOME, KUBERNETES_SERVICE_HOST: undefined } },
    ]) {
      const ccm = await start(options);
      await logs(ccm, clusterID);
      await ccm.stop();
    }
  });

  it("reports a cloud that cannot be reached, and keeps running", async () => {
    await kube.createNode("waiting");
    const ccm = await start();
    await expect.poll(() => ccm.output.split("ECONNREFUSED").length).toBeGreaterThan(2);
    expect(await readiness(ccm)).toBe("ok");
    expect(await kube.initializedNode("waiting")).toBeUndefined();
    expect(ccm.output).not.toContain(cloud.password);
    await kube.deleteNode("waiting");
  });

  it("needs nothing but a ch-k8s-lbaas file, and then leaves Nodes and their Lease to another manager", async () => {
    const args = ["-config", tempFile("controller.toml", cloud.lbaasToml())];
    const ccm = await start({ cloud: undefined, leaderElect: true, args });
    await logs(ccm, 'Became the leader lease="kube-system/berth-lbaas"');
    await expect.poll(() => started(ccm)).toEqual(["service", "endpoints"]);
  });
});

describe("the election", () => {
  const holder = async () => (await cluster.api("GET", LEASE)).spec.holderIdentity;
  const candidate = () => start({ leaderElect: true, args: ["--leader-elect-lease-duration=10m"] });

  it("keeps a standby idle but healthy, and hands over on SIGTERM long before the Lease would expire", async () => {
    const leader = await candidate();
    await logs(leader, "Starting the controller");
    const standby = await candidate();
    await logs(standby, `leader="${await holder()}"`);
    expect([await readiness(standby), started(standby)]).toEqual(["ok", []]);

    expect(await leader.stop()).toEqual({ code: 0, signal: null });
    await logs(standby, "Starting the controller");
    expect(standby.output).toContain(`identity="${await holder()}"`);
  });

  it("exits 1 when another takes the Lease, and leaves it to them", async () => {
    const leader = await candidate();
    await logs(leader, "Starting the controller");
    await cluster.api("PATCH", LEASE, { spec: { holderIdentity: "rival" } });
    expect(await leader.exited).toEqual({ code: 1, signal: null });
    expect(leader.output).toContain("rival holds it");
    expect(await holder()).toBe("rival");
    await cluster.api("DELETE", LEASE);
  });
});

describe("a provider hosted through run()", () => {
  function host(capabilities) {
    const script = tempFile(
      "host.mjs",
      `import { run } from "berth-ccm";
      const create = ({ cluster, cloudConfigFile, log }) => {
        log.info("Created", { cloudConfigFile });
        const instance = { providerID: "rack://" + cluster.id, shutDown: false, addresses: [], zone: "cellar" };
        const find = () => ({ kind: "found", instance });
        const instances = { describe: async () => find(), probe: async () => find(), inventory: async () => ({ find }) };
        return { ${capabilities} close: () => log.info("Closed") };
      };
      await run({ providers: [{ name: "rack", create }] });`,
    );
    mkdirSync(join(dirname(script), "node_modules"));
    symlinkSync(repository(), join(dirname(script), "node_modules/berth-ccm"));
    const flags = ["--cloud-provider=rack", `--cloud-config=${script}`, "--cluster-id=given", "--secure-port=0"];
    return startCommand(process.execPath, [script, ...flags, `--kubeconfig=${cluster.berthKubeconfig}`]);
  }

  it("initialises a Node, is given its own file unread, and is closed at the end", async () => {
    const program = host("instances,");
    await kube.createNode("racked");
    await expect.poll(async () => (await kube.initializedNode("racked"))?.spec.providerID).toBe("rack://given");
    expect(await program.stop()).toEqual({ code: 0, signal: null });
    expect(program.output).toMatch(/Created cloudConfigFile=".*host.mjs".*Closed/s);
    await kube.deleteNode("racked");
  });

  it("has each controller that it cannot serve skipped, with one line", async () => {
    const program = host("");
    await logs(program, "No controller runs");
    expect(await program.stop()).toEqual({ code: 0, signal: null });
    expect(program.output.match(/Skipping the controller controller="cloud-node" reason=/g)).toHaveLength(1);
  });
});

it("waits for an API server that is down at the start: alive, not ready, and quick to stop", async () => {
  await cluster.stopApiServer();
  const [ccm, withID, impatient] = await Promise.all([start(), start({ args: ["--cluster-id=given"] }), start()]);
  await logs(ccm, "cannot reach the Kubernetes API");
  await logs(withID, "cannot reach the Kubernetes API");
  expect((await ccm.get("/livez")).body).toBe("ok");
  expect(await readiness(ccm)).toContain("waiting for the cluster's ID");
  expect(await readiness(withID)).toContain("waiting for the caches to fill");
  expect(started(withID)).toEqual([]);
  expect((await ccm.get("/metrics")).statusCode).toBe(503);
  expect(await impatient.stop("SIGINT")).toEqual({ code: 0, signal: null });

  await cluster.startApiServer();
  await expect.poll(() => Promise.all([ccm, withID].map(readiness))).toEqual(["ok", "ok"]);
});
