import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Backends } from "../../pkg/wire/table.ts";
import { frontend } from "../../test/support/agent-fixtures.ts";
import { connect, createNetns } from "../../test/support/netns.ts";
import { startGatewayIn } from "../../test/support/netns-gateway.ts";
import { controllerOf } from "../../test/support/netns-pair.ts";
import { repository } from "../../test/support/paths.ts";
import { tempDir } from "../../test/support/process.ts";
import { type Benchmark, type Figure, median } from "./figures.ts";

const run = promisify(execFile);

const CLIENT = "10.1.0.2";
const BACKEND_PORT = 8080;
/** A batch is one run of the client, on empty connection tables. */
const BATCH = { turns: 50, burst: 20 };
const BATCH_SIZE = BATCH.turns * BATCH.burst;
const BATCHES = 20;

interface Target {
  readonly address: string;
  readonly port: number;
}

/** 100 ports on each of 100 addresses. Neighbours in the list differ in address. */
const TARGETS: readonly Target[] = Array.from({ length: 10_000 }, (_, index) => ({
  address: `10.100.0.${1 + (index % 100)}`,
  port: 80 + Math.floor(index / 100),
}));
const NODES = ["10.244.0.1", "10.244.0.2", "10.244.0.3"];

const toNodes = (): Backends => ({ kind: "nodes", port: BACKEND_PORT });
const toPods = ({ address }: Target): Backends => ({
  kind: "endpoints",
  endpoints: [1, 2, 3].map((pod) => ({ address: `10.244.${address.split(".")[3]}.${pod}`, port: BACKEND_PORT })),
});

type Path = Awaited<ReturnType<typeof createNetwork>> & { readonly targets: readonly Target[] };

/** A client, a host that forwards, and a server that has all of 10.244.0.0/16. */
async function createNetwork() {
  const [client, host, server] = await Promise.all([
    createNetns("client"),
    createNetns("gateway", { forwarding: true }),
    createNetns("server"),
  ]);
  await connect(client, [`${CLIENT}/24`], host, ["10.1.0.1/24"]);
  await connect(server, ["10.2.0.2/24"], host, ["10.2.0.1/24"]);
  await client.route("default", "10.1.0.1");
  await server.route("default", "10.2.0.1");
  await server.ip("route", "add", "local", "10.244.0.0/16", "dev", "lo");
  await host.route("10.244.0.0/16", "10.2.0.2");
  return { client, host, server, file: join(tempDir(), "targets") };
}

async function handWritten() {
  const [{ address, port }] = TARGETS.slice(-1);
  const network = await createNetwork();
  await network.host.nft(`table ip plain {
    chain prerouting {
      type nat hook prerouting priority dstnat
      ip daddr ${address} tcp dport ${port} dnat to ${NODES[0]}:${BACKEND_PORT}
    }
  }`);
  return network;
}

async function throughBerth(backends: (target: Target) => Backends) {
  const network = await createNetwork();
  // A health check would be taken for one of the client's connections, and between batches nothing listens.
  const gateway = await startGatewayIn(network.host, { settings: { healthChecks: { enabled: false } } });
  const controller = controllerOf(gateway);
  const frontends = TARGETS.map((target) => frontend(target.port, { ...target, backends: backends(target) }));
  await controller.serve(frontends, NODES);
  await controller.stop();
  return network;
}

async function buildClient() {
  const program = join(tempDir(), "connect");
  await run("cc", ["-O2", "-o", program, repository("hack/bench/connect.c")]).catch((cause) => {
    throw new Error("cannot compile the client; install a C compiler (Debian: gcc and libc6-dev)", { cause });
  });
  return program;
}

/** Empties the connection table, which must hold one entry for each connection of the batch. */
async function forgetBatch({ host }: Path) {
  const entries = (await host.run("conntrack", "--dump", "--orig-src", CLIENT)).split("\n").length - 1;
  if (entries !== BATCH_SIZE) throw new Error(`${BATCH_SIZE} connections left ${entries} entries in the table`);
  await host.run("conntrack", "--flush");
}

/** For each path, the connections a second of each burst. */
async function timeBatch(client: string, paths: readonly Path[], batch: number) {
  for (const { targets, file } of paths) {
    const first = (batch * BATCH_SIZE) % targets.length;
    const lines = targets.slice(first, first + BATCH_SIZE).map(({ address, port }) => `${address} ${port}\n`);
    writeFileSync(file, lines.join(""));
  }
  const words = paths.flatMap(({ client, server, file }) => [client.name, server.name, file]);
  const { stdout } = await run(client, [BATCH.turns, BATCH.burst, BACKEND_PORT, ...words].map(String));
  await Promise.all(paths.map(forgetBatch));
  const turns = stdout.trim().split("\n");
  return paths.map((_, index) => turns.map((turn) => (BATCH.burst * 1e9) / Number(turn.split(" ")[index])));
}

export const connectionRate: Benchmark = {
  name: "connections",
  about: "new connections a second through a gateway with 10,000 ports, against one hand-written DNAT rule",
  needsRoot: true,
  async run({ rounds, progress }) {
    const client = await buildClient();
    progress("loading the gateways");
    const [reference, pods, nodes] = await Promise.all([handWritten(), throughBerth(toPods), throughBerth(toNodes)]);
    const layers = [
      { layer: "Pod", network: pods },
      { layer: "NodePort", network: nodes },
    ];
    const figures: Figure[] = [];
    for (const [spread, targets] of Object.entries({ "one of": TARGETS.slice(-1), all: TARGETS })) {
      const paths = [
        { ...reference, targets: TARGETS.slice(-1) },
        ...layers.map(({ network }) => ({ ...network, targets })),
      ];
      const rates = paths.map((): number[] => []);
      for (let round = 1; round <= rounds; round++) {
        progress(`round ${round}: to ${spread} the ports`);
        const batches: number[][][] = [];
        while (batches.length < BATCHES) batches.push(await timeBatch(client, paths, batches.length));
        for (const [index, list] of rates.entries()) list.push(median(batches.flatMap((batch) => batch[index])));
      }
      const goal = { unit: "a second", reference: rates[0], against: "one DNAT rule", ratio: { atLeast: 0.9 } };
      for (const [index, { layer }] of layers.entries()) {
        const what = `New connections to ${spread} 10,000 ports, ${layer} layer`;
        figures.push({ what, samples: rates[index + 1], ...goal });
      }
    }
    return figures;
  },
};
