import { isIP } from "node:net";
import { DEFAULT_SOCKET } from "../../pkg/cni/protocol.ts";
import type { FlagValues } from "../../pkg/config/flags/command-line.ts";
import { type Flag, list, text } from "../../pkg/config/flags/kinds.ts";
import { loggingFlags } from "../../pkg/config/flags/logging.ts";
import { version } from "../../pkg/config/flags/version.ts";
import type { HttpAddress } from "../../pkg/nodeagent/server.ts";

const httpAddress: Flag<HttpAddress> = {
  description: "Where /healthz, /readyz and /metrics are served, without TLS",
  placeholder: "address:port",
  fallback: { host: "127.0.0.1", port: 15_210 },
  shownFallback: "127.0.0.1:15210",
  expected: "an IP address and a port, such as 127.0.0.1:15210 or [::]:15210",
  read(value) {
    const [, bracketed, plain, digits] = /^(?:\[(.+)\]|([^:]*)):(\d+)$/.exec(value) ?? [];
    const [host, port] = [bracketed ?? (plain || "0.0.0.0"), Number(digits)];
    return isIP(host) !== 0 && port >= 1 && port <= 65_535 ? { value: { host, port } } : undefined;
  },
};

const flags = {
  "node-name": text("name", "The name of this host's Node (default: $NODE_NAME)"),
  kubeconfig: text("file", "Kubernetes credentials (default: $KUBECONFIG, or the Pod's service account)"),
  "cluster-cidr": list("cidrs", "The pods' ranges, which are never routed by a secondary NIC"),
  "state-dir": text("directory", "Holds the record of what to undo, and the pods' leases", "/var/lib/berth-node"),
  "kubelet-dir": text("directory", "The kubelet's root directory", "/var/lib/kubelet"),
  sysfs: text("directory", "Where the host's sysfs is mounted", "/sys"),
  "dev-dir": text("directory", "Where the host's /dev is mounted", "/dev"),
  "ipam-socket": text("file", "Where berth-ipam reaches the agent", DEFAULT_SOCKET),
  "cni-bin-dir": text("directory", "Where berth-ipam is installed", "/opt/cni/bin"),
  "cni-conf-dir": text("directory", "Where the CNI configuration is written", "/etc/cni/net.d"),
  "http-address": httpAddress,
  ...loggingFlags,
};

export type Flags = FlagValues<typeof flags>;

export const program = {
  name: "berth-node",
  summary: "Configures a Node's secondary network interfaces and offers their devices to pods, as berth-ccm directs.",
  version,
  flags,
};
