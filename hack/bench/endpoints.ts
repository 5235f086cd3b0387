import { spawn } from "node:child_process";
import { type EventEmitter, on, once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { defer } from "../../test/support/cleanup.ts";
import { until } from "../../test/support/process.ts";
import { type Benchmark, type Figure, percentile } from "./figures.ts";
import { type GatewayStack, startGatewayStack } from "./gateway-stack.ts";

const WRITES = 500;
const PAUSE_MS = 20;

/** The time at which the kernel reports that it has committed an element with this address. */
async function committed(lines: EventEmitter, address: string) {
  for await (const [line] of on(lines, "line", { signal: AbortSignal.timeout(60_000) })) {
    if (line.startsWith("add element") && line.includes(` ${address} `)) break;
  }
  return performance.now();
}

async function sample(stack: GatewayStack) {
  const monitor = spawn("ip", ["netns", "exec", stack.host.name, "nft", "monitor"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const stop = defer(() => monitor.kill());
  const lines = createInterface(monitor.stdout);
  // The monitor first reads the whole ruleset, and starts again if that changes meanwhile.
  let listening = false;
  lines.once("line", () => (listening = true));
  await until("nft to report changes", () => listening || stack.moveProbe().then(() => false), { intervalMs: 5000 });
  await until("the probe to answer", stack.probeAnswers);

  const samples: number[] = [];
  const reference: number[] = [];
  while (samples.length < WRITES) {
    const watched = once(stack.slices, "change").then(() => performance.now());
    const inKernel = committed(lines, stack.nextPod());
    const began = performance.now();
    const [live, seen] = await Promise.all([inKernel, watched, stack.moveProbe()]);
    samples.push(live - began);
    reference.push(seen - began);
    await sleep(PAUSE_MS);
  }
  if (!(await stack.probeAnswers())) throw new Error("the kernel reported a rule that does not forward");
  await stop();
  return { samples, reference };
}

export const endpointLatency: Benchmark = {
  name: "endpoints",
  about: "from writing an EndpointSlice until the kernel has the new rule, at 100 and at 10,000 service ports",
  async run() {
    const stack = await startGatewayStack();
    const figures: Figure[] = [];
    async function measure(ports: number, target?: number) {
      await stack.growTo(ports);
      const { samples, reference } = await sample(stack);
      const what = `An endpoint is live, ${ports.toLocaleString("en")} ports`;
      const p99 = percentile(samples, 99);
      figures.push(
        { what, unit: "ms", samples, reference },
        { what: `${what}: p99`, unit: "ms", samples: [p99], reference: [percentile(reference, 99)], target },
      );
      return p99;
    }
    const small = await measure(100);
    const large = await measure(10_000, 100);
    return [
      ...figures,
      { what: "p99 at 10,000 ports over p99 at 100", unit: "times", samples: [large / small], target: 2 },
    ];
  },
};
