import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Cluster } from "./cluster.ts";
import { createNetns, type Netns } from "./netns.ts";
import { createNodeHost } from "./node-agent.ts";
import { tempDir } from "./process.ts";

/** Where Debian's containernetworking-plugins puts them. */
const PLUGINS = "/usr/lib/cni";
const PODS = "/api/v1/namespaces/default/pods";

export type PodNode = Awaited<ReturnType<typeof createPodNode>>;
export type Sandbox = Awaited<ReturnType<PodNode["startSandbox"]>>;

/** Drops what a segment's port sends from any other address, as Neutron's port security does. Replaces the last list. */
export function admitOnly(segment: Netns, port: string, addresses: readonly string[]) {
  const own = `{ ${addresses.join()} }`;
  return segment.nft(`add table netdev ${port}; flush table netdev ${port}
    table netdev ${port} { chain in { type filter hook ingress device ${port} priority 0;
      ip saddr != ${own} drop; arp saddr ip != ${own} drop; }; }`);
}

/** A Node's host on which the test does the work of the scheduler, the kubelet and the container runtime. */
export async function createPodNode(cluster: Cluster, nodeName: string) {
  const host = await createNodeHost(cluster, nodeName);
  const root = tempDir();
  const [binDir, confDir] = [join(root, "bin"), join(root, "net.d")];
  const conflist = join(confDir, "10-berth.conflist");
  const flags = [`--cni-bin-dir=${binDir}`, `--cni-conf-dir=${confDir}`, `--ipam-socket=${root}/run/ipam.sock`];

  /** Runs the plugin that the agent's configuration names. The PATH of a host has no Node.js. */
  async function cni(command: "ADD" | "DEL", pod: string, sandbox: Netns, config: object & { type: string }) {
    const variables = Object.entries({
      PATH: "/nonexistent",
      CNI_COMMAND: command,
      CNI_CONTAINERID: sandbox.name,
      CNI_NETNS: `/var/run/netns/${sandbox.name}`,
      CNI_IFNAME: "eth0",
      CNI_PATH: `${binDir}:${PLUGINS}`,
      CNI_ARGS: `IgnoreUnknown=1;K8S_POD_NAMESPACE=default;K8S_POD_NAME=${pod}`,
    }).map((pair) => pair.join("="));
    const args = ["netns", "exec", host.netns.name, "env", "-i", ...variables, join(PLUGINS, config.type)];
    const running = promisify(execFile)("ip", args);
    running.child.stdin?.end(JSON.stringify(config));
    const { stdout } = await running.catch((cause) => {
      throw new Error(`${command} of ${pod} failed: ${cause.stdout}${cause.stderr}`, { cause });
    });
    return stdout;
  }

  return {
    ...host,
    startAgent: () => host.startAgent(...flags),
    hasCNIConfig: () => existsSync(conflist),

    schedule: (name: string) =>
      cluster.api("POST", PODS, {
        metadata: { name },
        spec: { nodeName, containers: [{ name: "main", image: "none" }] },
      }),
    unschedule: (name: string) => cluster.api("DELETE", `${PODS}/${name}?gracePeriodSeconds=0`),

    /** Wires a new namespace for a scheduled pod, and reports its address. */
    async startSandbox(pod: string) {
      const netns = await createNetns("pod");
      const { cniVersion, name, plugins } = JSON.parse(readFileSync(conflist, "utf8"));
      const config = { cniVersion, name, ...plugins[0] };
      const result = JSON.parse(await cni("ADD", pod, netns, config));
      const address: string = result.ips[0].address.split("/")[0];
      const status = { phase: "Running", podIP: address, podIPs: [{ ip: address }] };
      await cluster.api("PATCH", `${PODS}/${pod}/status`, { status });
      return { pod, netns, address, stop: () => cni("DEL", pod, netns, { ...config, prevResult: result }) };
    },
  };
}
