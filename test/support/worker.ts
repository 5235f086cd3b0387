import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { both, DEFAULT, type Dual, type Host, routeBoth, withPrefix } from "./bare-metal.ts";
import type { Cluster } from "./cluster.ts";
import { connect, createNetns, type Netns } from "./netns.ts";
import { importPort, startBackend } from "./netns-traffic.ts";
import { objects } from "./objects.ts";
import { repository } from "./paths.ts";
import { startCommand, until, untilStarted } from "./process.ts";

export const POD_PORT = 8080;
const CLUSTER_CIDR = "10.240.0.0/12,fd00:244::/32";
const PODS = "/api/v1/namespaces/default/pods";

/** For the Node of this name. Resolves once it has read the cluster, which is before it has written its rules. */
export async function startKubeProxy(cluster: Cluster, name: string, netns: Netns, moreFlags: readonly string[] = []) {
  const [{ stdout: path }] = await Promise.all([
    promisify(execFile)(repository("hack/lab/binaries.sh"), ["kube-proxy"]),
    importPort(netns, Number(new URL(cluster.url).port)),
  ]);
  const flags = [
    `--kubeconfig=${cluster.kubeconfig}`,
    `--hostname-override=${name}`,
    "--proxy-mode=nftables",
    `--cluster-cidr=${CLUSTER_CIDR}`,
    // The size of the connection table is the host's, whatever the namespace.
    "--conntrack-max-per-core=0",
    ...moreFlags,
  ];
  const program = startCommand("kube-proxy", flags, {
    netns: netns.name,
    env: { PATH: path.trim() },
    outlivesTest: true,
  });
  await untilStarted(program, `kube-proxy on ${name} to sync`, () => program.output.includes("Caches are synced"));
  return program;
}

export type Worker = Awaited<ReturnType<typeof startWorker>>;
export type Pod = Awaited<ReturnType<Worker["startPod"]>>;

/** Makes a Node of this host, with the real kube-proxy. It does the kubelet's part: each Pod is a namespace behind it. */
export async function startWorker(cluster: Cluster, host: Host, index: number) {
  const name = `worker-${index}`;
  const prefix = { IPv4: `10.${240 + index}`, IPv6: `fd00:244:${index}` };
  const onLink = (link: number, end: number): Dual => ({
    IPv4: `${prefix.IPv4}.${link}.${end}`,
    IPv6: `${prefix.IPv6}:${link}::${end}`,
  });
  const addresses = both(host.address).map((address) => ({ type: "InternalIP", address }));
  await objects(cluster).createNode(name, { initialized: true });
  await cluster.api("PATCH", `/api/v1/nodes/${name}/status`, { status: { addresses } });
  await startKubeProxy(cluster, name, host.netns);
  let links = 0;

  /** A ready Pod with the label `app`, which serves its page on the port named `page`. */
  async function startPod(app: string) {
    const link = ++links;
    const [pod, address] = [`${app}-${index}-${link}`, onLink(link, 2)];
    const netns = await createNetns("pod");
    await connect(host.netns, withPrefix(onLink(link, 1)), netns, withPrefix(address));
    await routeBoth(netns, DEFAULT, onLink(link, 1));
    const server = await startBackend(netns, [POD_PORT]);
    const containers = [{ name: "main", image: "none", ports: [{ name: "page", containerPort: POD_PORT }] }];
    await cluster.api("POST", PODS, { metadata: { name: pod, labels: { app } }, spec: { nodeName: name, containers } });
    const status = {
      phase: "Running",
      podIP: address.IPv4,
      podIPs: both(address).map((ip) => ({ ip })),
      conditions: [{ type: "Ready", status: "True" }],
    };
    await cluster.api("PATCH", `${PODS}/${pod}/status`, { status });
    return {
      address,
      page: { IPv4: `${address.IPv4} ${POD_PORT}`, IPv6: `${address.IPv6} ${POD_PORT}` },
      /** Ends the server, and tells Kubernetes nothing. */
      kill: () => server.stop("SIGKILL"),
      /** Leaves the Pod terminating but serving, as it is during a preStop hook. */
      terminate: () => cluster.api("DELETE", `${PODS}/${pod}`, { gracePeriodSeconds: 3600 }),
      async remove() {
        await server.stop();
        await cluster.api("DELETE", `${PODS}/${pod}`, { gracePeriodSeconds: 0 });
        // Until its next sync, kube-proxy would send a successor's connections here, to be refused.
        await until(`kube-proxy to forget ${pod}`, async () => {
          const rules = await host.netns.run("nft", "list", "ruleset");
          return !rules.includes(`to ${address.IPv4}:`) && !rules.includes(`to [${address.IPv6}]:`);
        });
      },
    };
  }

  return { ...host, podCIDR: { IPv4: `${prefix.IPv4}.0.0/16`, IPv6: `${prefix.IPv6}::/48` }, startPod };
}
