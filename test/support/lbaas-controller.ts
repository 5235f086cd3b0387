import { readFileSync } from "node:fs";
import got from "got";
import { parse, stringify } from "smol-toml";
import { createAccount } from "./accounts.ts";
import type { Cluster } from "./cluster.ts";
import { freePort, type ProgramOptions, startProgram, tempFile, untilStarted } from "./process.ts";

const READ = ["get", "list", "watch"];

/**
 * A ServiceAccount with the role that ch-k8s-lbaas is deployed with: no Leases, EndpointSlices or reviews, and
 * Endpoints only on the Pod layer. Each `name` can be made once in a cluster.
 */
export async function lbaasAccount(cluster: Cluster, { name = "ch-k8s-lbaas-controller", endpoints = true } = {}) {
  const { env, grant } = await createAccount(cluster, name, [
    { apiGroups: [""], resources: ["nodes", "services", "pods", ...(endpoints ? ["endpoints"] : [])], verbs: READ },
    { apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs: READ },
    { apiGroups: [""], resources: ["services", "services/status"], verbs: ["update", "patch"] },
    { apiGroups: [""], resources: ["events"], verbs: ["create", "patch"] },
  ]);
  return {
    /** What its Pod would find. */
    env,
    grantLeases: () =>
      grant(`${name}-leases`, [
        { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["get", "create", "update"] },
      ]),
  };
}

interface TOMLCloud {
  cloudConf(): string;
  readonly ids: { subnet: string; publicNetwork: string };
}

/** A ch-k8s-lbaas agent's stand-in has a `secret`, and a berth-gateway a `secretFile`. */
interface TOMLAgent {
  readonly url: string;
  readonly secret?: string;
  readonly secretFile?: string;
  readonly portID?: string;
}

/** A controller's file with floating IPs, for agents that share the first one's secret. `settings` are top-level keys. */
export function lbaasTOML(cloud: TOMLCloud, agents: readonly TOMLAgent[], settings: object = {}) {
  const [global] = cloud.cloudConf().split(/^\[(?!Global)/m);
  const login = [...global.matchAll(/^([\w-]+) *= *"?(.*?)"?$/gm)].map(([, key, value]) => [
    key.replace("tenant", "project"),
    value,
  ]);
  const [{ secret, secretFile }] = agents;
  return stringify({
    openstack: {
      auth: { "auth-type": "password", "application-credential-id": "", ...Object.fromEntries(login) },
      network: {
        "subnet-id": cloud.ids.subnet,
        "use-floating-ips": true,
        "floating-ip-network-id": cloud.ids.publicNetwork,
      },
    },
    agents: {
      "shared-secret": secret ?? readFileSync(secretFile, "utf8").trim(),
      "token-lifetime": 60,
      agent: agents.map(({ url, portID }) => ({ url, ...(portID && { "port-id": portID }) })),
    },
    ...settings,
  });
}

/**
 * Starts berth-ccm as ch-k8s-lbaas's Deployment would, with `--config` alone, on a free loopback port. `env` is an
 * `lbaasAccount`'s, or the cluster's `inClusterEnv`. It resolves once that port answers.
 */
export async function startOnTOML(toml: string, options: ProgramOptions & { args?: readonly string[] }) {
  const port = await freePort();
  const content = stringify({ ...parse(toml), "bind-address": "127.0.0.1", "bind-port": port });
  const args = ["--config", tempFile("controller-config.toml", content), ...(options.args ?? [])];
  const program = startProgram("berth-ccm", args, options);
  const get = (path: string) => got(`http://127.0.0.1:${port}${path}`, { throwHttpErrors: false, retry: { limit: 0 } });
  await untilStarted(program, "berth-ccm to answer on its bind-port", () => get("/metrics").catch(() => undefined));
  return Object.assign(program, { port, get });
}
