import { expect, test } from "vitest";
import { startProgram, tempFile } from "../support/process.ts";
import { metric, nodeBench } from "../support/nodes.ts";
import { routerOf } from "../support/routes.ts";

const bench = nodeBench();
const [A, B, A6] = ["10.244.1.0/24", "10.244.2.0/24", "fd00:244:0:1::/64"];
const CIDRS = "--cluster-cidr=10.244.0.0/16,fd00:244::/56";
const OFTEN = "--route-reconciliation-period=100ms";

const cloudConf = () => bench.cloud.cloudConf(`[Route]\nrouter-id=${bench.cloud.ids.router}\n`);
const start = (period: string, controllers = "cloud-node,route") =>
  bench.start({ controllers, cloud: { cloudConf }, args: [CIDRS, period] });

async function network(name: string) {
  const shown = (await bench.k8s.getNode(name)).status.conditions.find(({ type }) => type === "NetworkUnavailable");
  return shown && `${shown.status} ${shown.reason}`;
}

async function passes(ccm, count: number) {
  const made = () => metric(ccm, "route_controller_route_sync_total");
  const before = await made();
  await expect.poll(made).toBeGreaterThan(before + count);
}

test("routes follow a Node at once as it joins, moves and leaves, and no one else's are touched", async () => {
  const { cloud, k8s } = bench;
  const router = routerOf(cloud);
  const others = ["10.244.0.0/15>10.0.9.9", "10.245.1.0/24>10.0.9.8", "192.168.0.0/16>10.0.9.9"];
  await router.setRoutes(others);
  const server = await cloud.createServer("worker");
  await start("--route-reconciliation-period=1h");

  await k8s.createNode("worker", { spec: { podCIDRs: [A, A6] } });
  await expect.poll(() => network("worker")).toBe("False RouteCreated");
  expect(await router.routes()).toEqual([...others, `${A}>${server.address}`, `${A6}>${server.address6}`].sort());
  expect(await router.pairs(server.portID)).toEqual([A, A6]);
  expect((await k8s.getNode("worker")).status.conditions).toContainEqual(expect.objectContaining({ type: "Ready" }));

  await expect.poll(() => k8s.initializedNode("worker")).toBeDefined();
  const moved = await cloud.createServer("moved");
  const addresses = [moved.address, server.address6].map((address) => ({ type: "InternalIP", address }));
  await bench.cluster.api("PATCH", "/api/v1/nodes/worker/status", { status: { addresses } });
  await expect.poll(() => router.pairs(moved.portID)).toEqual([A]);
  expect(await router.routes()).toEqual([...others, `${A}>${moved.address}`, `${A6}>${server.address6}`].sort());

  await k8s.deleteNode("worker");
  await expect.poll(router.routes).toEqual(others);
  expect([await router.pairs(server.portID), await router.pairs(moved.portID)]).toEqual([[], []]);
});

test("a predecessor's work is adopted with no write, outlasts an outage, and is repaired", async () => {
  const { cloud, cluster, k8s } = bench;
  const router = routerOf(cloud);
  const server = await cloud.createServer("worker");
  const routes = [`${A}>${server.address}`, `${B}>10.0.9.9`];
  await router.setRoutes(routes);
  await router.setPairs(server.portID, [A]);
  await k8s.createNode("worker", { initialized: true, internalIP: server.address, spec: { podCIDRs: [A] } });
  await k8s.createNode("no-addresses-yet", { spec: { podCIDRs: [B] } });
  const conditions = [{ type: "NetworkUnavailable", status: "False", reason: "RouteCreated" }];
  await cluster.api("PATCH", "/api/v1/nodes/worker/status", { status: { conditions } });

  const ccm = await start(OFTEN, "route");
  await passes(ccm, 2);
  const mend = cloud.fault({ path: /^\/routers/ }, { status: 403 });
  await passes(ccm, 2);
  mend();
  expect(cloud.writes()).toEqual([]);
  expect(await metric(ccm, "rest_client_requests_total", 'method="PATCH"')).toBe(0);

  await router.setPairs(server.portID, []);
  await expect.poll(() => router.pairs(server.portID)).toEqual([A]);
  await router.setRoutes(routes.slice(1));
  await expect.poll(router.routes).toEqual(routes);
});

test("the Node that a full router has no room for is told so, and gets its route when there is room", async () => {
  const { cloud, k8s } = bench;
  await routerOf(cloud).setRoutes(Array.from({ length: 29 }, (_, index) => `172.16.${index}.0/24>10.0.9.9`));
  for (const [name, cidr] of Object.entries({ first: A, second: B })) {
    const { address } = await cloud.createServer(name);
    await k8s.createNode(name, { initialized: true, internalIP: address, spec: { podCIDRs: [cidr] } });
  }
  await start(OFTEN);
  expect(await bench.event("second", "FailedToCreateRoute")).toMatchObject({
    type: "Warning",
    source: { component: "route_controller" },
    message: expect.stringContaining("max_routes"),
  });
  await expect.poll(() => network("first")).toBe("False RouteCreated");
  await expect.poll(() => network("second")).toBe("True NoRouteCreated");
  await k8s.deleteNode("first");
  await expect.poll(() => network("second")).toBe("False RouteCreated");
});

test("without router-id the controller is skipped, once, and --cluster-cidr is not needed", async () => {
  const ccm = await bench.start({ controllers: "cloud-node,route" });
  expect(ccm.output.match(/Skipping the controller.*router-id/g)).toHaveLength(1);
});

test("with router-id, a missing --cluster-cidr is an error", async () => {
  const flags = [`--cloud-config=${tempFile("cloud.conf", cloudConf())}`, "--secure-port=0", "--leader-elect=false"];
  const ccm = startProgram("berth-ccm", flags, { env: bench.cluster.inClusterEnv });
  expect(await ccm.exited).toMatchObject({ code: 2 });
  expect(ccm.output).toContain("--cluster-cidr: missing");
});
