import got, { RequestError } from "got";
import { stringify } from "yaml";
import type { Cluster } from "./cluster.ts";
import { freePort, type ProgramOptions, startProgram, tempFile, until, untilStarted } from "./process.ts";

interface CCMOptions extends ProgramOptions {
  readonly cluster: Cluster;
  readonly cloud?: { cloudConf(): string };
  /** The content of berth.yaml. */
  readonly config?: object;
  /** They come last, so they override the defaults. */
  readonly args?: readonly string[];
  /** Off by default, so that a successor need not wait out a killed leader's Lease. */
  readonly leaderElect?: boolean;
  /** Either way berth acts as its own ServiceAccount, under the shipped RBAC. */
  readonly credentials?: "in-cluster" | "kubeconfig";
}

export type CCM = Awaited<ReturnType<typeof startCCM>>;

/** Starts the built berth-ccm and resolves once its secure port answers, which may be before it has synced. */
export async function startCCM(options: CCMOptions) {
  const { cluster, cloud, config, args = [], leaderElect = false, credentials = "in-cluster" } = options;
  const port = await freePort();
  const flags = [
    ...(cloud ? ["--cloud-provider=openstack", `--cloud-config=${tempFile("cloud.conf", cloud.cloudConf())}`] : []),
    ...(config ? [`--config=${tempFile("berth.yaml", stringify(config))}`] : []),
    ...(credentials === "kubeconfig" ? [`--kubeconfig=${cluster.berthKubeconfig}`] : []),
    `--leader-elect=${leaderElect}`,
    "--bind-address=127.0.0.1",
    `--secure-port=${port}`,
    "--v=2",
    ...args,
  ];
  const env = { ...(credentials === "in-cluster" && cluster.inClusterEnv), ...options.env };
  const program = startProgram("berth-ccm", flags, { ...options, env });

  /** A request to the secure port, whose certificate is self-signed. */
  const get = (path: string, headers: Record<string, string> = {}) =>
    got(`https://127.0.0.1:${port}${path}`, {
      headers,
      https: { rejectUnauthorized: false },
      throwHttpErrors: false,
      retry: { limit: 0 },
      timeout: { request: 30_000 },
    });

  await untilStarted(program, "berth-ccm to answer on its secure port", () =>
    get("/healthz").catch((error) => {
      if (!(error instanceof RequestError)) throw error;
    }),
  );
  return Object.assign(program, { port, get });
}

/** Resolves to the same berth-ccm once its caches have synced. */
export async function ready(ccm: CCM) {
  await until("berth-ccm to be ready", async () => (await ccm.get("/readyz")).ok);
  return ccm;
}

/** A berth.yaml for these gateway agents, which share the first one's secret. */
export function gatewayConfig(
  { ids }: { ids: { subnet: string; publicNetwork: string } },
  agents: readonly { url: string; secretFile: string }[],
  settings: object = {},
) {
  return {
    gateway: {
      secretFile: agents[0].secretFile,
      agents: agents.map(({ url }) => ({ url })),
      subnetID: ids.subnet,
      floatingNetworkID: ids.publicNetwork,
      ...settings,
    },
  };
}
