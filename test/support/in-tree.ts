import { execFileSync } from "node:child_process";
import type { Cluster } from "./cluster.ts";
import { repository } from "./paths.ts";
import { startCommand, tempFile } from "./process.ts";

// Without this, the provider may call the metadata service.
const NO_METADATA_SERVICE = "\n[Metadata]\nsearch-order=configDrive\n";

/** The real in-tree OpenStack provider: kube-controller-manager 1.25, with only its cloud controllers. */
export function startInTree(cluster: Cluster, cloudConf: string, args: readonly string[]) {
  const program = execFileSync(repository("hack/lab/binaries.sh"), ["--in-tree"], { encoding: "utf8" }).trim();
  const flags = [
    "--cloud-provider=openstack",
    `--cloud-config=${tempFile("cloud.conf", cloudConf + NO_METADATA_SERVICE)}`,
    `--kubeconfig=${cluster.kubeconfig}`,
    "--controllers=service,route,cloud-node-lifecycle",
    "--allocate-node-cidrs=true",
    "--secure-port=0",
    ...args,
  ];
  // It takes defaults from OS_* and SECRET_* variables, and must never find the developer's own cloud.
  const inherited = Object.keys(process.env).filter((key) => /^(OS|SECRET)_/.test(key));
  const env = Object.fromEntries(inherited.map((key) => [key, undefined]));
  return startCommand(program, flags, { env, outlivesTest: true });
}
