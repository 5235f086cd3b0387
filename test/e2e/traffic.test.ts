// Real packets from a client through nftables, keepalived and kube-proxy to Pods, on the static provider. The tests
// share one rig, and berth-ccm is restarted whenever one needs another layer.
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { both, type Dual, FAMILIES, SOURCES } from "../support/bare-metal.ts";
import { berthctl } from "../support/berthctl.ts";
import { ask, startLoad } from "../support/netns-traffic.ts";
import { until } from "../support/process.ts";
import { type Layer, startTrafficRig, type TrafficRig } from "../support/traffic-rig.ts";
import { POD_PORT, type Pod } from "../support/worker.ts";

const WAYS = FAMILIES.flatMap((family) => (["TCP", "UDP"] as const).map((protocol) => ({ family, protocol })));
type Way = (typeof WAYS)[number];
const TCP = WAYS.filter(({ protocol }) => protocol === "TCP");
/** Enough connections that a choice between two or three backends misses none. */
const MANY = 40;

let rig: TrafficRig;
let pods: Pod[];
let web: Dual;

const startPods = (app: string) => Promise.all(rig.workers.map((worker) => worker.startPod(app)));

/** Waits until the friend's connections are answered by all of these Pods and by nothing else. */
async function reaches(addresses: Dual, port: number, expected: Pod[], ways: Way[] = WAYS) {
  for (const { family, protocol } of ways) {
    const [address, pages] = [addresses[family], expected.map(({ page }) => page[family])];
    const options = { protocol, from: SOURCES.friend[family], timeoutMs: 1000 };
    const message = `${protocol} to port ${port} of ${address}`;
    // One at a time until the way is open, since each connection that is dropped takes its whole time-out.
    await expect.poll(async () => (await ask(rig.client, address, port, options))[0], { message }).toBeOneOf(pages);
    const answers = async () => new Set(await ask(rig.client, address, port, { ...options, times: MANY }));
    await expect.poll(answers, { message, timeout: 60_000 }).toEqual(new Set(pages));
  }
}

/** What the stranger gets in each way: a page, or "silence". */
async function strangerGets(addresses: Dual, port: number) {
  const asking = WAYS.map(({ family, protocol }) =>
    ask(rig.client, addresses[family], port, { protocol, from: SOURCES.stranger[family], times: 4, timeoutMs: 500 }),
  );
  return new Set((await Promise.all(asking)).flat().map((answer) => answer.replace(/^\S+ \d+$/, "a page")));
}

async function onlyAdmitsFriend(addresses: Dual, port: number) {
  await expect.poll(() => strangerGets(addresses, port)).toEqual(new Set(["silence"]));
  await reaches(addresses, port, pods);
}

const admitsStranger = (addresses: Dual, port: number) =>
  expect.poll(() => strangerGets(addresses, port)).toEqual(new Set(["a page"]));

/** Replaces each Pod by one on the next worker while clients of both families ask, and gives all of their answers. */
async function rollUnderLoad(addresses: Dual, port: number, app: string, old: Pod[]) {
  const loads = await Promise.all(both(addresses).map((address) => startLoad(rig.client, address, port)));
  async function stop() {
    for (const load of loads) await load.stop();
  }
  onTestFinished(stop);
  const lately = ({ page }: Pod) =>
    FAMILIES.map((family, index) =>
      loads[index]
        .answers()
        .slice(-2 * MANY)
        .includes(page[family]),
    );

  const fresh: Pod[] = [];
  for (const [index, pod] of old.entries()) {
    await until("the old Pod to answer", () => lately(pod).every(Boolean));
    const successor = await rig.workers[(index + 1) % rig.workers.length].startPod(app);
    fresh.push(successor);
    await pod.terminate();
    await until("the new Pod to answer", () => lately(successor).every(Boolean));
    await until("the old Pod to be drained", () => !lately(pod).some(Boolean));
    await pod.remove();
  }
  const counts = loads.map((load) => load.answers().length);
  await until("more answers", () => loads.every((load, index) => load.answers().length > counts[index] + 2 * MANY));
  await stop();
  return { fresh, answers: loads.flatMap((load) => load.answers()) };
}

beforeAll(async () => {
  rig = await startTrafficRig();
  [pods] = await Promise.all([startPods("web"), rig.useLayer("NodePort")]);
  web = await rig.serve("web", 80, "web");
});

