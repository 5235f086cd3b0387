import { setTimeout as sleep } from "node:timers/promises";
import { defer } from "../../test/support/cleanup.ts";
import type { Netns } from "../../test/support/netns.ts";
import { followAnswers, hostTime } from "../../test/support/netns-traffic.ts";
import { objects } from "../../test/support/objects.ts";
import { logTail, type Program, until } from "../../test/support/process.ts";
import { startKubeProxy } from "../../test/support/worker.ts";
import { type Benchmark, type Figure, percentile } from "./figures.ts";
import { createPath, type GatewayStack, HOST_ADDRESS, startGatewayStack } from "./gateway-stack.ts";

const PORTS = 10_000;
const STEP = 2000;
/**
 * In a round. kube-proxy takes seconds for each, and the slowest of so few is below its true p99: an error in its favour.
 * Neither is a multiple of the probe's three Pods, so one who was suspended is seen to be behind until it has caught up.
 */
const CHANGES = { berth: 100, kubeProxy: 2 };
const PAUSE_MS = 50;
const PATIENCE = { timeoutMs: 300_000, intervalMs: 20 };

const p99 = (times: readonly number[]) => percentile(times, 99);

/** A program that forwards the probe's traffic, and where to ask for it. */
interface Contender {
  readonly name: string;
  readonly program: Program;
  readonly client: Netns;
  readonly address: string;
}

/** Keeps it from working on the changes that are timed for another. The returned function lets it go on. */
function suspend({ program }: Contender) {
  process.kill(program.pid, "SIGSTOP");
  return defer(() => program.running && process.kill(program.pid, "SIGCONT"));
}

/** Resolves once the contender forwards to the probe's present Pod. `live` waits for that again, and says since when. */
async function follow({ probe }: GatewayStack, { name, program, client, address }: Contender) {
  const { latest, stop } = await followAnswers(client, address, probe.port);
  function look() {
    if (!program.running) throw new Error(`${name} has ended:\n${logTail(program, 20)}`);
    const seen = latest();
    return seen?.answer === probe.page() ? seen.since : undefined;
  }
  const live = async () => Number(await until(`${name} to forward to the new Pod`, look, PATIENCE));
  await live();
  return { live, stop };
}

/** For each contender and change, the time from sending it until the new Pod has answered a client. */
async function timeChanges(stack: GatewayStack, contenders: readonly Contender[], count: number) {
  const followers = await Promise.all(contenders.map((contender) => follow(stack, contender)));
  const changes: number[][] = [];
  while (changes.length < count) {
    await sleep(PAUSE_MS);
    const began = hostTime();
    await stack.moveProbe();
    changes.push(await Promise.all(followers.map(async ({ live }) => (await live()) - began)));
  }
  await Promise.all(followers.map(({ stop }) => stop()));
  return contenders.map((_, index) => changes.map((times) => times[index]));
}

/** The same with the others suspended, so that they take no processor. */
async function timeAlone(
  stack: GatewayStack,
  timed: readonly Contender[],
  others: readonly Contender[],
  count: number,
) {
  const suspended = others.map(suspend);
  const times = await timeChanges(stack, timed, count);
  for (const resume of suspended) await resume();
  return times;
}

async function kubeProxyOn({ cluster, probe }: GatewayStack, node: string, name: string, flags: string[]) {
  const { client, host } = await createPath("worker");
  await objects(cluster).createNode(node, { initialized: true, internalIP: HOST_ADDRESS });
  const program = await startKubeProxy(cluster, node, host, flags);
  return { name, program, client, address: probe.clusterIP };
}

export const endpointLatency: Benchmark = {
  name: "endpoints",
  about: "from writing an EndpointSlice until the new Pod answers, among 10,000 service ports, against kube-proxy",
  needsRoot: true,
  async run({ rounds, progress }) {
    const stack = await startGatewayStack();
    const { gateway, client, probe } = stack;
    const berth = { name: "berth", program: gateway.program, client, address: probe.address };
    progress("berth at 100 ports");
    await stack.growTo(100);
    const [small] = await timeChanges(stack, [berth], CHANGES.berth);

    // This flag sets the period in nftables mode too.
    const proxies = await Promise.all([
      kubeProxyOn(stack, "eager", "kube-proxy, minimum sync period 0", ["--iptables-min-sync-period=0"]),
      kubeProxyOn(stack, "default", "kube-proxy, default", []),
    ]);
    // In steps, since kube-proxy's loading of all in one transaction keeps a core in the kernel for minutes.
    for (let ports = STEP; ports <= PORTS; ports += STEP) {
      progress(`growing to ${ports.toLocaleString("en")} ports`);
      await stack.growTo(ports);
      await stack.moveProbe();
      await timeChanges(stack, proxies, 0);
    }

    const own: number[][] = [];
    const theirs = proxies.map((): number[][] => []);
    for (let round = 1; round <= rounds; round++) {
      progress(`round ${round}: berth`);
      own.push(...(await timeAlone(stack, [berth], proxies, CHANGES.berth)));
      progress(`round ${round}: kube-proxy`);
      const times = await timeAlone(stack, proxies, [berth], CHANGES.kubeProxy);
      for (const [index, list] of theirs.entries()) list.push(times[index]);
    }

    const what = "An endpoint is live, 10,000 ports";
    const tail = { what: `${what}: p99`, unit: "ms", samples: own.map(p99) };
    return [
      ...proxies.flatMap(({ name: against }, index): Figure[] => [
        { ...tail, against, reference: theirs[index].map(p99), ratio: { below: 1 } },
        { what, unit: "ms", samples: own.flat(), against, reference: theirs[index].flat() },
      ]),
      { ...tail, target: 100, against: "berth at 100 ports", reference: [p99(small)], ratio: { atMost: 2 } },
    ];
  },
};
