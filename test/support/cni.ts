import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Attachment, LeaseKey } from "../../pkg/cni/protocol.ts";
import { CniService, type Leases } from "../../pkg/nodeagent/cni/service.ts";
import { defer } from "./cleanup.ts";
import { testEnvironment } from "./environment.ts";
import { repository } from "./paths.ts";
import { tempDir } from "./process.ts";

export const BUNDLE = repository("dist/cmd/berth-ipam/bundle.cjs");

/** Leases in memory, for tests of what lies between the runtime and the pool. */
class MemoryLeases implements Leases {
  readonly held = new Map<string, { key: LeaseKey; address: string; pod?: string; netns: string }>();
  whyNot: string | undefined;
  #next = 20;

  async add(key: LeaseKey, sandbox: { pod?: string; netns: string }, _signal: AbortSignal) {
    if (this.whyNot) return { kind: "unavailable", why: this.whyNot } as const;
    if (!this.held.has(idOf(key))) this.held.set(idOf(key), { key, address: `10.40.0.${this.#next++}`, ...sandbox });
    return this.check(key);
  }

  async del(key: LeaseKey) {
    this.held.delete(idOf(key));
  }

  check(key: LeaseKey) {
    const address = this.held.get(idOf(key))?.address;
    if (!address) return { kind: "unavailable", why: "there is no such lease" } as const;
    return { kind: "leased", address, prefixLength: 20, gateway: "10.40.0.9" } as const;
  }

  async gc(network: string, valid: readonly Attachment[]) {
    const kept = valid.map((attachment) => idOf({ network, ...attachment }));
    for (const [id, { key }] of this.held) if (key.network === network && !kept.includes(id)) this.held.delete(id);
  }

  status() {
    return this.whyNot;
  }
}

const idOf = ({ network, containerID, ifName }: LeaseKey) => `${network}/${containerID}/${ifName}`;

/** The agent's side in this process, not yet serving, with the host's folders under `root`. */
export function cniScene(root = tempDir()) {
  const paths = {
    socket: join(root, "run/ipam.sock"),
    stateDir: join(root, "state"),
    binDir: join(root, "bin"),
    confDir: join(root, "net.d"),
    bundle: BUNDLE,
  };
  const [leases, env] = [new MemoryLeases(), testEnvironment()];
  const service = new CniService(paths, leases, env);
  defer(() => service.close());
  const ipam = { type: "berth-ipam", socket: paths.socket, queueDir: join(paths.stateDir, "queued-dels") };
  return { root, paths, leases, env, service, ipam, network: { cniVersion: "1.1.0", name: "berth", ipam } };
}

export const cniVariables = (command: string, containerID = "c1") => ({
  CNI_COMMAND: command,
  CNI_CONTAINERID: containerID,
  CNI_NETNS: `/run/netns/${containerID}`,
  CNI_IFNAME: "eth0",
});

/** Runs a plugin as a container runtime does. */
export async function execPlugin([program, ...args]: string[], env: NodeJS.ProcessEnv, configuration: object) {
  const child = spawn(program, args, { env });
  child.stdin.on("error", () => {}).end(JSON.stringify(configuration));
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code, stderr, output: stdout ? JSON.parse(stdout) : undefined };
}
