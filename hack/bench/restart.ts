import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { setTimeout as sleep } from "node:timers/promises";
import { type CCM, ready } from "../../test/support/ccm.ts";
import { defer } from "../../test/support/cleanup.ts";
import { until } from "../../test/support/process.ts";
import type { Benchmark, Figure } from "./figures.ts";
import { followAddresses, SERVICES, submitServices } from "./many-services.ts";
import { type Stack, startStack } from "./stack.ts";
import { tally } from "./tally.ts";

const NODES = 3;
/** Calls are counted for this long after the awaited result, so that none comes too late to count. */
const AFTERMATH_MS = 2000;
const CLOSELY = { intervalMs: 5 };
const OPEN_METRICS = "--authorization-always-allow-paths=/healthz,/readyz,/metrics";

const secondsSince = (began: number) => (performance.now() - began) / 1000;

/** The Lease is left out: it is the only object that berth writes with PUT. */
async function kubernetesWrites(ccm: CCM) {
  const { body } = await ccm.get("/metrics");
  const requests = [...body.matchAll(/^rest_client_requests_total\{.*method="(\w+)".* (\d+)$/gm)];
  if (requests.length === 0) throw new Error("berth-ccm's metrics show no request to Kubernetes");
  return requests.reduce((sum, [, method, count]) => sum + (["GET", "PUT"].includes(method) ? 0 : Number(count)), 0);
}

async function seed(stack: Stack): Promise<Figure[]> {
  const { cloud, launchBerth, populate } = stack;
  await cloud.setQuota({ port: -1, floatingip: -1 });
  const ccm = await ready(await launchBerth({ args: [OPEN_METRICS] }));
  await populate({ nodes: NODES, services: 0 });
  const allServed = await followAddresses(stack);
  const writesBefore = await kubernetesWrites(ccm);
  cloud.clearCalls();

  const began = performance.now();
  await submitServices(stack);
  const reference = [secondsSince(began)];
  await allServed(ccm);
  const samples = [secondsSince(began)];
  const calls = tally(cloud.calls);
  const writes = (await kubernetesWrites(ccm)) - writesBefore;
  await ccm.stop();
  return [
    {
      what: `${SERVICES} new Services show an address each`,
      unit: "s",
      samples,
      reference,
      against: "submitting them",
    },
    { what: "Cloud calls for them", unit: "calls", samples: calls },
    { what: "Kubernetes writes until then, Events included", unit: "calls", samples: [writes] },
  ];
}

async function restartOnce({ cloud, agent, kube, launchBerth }: Stack, round: number) {
  const [name, range] = [`service-${SERVICES - 1}`, `192.0.2.${round}/32`];
  const forwarded = () => agent.table()?.services ?? {};
  await agent.restart();
  cloud.clearCalls();

  const began = performance.now();
  const serving = async () => {
    await until("the whole table", () => Object.keys(forwarded()).length === SERVICES, CLOSELY);
    await kube.patchService(name, { spec: { loadBalancerSourceRanges: [range] } });
    await until("the edit", () => forwarded()[`default/${name}`][0].sourceRanges?.includes(range), CLOSELY);
    return secondsSince(began);
  };
  const [ccm, seconds] = await Promise.all([launchBerth({ args: [OPEN_METRICS] }), serving()]);
  await sleep(AFTERMATH_MS);
  const writes = cloud.writes().length + (await kubernetesWrites(ccm));
  await ccm.stop();
  return { seconds, calls: tally(cloud.calls)[0], writes };
}

/** The sizes of the bodies that a server in this process gets, from now on. */
function bodiesSentTo(url: string) {
  const sizes: number[] = [];
  const note = ({ request }) => {
    if (request.headers.host === new URL(url).host) sizes.push(Number(request.headers["content-length"]));
  };
  subscribe("http.server.request.start", note);
  defer(() => unsubscribe("http.server.request.start", note));
  return sizes;
}

/** The service controller gets a process of its own, so that a call's token tells who made it. */
async function joinNodes({ cloud, agent, kube, launchBerth }: Stack, rounds: number): Promise<Figure[]> {
  await agent.restart();
  cloud.clearCalls();
  await launchBerth({ args: ["--controllers=service"] });
  await until("the whole table", agent.table);
  const tokens = new Set(cloud.calls.map(({ token }) => token));
  await ready(await launchBerth({ args: ["--controllers=*,-service"], leaderElect: false }));
  const bodies = bodiesSentTo(agent.url);

  const joins = [];
  for (let round = 1; round <= rounds; round++) {
    const name = `joining-${round}`;
    await cloud.createServer(name);
    const updatesBefore = agent.history.length;
    cloud.clearCalls();
    bodies.length = 0;
    await kube.createNode(name);
    const { status } = await until("the Node to be initialised", () => kube.initializedNode(name));
    await until("the gateway to have the Node", () => agent.table()?.nodes.includes(status.addresses[0].address));
    await sleep(AFTERMATH_MS);
    joins.push({
      calls: cloud.calls.filter(({ service, token }) => service === "neutron" && tokens.has(token)).length,
      updates: agent.history.length - updatesBefore,
      bytes: Math.max(...bodies),
    });
  }
  return [
    {
      what: `A Node joins ${SERVICES} Services: Neutron calls of the service controller`,
      unit: "calls",
      samples: joins.map(({ calls }) => calls),
      target: 0,
    },
    { what: "Deltas to the gateway for it", unit: "deltas", samples: joins.map(({ updates }) => updates), target: 1 },
    { what: "The size of that delta", unit: "bytes", samples: joins.map(({ bytes }) => bytes), target: 1024 },
  ];
}

export const restart: Benchmark = {
  name: "restart",
  about: `${SERVICES} Services on as many addresses: they are made, berth-ccm restarts, and a Node joins`,
  async run({ rounds, progress }) {
    const stack = await startStack();
    progress(`serving ${SERVICES} Services`);
    const seeded = await seed(stack);
    const restarts = [];
    for (let round = 1; round <= rounds; round++) {
      progress(`restart ${round} of ${rounds}`);
      restarts.push(await restartOnce(stack, round));
    }
    progress("Nodes join");
    return [
      ...seeded,
      {
        what: `A restart with ${SERVICES} Services on ${SERVICES} addresses serves`,
        unit: "s",
        samples: restarts.map(({ seconds }) => seconds),
        target: 5,
      },
      { what: "Cloud calls for it", unit: "calls", samples: restarts.map(({ calls }) => calls), target: 15 },
      {
        what: "Its writes, to the cloud or Kubernetes",
        unit: "calls",
        samples: restarts.map(({ writes }) => writes),
        target: 0,
      },
      ...(await joinNodes(stack, rounds)),
    ];
  },
};
