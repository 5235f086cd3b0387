import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startCluster } from "../../test/support/cluster.ts";
import { cniVariables, execPlugin } from "../../test/support/cni.ts";
import { installInterfaceAPI, POOLS, SETS } from "../../test/support/interface-api.ts";
import { createNodeHost, createSegment } from "../../test/support/node-agent.ts";
import { tempDir, until } from "../../test/support/process.ts";
import { setEntry } from "../../test/support/set-entry.ts";
import type { Benchmark } from "./figures.ts";

const NODE = "worker";
const HOST_LOCAL = "/usr/lib/cni/host-local";
const SUBNET = { cidr: "10.40.0.0/24", gateway: "10.40.0.1" };
const SAMPLES = 100;
const TARGET_MS = 100;
const scaler = { mode: "Static", batchSize: 16, minFreePercent: 50, maxIPs: SAMPLES } as const;

/** Starts berth-node with a full pool, and resolves to the plugin that it has installed and its configuration. */
async function warmPool() {
  const cluster = await startCluster();
  await installInterfaceAPI(cluster);
  await cluster.api("POST", "/api/v1/nodes", { metadata: { name: NODE } });
  const [host, segment] = await Promise.all([createNodeHost(cluster, NODE), createSegment()]);
  const entry = setEntry(1, { addresses: [], gateway: undefined, podIPs: { ...scaler, subnetID: "subnet" } });
  await host.plug(entry.mac, segment);

  const object = { apiVersion: "berth-ccm.dev/v1alpha1", metadata: { name: NODE } };
  const spec = { clusterID: "bench", providerID: "openstack:///worker", interfaces: [entry] };
  await cluster.api("POST", SETS, { ...object, kind: "NodeInterfaceSet", spec });
  await cluster.api("POST", POOLS, { ...object, kind: "NodeNetworkConfig", spec: { requestedIPCount: SAMPLES } });
  const ips = Array.from({ length: SAMPLES }, (_, index) => `10.40.0.${100 + index}`);
  const status = { observedGeneration: 1, portID: entry.portID, subnet: SUBNET, hostIP: "10.40.0.9", scaler, ips };
  await cluster.api("PATCH", `${POOLS}/${NODE}/status`, { status });

  const root = tempDir();
  await host.startAgent(`--cni-bin-dir=${root}`, `--cni-conf-dir=${root}`, `--ipam-socket=${root}/run/ipam.sock`);
  const conflist = join(root, "10-berth.conflist");
  await until("the CNI configuration", () => existsSync(conflist));
  const { cniVersion, name, plugins } = JSON.parse(readFileSync(conflist, "utf8"));
  return { plugin: join(root, "berth-ipam"), network: { cniVersion, name, ...plugins[0] } };
}

export const cniAdd: Benchmark = {
  name: "cni-add",
  about: `${SAMPLES} ADDs of berth-ipam from a warm pool, in turn with host-local and a bare start of Node.js`,
  needsRoot: true,
  async run() {
    const { plugin, network } = await warmPool();
    const local = { ...network, ipam: { type: "host-local", subnet: SUBNET.cidr, dataDir: tempDir() } };
    const contender = (argv: string[], configuration: object, leases: number) => ({
      argv,
      configuration,
      leases,
      addresses: new Set<string>(),
      samples: new Array<number>(),
    });
    const contenders = [
      contender([plugin], network, SAMPLES),
      contender([HOST_LOCAL], local, SAMPLES),
      contender([process.execPath, "-e", ""], {}, 0),
    ];

    for (let round = 0; round < SAMPLES; round++) {
      const variables = { ...cniVariables("ADD", `sandbox-${round}`), CNI_PATH: "/usr/lib/cni" };
      for (const { argv, configuration, addresses, samples } of contenders) {
        const began = performance.now();
        const { code, output, stderr } = await execPlugin(argv, variables, configuration);
        samples.push(performance.now() - began);
        if (code !== 0) throw new Error(`${argv[0]} failed: ${output?.msg ?? stderr}`);
        if (output) addresses.add(output.ips[0].address);
      }
    }
    for (const { argv, addresses, leases } of contenders) {
      if (addresses.size !== leases) throw new Error(`${argv[0]} gave ${addresses.size} addresses, not ${leases}`);
    }

    const [berth, hostLocal, bare] = contenders.map(({ samples }) => ({ unit: "ms", samples }));
    return [
      { what: "ADD of berth-ipam", ...berth, reference: bare.samples, target: TARGET_MS },
      { what: "ADD of host-local", ...hostLocal },
      { what: "node -e ''", ...bare },
    ];
  },
};
