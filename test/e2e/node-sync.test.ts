import { expect, test } from "vitest";
import { ready, startCCM } from "../support/ccm.ts";
import { startCloud } from "../support/cloud.ts";
import { startCluster } from "../support/cluster.ts";
import { PATIENTLY } from "../support/lab-scene.ts";
import { objects } from "../support/objects.ts";
import { BARE, describeServer, shownOn } from "../support/synced.ts";

const patiently = { timeout: PATIENTLY.timeoutMs, interval: 250 };

test("a server's metadata and tags show on its Node, and go when they are removed", async () => {
  const [cluster, cloud] = await Promise.all([startCluster(), startCloud("lab", { bare: true })]);
  const k8s = objects(cluster);
  const [{ id }] = await Promise.all([
    cloud.createServer("worker", { networks: [], metadata: { "berth:label:team": "payments" }, tags: ["first"] }),
    startCCM({ cluster, cloud, config: { nodeSync: { enabled: true, interval: "2s" } } }).then(ready),
  ]);
  await k8s.createNode("worker");
  await expect.poll(() => k8s.initializedNode("worker"), patiently).toBeDefined();
  expect((await k8s.getNode("worker")).metadata.labels).toMatchObject({
    "node.berth-ccm.dev/team": "payments",
    "tag.berth-ccm.dev/first": "true",
    "node.kubernetes.io/instance-type": "m1.small",
  });

  const shown = async () => shownOn(await k8s.getNode("worker"));
  await describeServer(cloud, id, { "berth:annotation:owner": "Ops rota", "berth:taint:dedicated": "gpu:NoSchedule" }, [
    "ssd",
  ]);
  await expect.poll(shown, patiently).toEqual({
    labels: { "tag.berth-ccm.dev/ssd": "true" },
    annotations: { "node.berth-ccm.dev/owner": "Ops rota" },
    taints: [{ key: "node.berth-ccm.dev/dedicated", value: "gpu", effect: "NoSchedule" }],
    record: expect.anything(),
  });

  await describeServer(cloud, id, {});
  await expect.poll(shown, patiently).toEqual(BARE);
});
