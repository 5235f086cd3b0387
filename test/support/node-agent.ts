import { join } from "node:path";
import type { Cluster } from "./cluster.ts";
import { agentPodEnv } from "./interface-api.ts";
import { createNetns, type Netns } from "./netns.ts";
import { exposePort, importPort } from "./netns-traffic.ts";
import { startProgram, tempDir, untilStarted } from "./process.ts";

const HTTP_PORT = 15_210;

export type NodeHost = Awaited<ReturnType<typeof createNodeHost>>;

/** A namespace with one bridge, which stands for a cloud network. It has these addresses, as CIDRs. */
export async function createSegment(...addresses: string[]): Promise<Netns> {
  const segment = await createNetns("segment");
  await segment.ip("link", "add", "br0", "up", "type", "bridge");
  for (const address of addresses) await segment.ip("address", "add", address, "dev", "br0");
  return segment;
}

let plugged = 0;

/**
 * A namespace that stands for the host of an existing Node, and reaches the cluster's API server over its loopback.
 * The agent never sees this machine's network, devices or kubelet. Call `installInterfaceAPI` first.
 */
export async function createNodeHost(cluster: Cluster, nodeName: string) {
  const netns = await createNetns("node");
  const [env] = await Promise.all([
    agentPodEnv(cluster, nodeName),
    importPort(netns, Number(new URL(cluster.url).port)),
  ]);
  const stateDir = join(tempDir(), "state");
  const empty = tempDir();
  let exposed: Promise<number> | undefined;

  return {
    netns,
    stateDir,

    /** Hot-plugs a NIC, which arrives down and bare. Resolves to its name and that of its port in the segment. */
    async plug(mac: string, segment: Netns) {
      const [name, port] = [`nic${++plugged}`, `port${plugged}`];
      const peer = ["peer", "name", name, "address", mac, "netns", netns.name];
      await segment.ip("link", "add", port, "up", "master", "br0", "type", "veth", ...peer);
      return { name, port, unplug: () => segment.ip("link", "delete", port) };
    },

    /** Starts berth-node with a Pod's credentials. Of two flags with one name the later holds. */
    async startAgent(...flags: string[]) {
      const roots = ["sysfs", "dev-dir", "kubelet-dir"].map((flag) => `--${flag}=${empty}`);
      const args = [`--state-dir=${stateDir}`, ...roots, ...flags];
      const agent = startProgram("berth-node", args, { env, netns: netns.name, outlivesTest: true });
      await untilStarted(agent, "berth-node to start", () => agent.output.includes("Starting"));
      return agent;
    },

    /** Asks the agent's HTTP port. */
    async get(path: string) {
      exposed ??= exposePort(netns, HTTP_PORT);
      const response = await fetch(`http://127.0.0.1:${await exposed}${path}`, { headers: { connection: "close" } });
      return { status: response.status, body: await response.text() };
    },
  };
}
