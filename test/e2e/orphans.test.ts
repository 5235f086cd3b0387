import { expect, test } from "vitest";
import { berthctl } from "../support/berthctl.ts";
import { startCloud } from "../support/cloud.ts";
import { startCluster } from "../support/cluster.ts";
import { installInterfaceAPI } from "../support/interface-api.ts";
import { provisionAsLbaas } from "../support/lbaas-resources.ts";
import { idsOf, leftovers } from "../support/leftovers.ts";
import { objects } from "../support/objects.ts";

const SERVER = "11111111-2222-3333-4444-555555555555";

test("berthctl orphans leaves what is young, and then deletes this cluster's and nothing else", async () => {
  const [cluster, cloud] = await Promise.all([startCluster(), startCloud("lab")]);
  const kube = objects(cluster);
  const left = leftovers(cloud, (await kube.getService("kubernetes")).metadata.uid);
  const [group, lbaas] = await Promise.all([
    left.group(),
    provisionAsLbaas(cloud),
    left.octavia(),
    left.gateway(),
    left.nic(),
    installInterfaceAPI(cluster),
    kube.createNode("n1", { providerID: `openstack:///${SERVER}` }),
  ]);
  const node = await left.port({ device_id: SERVER, security_groups: [group.id] });
  const orphans = (...args: string[]) => berthctl(["orphans", "--delete", "--yes", ...args], { cluster, cloud });

  const { items } = (await orphans("-o", "json")).json();
  expect(items).toHaveLength(8);
  for (const item of items) expect(item).toMatchObject({ action: "Leave", ageSeconds: expect.any(Number) });
  expect(cloud.writes()).toEqual([]);

  const { code, stdout, stderr } = await orphans("--min-age=0");
  expect(stderr.match(/^Deleted /gm), stderr).toHaveLength(6);
  expect(stdout).toContain(`openstack floating ip delete ${lbaas.floatingID}`);
  expect(code).toBe(1);
  expect(await left.held()).toEqual(idsOf(node, lbaas, { id: lbaas.floatingID }));
});
