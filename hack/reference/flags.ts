import { program as manager } from "../../cmd/berth-ccm/flags.ts";
import { portFlags } from "../../cmd/berth-ccm/port-flags.ts";
import { program as gateway } from "../../cmd/berth-gateway/flags.ts";
import { program as nodeAgent } from "../../cmd/berth-node/flags.ts";
import { commands } from "../../cmd/berthctl/commands.ts";
import { commonFlags } from "../../cmd/berthctl/flags.ts";
import type { FlagTable } from "../../pkg/config/flags/command-line.ts";
import { loggingFlags } from "../../pkg/config/flags/logging.ts";
import { code, page, table } from "./markdown.ts";

/** What `--help` has no room for. */
type Notes<Table> = { readonly [Name in keyof Table]?: string };

const MANAGER_NOTES: Notes<typeof manager.flags> = {
  "cloud-config": "Required there, except with a ch-k8s-lbaas file",
  config: "Without this and `--cloud-config`: `controller-config.toml` in the working directory, if it is there",
  "use-service-account-credentials": "See [Rights](../operations.md#rights)",
  "kube-api-qps":
    "It counts all controllers together, and is 20 if only the burst is given. Leases and watches never wait",
  "user-agent": "May be repeated",
  "cluster-id": "It is logged at each start. [After a restore](../services.md#restoring-a-cluster), set the old one",
  controllers: "See [Controllers](../operations.md#controllers)",
  "enable-leader-migration": "See [Leader migration](../operations.md#leader-migration)",
  "concurrent-service-syncs": "Without it, the controller chooses",
  "concurrent-node-syncs": "Without it, each controller chooses",
};

const PORT_NOTES: Notes<typeof portFlags> = {
  "cert-dir": "Its files are `cloud-controller-manager.crt` and `.key`",
  "tls-sni-cert-key": "Names are written `name,*.name`. May be repeated",
  "tls-min-version":
    "Or `VersionTLS13`. `VersionTLS10` and `VersionTLS11` are accepted, but OpenSSL's own policy may still refuse those protocols",
  "tls-cipher-suites": "Without it, those of Node.js. RC4 and 3DES suites are passed over",
  "requestheader-client-ca-file":
    "The other `--requestheader` flags go with it: the cluster's CA brings its own names and headers",
  "authentication-skip-lookup": "They are in the ConfigMap `kube-system/extension-apiserver-authentication`",
  "authentication-kubeconfig": "It also publishes the certificate authorities",
};

const NODE_NOTES: Notes<typeof nodeAgent.flags> = {
  kubeconfig: "A file costs more [memory](../performance.md#the-node-agent)",
  "cluster-cidr": "Comma-separated. Without it, a pod gets no answer from a secondary address of its own Node",
  "state-dir": "It must outlive the Pod, and have the same path on the host",
  "kubelet-dir": "Only devices need this and the next two",
  "ipam-socket": "It must have the same path on the host. Only a pool needs this and the next two",
  "http-address": "There is no authentication",
};

const without = (flags: FlagTable, ...others: readonly FlagTable[]): FlagTable =>
  Object.fromEntries(Object.entries(flags).filter(([name]) => !others.some((other) => name in other)));

function listed(flags: FlagTable, notes: Notes<FlagTable> = {}) {
  const shown = Object.entries(flags).filter(([, { hidden }]) => !hidden);
  const rows = shown.map(([name, { description, placeholder, short, shownFallback }]) => {
    const [, meaning, inWords = ""] = /^(.*?)(?: \(default: (.*)\))?$/.exec(description);
    return [
      code(`${short ? `-${short}, ` : ""}--${name}${placeholder ? ` <${placeholder}>` : ""}`),
      shownFallback === undefined ? inWords : code(shownFallback),
      [meaning, notes[name]].filter(Boolean).join(". "),
    ];
  });
  return table(["Flag", "Default", "Meaning"], rows);
}

const unlisted = (flags: FlagTable) =>
  Object.keys(flags)
    .filter((name) => flags[name].hidden)
    .map((name) => code(`--${name}`))
    .join(", ");

export const flagsPage = () =>
  page(
    "the flag tables in cmd",
    "# Flags",
    `Flags are written as for Kubernetes' own programs: \`--name=value\` or \`--name value\`, and a boolean as \`--name\` or
\`--name=false\`. Durations look like \`90s\` or \`1m30s\`. \`--help\` and \`--version\` work on each program here.
\`berth-ipam\` has no flags: it takes [a CNI configuration](cni.md).`,
    "## berth-ccm",
    manager.summary,
    listed(without(manager.flags, portFlags, loggingFlags), MANAGER_NOTES),
    "### The secure port",
    listed(portFlags, PORT_NOTES),
    "### Accepted without effect",
    `Other managers' Deployments pass these: ${unlisted(without(manager.flags, loggingFlags))}.`,
    "`--leader-elect-resource-lock` must name a kind of lock that includes the Lease.",
    "## berth-gateway",
    gateway.summary,
    listed(without(gateway.flags, loggingFlags)),
    "## berth-node",
    nodeAgent.summary,
    listed(without(nodeAgent.flags, loggingFlags), NODE_NOTES),
    "## Logging",
    "The three programs above log to standard error.",
    listed(loggingFlags),
    `klog's other flags are accepted without effect: ${unlisted(loggingFlags)}.`,
    "## berthctl",
    "[Every command](../berthctl/README.md) takes these, kubectl's `-A`, and all of `berth-ccm`'s flags, so that a Deployment's arguments can be pasted.",
    listed(commonFlags),
    ...commands.flatMap(({ name, summary, flags }) => [
      `### berthctl ${name}`,
      `[${summary}](../berthctl/${name}.md).`,
      ...(Object.keys(flags).length > 0 ? [listed(flags)] : []),
    ]),
  );
