import { resolve } from "node:path";
import { MAX_SOCKET_PATH_BYTES } from "../../pkg/cni/protocol.ts";
import { ConfigError } from "../../pkg/config/error.ts";
import { isKeyPrefix } from "../../pkg/config/kube-names.ts";
import { loadConnection } from "../../pkg/kube/connection.ts";
import { ConnectionError } from "../../pkg/kube/errors.ts";
import { canonicalCIDR } from "../../pkg/net/address.ts";
import type { Flags } from "./flags.ts";

/** Goes on after a bad flag, and throws one ConfigError with all that is wrong. */
export async function readSettings(flags: Flags, flagProblems: readonly string[], processEnv: NodeJS.ProcessEnv) {
  const problems = [...flagProblems];
  const nodeName = flags["node-name"] ?? processEnv.NODE_NAME ?? "";
  if (nodeName === "") problems.push("--node-name: missing; pass it, or set NODE_NAME from the Pod's spec.nodeName");
  else if (!isKeyPrefix(nodeName))
    problems.push(`--node-name: expected a Node's name, not ${JSON.stringify(nodeName)}`);

  const podRanges = flags["cluster-cidr"].flatMap((text) => {
    const cidr = canonicalCIDR(text);
    if (cidr !== undefined && !cidr.endsWith("/0")) return [cidr];
    problems.push(`--cluster-cidr: expected a range such as 10.244.0.0/16, not ${JSON.stringify(text)}`);
    return [];
  });

  const socket = resolve(flags["ipam-socket"]);
  if (Buffer.byteLength(socket) > MAX_SOCKET_PATH_BYTES)
    problems.push(`--ipam-socket: a socket's path may have ${MAX_SOCKET_PATH_BYTES} bytes; shorten ${socket}`);

  const connection = await loadConnection(flags, processEnv).catch((error: unknown) => {
    if (!(error instanceof ConnectionError)) throw error;
    problems.push(error.message);
  });
  if (!connection || problems.length > 0) throw new ConfigError(problems);

  const roots = {
    sysfs: flags.sysfs,
    devDir: flags["dev-dir"],
    kubeletDir: flags["kubelet-dir"],
    stateDir: flags["state-dir"],
  };
  const cni = { socket, stateDir: roots.stateDir, binDir: flags["cni-bin-dir"], confDir: flags["cni-conf-dir"] };
  return { nodeName, podRanges, connection, roots, cni };
}