describe.each<Layer>(["NodePort", "ClusterIP", "Pod"])("on the %s layer", (layer) => {
  beforeAll(() => rig.useLayer(layer));

  test.each(WAYS)("$protocol over $family reaches every Pod, by way of that layer", async (way) => {
    const { family, protocol } = way;
    const { spec } = await rig.kube.getService("web");
    const { nodePort } = spec.ports.find((port) => port.protocol === protocol);
    const hops = {
      NodePort: rig.workers.map(({ address }) => `${address[family]} ${nodePort}`),
      ClusterIP: [`${spec.clusterIPs[spec.ipFamilies.indexOf(family)]} 80`],
      Pod: pods.map(({ address }) => `${address[family]} ${POD_PORT}`),
    };
    await expect
      .poll(() => rig.nextHops(web[family], () => reaches(web, 80, pods, [way])))
      .toEqual(new Set(hops[layer]));
    expect(await rig.addressesOf("web")).toEqual(web);
  });
});

describe("straight to the Pods", () => {
  beforeAll(() => rig.useLayer("Pod"));

  test("a source range shuts out other clients, from that Service alone and until it is lifted", async () => {
    const loadBalancerSourceRanges = [`${SOURCES.friend.IPv4}/32`, `${SOURCES.friend.IPv6}/128`];
    const addresses = await rig.serve("private", 81, "web", { loadBalancerSourceRanges });
    expect(addresses).toEqual(web);
    await onlyAdmitsFriend(addresses, 81);
    await admitsStranger(web, 80);

    await rig.kube.patchService("private", { spec: { loadBalancerSourceRanges: null } });
    await admitsStranger(addresses, 81);
  });

  test("a NetworkPolicy shuts out the client that its block excepts, until it is deleted", async () => {
    const policies = "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies";
    const from = [
      { ipBlock: { cidr: "203.0.113.0/24", except: [`${SOURCES.stranger.IPv4}/32`] } },
      { ipBlock: { cidr: "2001:db8:1::/64", except: [`${SOURCES.stranger.IPv6}/128`] } },
    ];
    const ports = [{ port: "page" }, { protocol: "UDP", port: POD_PORT }];
    const spec = { podSelector: { matchLabels: { app: "web" } }, ingress: [{ from, ports }] };
    await rig.cluster.api("POST", policies, { metadata: { name: "friends" }, spec });
    await onlyAdmitsFriend(web, 80);

    await rig.cluster.api("DELETE", `${policies}/friends`);
    await admitsStranger(web, 80);
  });

  test("a killed backend leaves the rotation while Kubernetes still calls it ready", async () => {
    const [victim, survivor] = await startPods("fragile");
    const addresses = await rig.serve("fragile", 82, "fragile");
    await reaches(addresses, 82, [victim, survivor], TCP);
    await victim.kill();
    await reaches(addresses, 82, [survivor], TCP);

    const args = ["status", "--cloud-provider=static", "--leader-elect=false"];
    const { stdout, code } = await berthctl(args, { cluster: rig.cluster, config: rig.configOf("Pod") });
    expect(stdout).toContain(`health checks fail for ${both(victim.address).join(", ")}`);
    expect(stdout).toMatch(/fragile +Degraded +gateway +\S+ +2 +2\/4 up/);
    expect(code).toBe(1);
  });

  test("the other gateway takes over from one that is cut off, and one master is left when it returns", async () => {
    const [master] = await rig.holders(web.IPv4);
    await master.cut();
    try {
      await reaches(web, 80, pods);
    } finally {
      await master.mend();
    }
    for (const address of both(web)) await expect.poll(async () => (await rig.holders(address)).length).toBe(1);
    await reaches(web, 80, pods);
  });
});

test.each([
  { layer: "Pod", policy: "Cluster", port: 83 },
  { layer: "NodePort", policy: "Local", port: 84 },
] as const)("a rolling update fails no request on the $layer layer with policy $policy", async (scene) => {
  const app = `rolling-${scene.port}`;
  const [old] = await Promise.all([startPods(app), rig.useLayer(scene.layer)]);
  const addresses = await rig.serve(app, scene.port, app, { externalTrafficPolicy: scene.policy });
  await reaches(addresses, scene.port, old, TCP);

  const { fresh, answers } = await rollUnderLoad(addresses, scene.port, app, old);
  expect(new Set(answers)).toEqual(new Set([...old, ...fresh].flatMap(({ page }) => both(page))));
});

test("policy Local uses only Nodes with a Pod, and drops one whose health-check node port says so", async () => {
  await rig.useLayer("NodePort");
  const first = await rig.workers[0].startPod("local");
  const addresses = await rig.serve("local", 85, "local", { externalTrafficPolicy: "Local" });
  await reaches(addresses, 85, [first]);
  const second = await rig.workers[1].startPod("local");
  await reaches(addresses, 85, [first, second]);

  // The node port still leads to a terminating Pod, and berth-ccm is gone: only the health check can tell.
  await rig.stopBerth();
  await first.terminate();
  await reaches(addresses, 85, [second]);
  const { nodePort } = (await rig.kube.getService("local")).spec.ports[0];
  expect(await ask(rig.client, rig.workers[0].address.IPv4, nodePort)).toEqual([first.page.IPv4]);
});
