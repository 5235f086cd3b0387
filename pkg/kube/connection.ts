import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { type Connection, type Credentials, checked, readSetting, serverURL } from "./credentials.ts";
import { ConnectionError } from "./errors.ts";

export type { Connection };

export interface ConnectionFlags {
  readonly kubeconfig?: string | undefined;
  /** In place of the kubeconfig's current context. */
  readonly context?: string | undefined;
  /** Replaces the server's URL, wherever the credentials come from. */
  readonly master?: string | undefined;
}

const SERVICE_ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount";

/**
 * Takes the first of `--kubeconfig`, `KUBECONFIG`, the Pod's service account and `~/.kube/config`. A source that is
 * named but broken is an error: falling through to the next could point berth at another cluster.
 */
export async function loadConnection(flags: ConnectionFlags, processEnv: NodeJS.ProcessEnv): Promise<Connection> {
  const connection = await locate(flags, processEnv);
  await connection.credentials();
  return connection;
}

async function locate(flags: ConnectionFlags, processEnv: NodeJS.ProcessEnv): Promise<Connection> {
  const { kubeconfig, context, master } = flags;
  const server = master ? serverURL(master, "--master") : undefined;
  const fromFiles = async (files: readonly string[]): Promise<Connection> =>
    (await import("./kubeconfig.ts")).loadKubeconfig(files, { master: server, context });

  if (kubeconfig) return fromFiles([kubeconfig]);

  const listed = (processEnv.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  if (listed.length > 0) {
    const present = listed.filter((file) => existsSync(file));
    if (present.length > 0) return fromFiles(present);
    throw new ConnectionError(`KUBECONFIG names no file that exists (${listed.join(", ")}): correct or unset it`);
  }

  const pod = context === undefined && inCluster(server, processEnv);
  if (pod) return pod;

  const inHome = join(processEnv.HOME || homedir(), ".kube", "config");
  if (existsSync(inHome)) return fromFiles([inHome]);
  throw new ConnectionError(
    `no Kubernetes credentials: this is not a Pod and ${inHome} does not exist; pass --kubeconfig or set KUBECONFIG`,
  );
}

/** The Pod's own account, if this is a Pod and has one. `--master` holds for it unless a kubeconfig is in use. */
export async function podConnection(
  { kubeconfig, master }: ConnectionFlags,
  processEnv: NodeJS.ProcessEnv,
): Promise<Connection | undefined> {
  const server = master && !kubeconfig && !processEnv.KUBECONFIG ? serverURL(master, "--master") : undefined;
  const pod = inCluster(server, processEnv);
  return pod?.credentials().then(
    () => pod,
    () => undefined,
  );
}

function inCluster(server: URL | undefined, processEnv: NodeJS.ProcessEnv): Connection | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = processEnv;
  if (!host) return undefined;
  const folder = processEnv.BERTH_SERVICE_ACCOUNT_DIR || SERVICE_ACCOUNT_DIR;
  return {
    server: server ?? serverURL(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`, "KUBERNETES_SERVICE_HOST"),
    credentials: () => readServiceAccount(folder),
  };
}

async function readServiceAccount(folder: string): Promise<Credentials> {
  const fix = "in a Pod, set automountServiceAccountToken: true or pass --kubeconfig";
  const token = await readSetting("service account token", join(folder, "token"), fix);
  const ca = await readSetting("service account CA", join(folder, "ca.crt"), fix);
  const credentials = { authorization: `Bearer ${token.trim()}`, tls: { certificateAuthority: ca } };
  return checked(credentials, `the service account in ${folder}`);
}
