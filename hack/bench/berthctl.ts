import assert from "node:assert/strict";
import { berthctl } from "../../test/support/berthctl.ts";
import { gatewayConfig } from "../../test/support/ccm.ts";
import { startCommand, startProgram } from "../../test/support/process.ts";
import type { Benchmark, Figure, Run } from "./figures.ts";
import { secondsOf } from "./lab-round.ts";
import { followAddresses, SERVICES, submitServices } from "./many-services.ts";
import { type Stack, startStack } from "./stack.ts";

const STARTS_A_ROUND = 10;
const NODES = ["node-0", "node-1", "node-2"];

async function help({ rounds }: Run): Promise<Figure> {
  const msOf = async (start: () => { exited: Promise<{ code: number | null }> }) =>
    1000 * (await secondsOf(async () => assert.equal((await start().exited).code, 0)));
  const [samples, reference] = [[], []];
  for (let count = 0; count < rounds * STARTS_A_ROUND; count++) {
    samples.push(await msOf(() => startProgram("berthctl", ["--help"])));
    reference.push(await msOf(() => startCommand(process.execPath, ["-e", ""])));
  }
  return { what: "berthctl --help", unit: "ms", samples, reference, against: "a bare Node.js", target: 300 };
}

async function commands({ cluster, cloud, agent }: Stack, when: string, { rounds, progress }: Run) {
  const options = { cluster, cloud, config: gatewayConfig(cloud, [agent]) };
  const figures: Figure[] = [];
  for (const [command, countOf] of [
    ["status", ({ services }) => services.length],
    [
      "plan",
      ({ objects, complete }) => complete && objects.filter(({ subject }) => subject?.kind === "Service").length,
    ],
  ] as const) {
    progress(`${command}, ${when}`);
    const whole = await berthctl([command, "-o", "json"], options);
    assert.equal(whole.stdout && countOf(whole.json()), SERVICES, `${command} has left out Services: ${whole.stderr}`);
    const run = async () => assert.equal((await berthctl([command], options)).code, whole.code);
    const samples = [];
    for (let round = 0; round < rounds; round++) samples.push(await secondsOf(run));
    figures.push({ what: `berthctl ${command} of ${SERVICES} Services, ${when}`, unit: "s", samples, target: 10 });
  }
  return figures;
}

export const berthctlSpeed: Benchmark = {
  name: "berthctl",
  about: `--help, and status and plan of ${SERVICES} Services before and after berth-ccm has served them`,
  async run(run) {
    const helping = await help(run);
    const stack = await startStack();
    await stack.cloud.setQuota({ port: -1, floatingip: -1 });
    for (const name of NODES) await Promise.all([stack.cloud.createServer(name), stack.kube.createNode(name)]);
    await submitServices(stack);
    const before = await commands(stack, "before berth", run);
    run.progress(`serving ${SERVICES} Services`);
    const allServed = await followAddresses(stack);
    await allServed(await stack.startBerth());
    return [helping, ...before, ...(await commands(stack, "all served", run))];
  },
};
