import assert from "node:assert/strict";
import { berthctl } from "../../test/support/berthctl.ts";
import { gatewayConfig } from "../../test/support/ccm.ts";
import { cleanUpSince } from "../../test/support/cleanup.ts";
import { startCommand, startProgram } from "../../test/support/process.ts";
import type { Benchmark, Figure, Run } from "./figures.ts";
import { secondsOf } from "./lab-round.ts";
import { followAddresses, SERVICES, submitServices } from "./many-services.ts";
import { submitAsOCCM } from "./occm-services.ts";
import { startStack } from "./stack.ts";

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

async function commands(options: Parameters<typeof berthctl>[1], when: string, { rounds, progress }: Run) {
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

async function startWithNodes() {
  const stack = await startStack();
  await stack.cloud.setQuota({ port: -1, floatingip: -1 });
  const members = [];
  for (const name of NODES) {
    const [{ address }] = await Promise.all([stack.cloud.createServer(name), stack.kube.createNode(name)]);
    members.push({ name, address });
  }
  return { stack, members };
}

async function onGateways(run: Run): Promise<Figure[]> {
  const { stack } = await startWithNodes();
  const options = { cluster: stack.cluster, cloud: stack.cloud, config: gatewayConfig(stack.cloud, [stack.agent]) };
  await submitServices(stack);
  const before = await commands(options, "before berth", run);
  run.progress(`serving ${SERVICES} Services`);
  const allServed = await followAddresses(stack);
  await allServed(await stack.startBerth());
  return [...before, ...(await commands(options, "all served", run))];
}

async function afterOCCM(run: Run): Promise<Figure[]> {
  const { stack, members } = await startWithNodes();
  run.progress(`making ${SERVICES} load balancers`);
  await submitAsOCCM(stack, members);
  return commands({ cluster: stack.cluster, cloud: stack.cloud }, "OCCM's on Octavia", run);
}

export const berthctlSpeed: Benchmark = {
  name: "berthctl",
  about: `--help, and status and plan of ${SERVICES} Services: new, served by berth-ccm, and left by OCCM`,
  async run(run) {
    const helping = await help(run);
    const takeDown = cleanUpSince();
    const gateways = await onGateways(run);
    await takeDown();
    return [helping, ...gateways, ...(await afterOCCM(run))];
  },
};
