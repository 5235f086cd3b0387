import { availableParallelism, cpus, loadavg } from "node:os";
import { parseArgs } from "node:util";
import { cleanUp } from "../../test/support/cleanup.ts";
import { columns, runScript } from "../script.ts";
import { burst } from "./burst.ts";
import { cniAdd } from "./cni-add.ts";
import { endpointLatency } from "./endpoints.ts";
import { failover } from "./failover.ts";
import { type Figure, HEADINGS, missed, row } from "./figures.ts";
import { fleet } from "./fleet.ts";
import { interfaceResync, interfaceSpeed } from "./interfaces.ts";
import { nodeLatency, serviceLatency } from "./latency.ts";
import { agentMemory, idleMemory } from "./memory.ts";
import { nodeAgentMemory } from "./node-agent.ts";
import { octaviaCalls } from "./octavia.ts";
import { podBurst } from "./pod-burst.ts";

const BENCHMARKS = [
  nodeLatency,
  serviceLatency,
  burst,
  fleet,
  idleMemory,
  endpointLatency,
  agentMemory,
  failover,
  nodeAgentMemory,
  cniAdd,
  octaviaCalls,
  interfaceSpeed,
  interfaceResync,
  podBurst,
];

function named(name: string) {
  const found = BENCHMARKS.find((benchmark) => benchmark.name === name);
  if (!found) throw new Error(`there is no benchmark "${name}"; hack/bench.sh --list names them`);
  return found;
}

await runScript(async () => {
  const { values, positionals } = parseArgs({ options: { list: { type: "boolean" } }, allowPositionals: true });
  let chosen = positionals.length > 0 ? positionals.map(named) : BENCHMARKS;
  if (values.list) {
    for (const line of columns(chosen.map(({ name, about }) => [name, about]))) console.log(line.trimEnd());
    return 0;
  }

  if (positionals.length === 0 && !process.env.BERTH_OPENSTACK_LAB) {
    for (const { name, needsLab } of chosen) {
      if (needsLab) console.error(`${name}: skipped, since BERTH_OPENSTACK_LAB is not set`);
    }
    chosen = chosen.filter(({ needsLab }) => !needsLab);
  }
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, load ${loadavg()[0].toFixed(1)} at the start`;
  const figures: Figure[] = [];
  for (const benchmark of chosen) {
    console.error(`${benchmark.name}: ${benchmark.about}`);
    figures.push(...(await benchmark.run()));
    await cleanUp();
  }

  console.log(`\nNode.js ${process.versions.node} on ${machine}\n`);
  for (const line of columns([HEADINGS, HEADINGS.map(() => "---"), ...figures.map(row)], " | ")) {
    console.log(`| ${line} |`);
  }
  return figures.some(missed) ? 1 : 0;
});
