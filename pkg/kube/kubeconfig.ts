import type { RequestOptions } from "node:https";
import { dirname, resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { KubeConfig } from "@kubernetes/client-node";
import { parseDocument } from "yaml";
import { z } from "zod";
import { type Connection, type Credentials, checked, readSetting, serverURL } from "./credentials.ts";
import { ConnectionError } from "./errors.ts";

// Importing the client library costs 70 MB, so this module is loaded only when a kubeconfig is used. The messages of
// that library and of the YAML parser quote their input, so none is passed on.

/** The library does not know `tokenFile`, through which hosted control planes hand out rotating tokens. */
const tokenFilesSchema = z.object({
  users: z.array(z.object({ name: z.string(), user: z.object({ tokenFile: z.string().optional() }).nullish() })),
});

interface Part {
  readonly config: KubeConfig;
  readonly tokenFiles: readonly { readonly user: string; readonly file: string }[];
}

interface Overrides {
  readonly master: URL | undefined;
  readonly context: string | undefined;
}

/** As in kubectl, the first file that defines a name wins. */
export async function loadKubeconfig(
  files: readonly string[],
  { master, context: chosen }: Overrides,
): Promise<Connection> {
  const origin = `kubeconfig ${files.join(", ")}`;
  const parts = await Promise.all(files.map(readPart));
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.config.clusters),
    users: parts.flatMap((part) => part.config.users),
    contexts: parts.flatMap((part) => part.config.contexts),
    currentContext: chosen ?? parts.map((part) => part.config.currentContext).find(Boolean) ?? "",
  });

  const context = config.getContextObject(config.currentContext);
  if (!context && chosen !== undefined) {
    const known = config.contexts.map(({ name }) => name).join(", ") || "none";
    throw new ConnectionError(`--context: ${origin} has no context ${JSON.stringify(chosen)}; it has ${known}`);
  }
  if (!context) throw new ConnectionError(`${origin} has no current context: set one with kubectl config use-context`);
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new ConnectionError(`${origin} lacks the cluster "${context.cluster}" of its context: add it`);
  if (context.user && !config.getCurrentUser()) {
    throw new ConnectionError(`${origin} lacks the user "${context.user}" of its context: add it`);
  }
  if (cluster.proxyUrl) throw new ConnectionError(`${origin} sets proxy-url, which berth does not support: remove it`);
  // Ignoring it would give berth more rights than the file means to.
  if (config.getCurrentUser()?.impersonateUser) {
    throw new ConnectionError(`${origin} impersonates a user, which berth does not support: remove "as"`);
  }

  const tokenFile = parts.flatMap((part) => part.tokenFiles).find(({ user }) => user === context.user)?.file;
  return {
    server: master ?? serverURL(cluster.server, `the server in ${origin}`),
    async credentials() {
      const credentials = await extractCredentials(config, origin);
      if (tokenFile === undefined) return checked(credentials, origin);
      const token = await readSetting("token file", tokenFile, `it is the tokenFile in ${origin}`);
      return checked({ ...credentials, authorization: `Bearer ${token.trim()}` }, origin);
    },
  };
}

async function readPart(file: string): Promise<Part> {
  const text = await readSetting("kubeconfig", file);
  const document = parseDocument(text);
  const [mistake] = document.errors;
  if (mistake) {
    throw new ConnectionError(`kubeconfig ${file} is not valid YAML: correct line ${mistake.linePos?.[0].line ?? 1}`);
  }
  try {
    const config = new KubeConfig();
    config.loadFromString(text);
    config.makePathsAbsolute(dirname(resolve(file)));
    const users = tokenFilesSchema.safeParse(document.toJS()).data?.users ?? [];
    const tokenFiles = users.flatMap(({ name, user }) =>
      user?.tokenFile ? [{ user: name, file: resolve(dirname(file), user.tokenFile) }] : [],
    );
    return { config, tokenFiles };
  } catch {
    throw new ConnectionError(
      `${file} is not a kubeconfig: each cluster needs a name and a server, each context a name and a cluster, and each user a name`,
    );
  }
}

async function extractCredentials(config: KubeConfig, origin: string): Promise<Credentials> {
  const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
  try {
    await config.applyToHTTPSOptions(options);
    createSecureContext({ cert: options.cert, key: options.key });
  } catch (error) {
    const problem =
      error instanceof Error && "path" in error
        ? `cannot use ${String(error.path)}: check the path and its permissions`
        : "gives no usable credentials: check the user's certificate and key, or run its exec command by hand";
    throw new ConnectionError(`${origin} ${problem}`);
  }
  return {
    authorization: options.headers.Authorization?.trim(),
    tls: {
      certificateAuthority: options.ca,
      certificate: options.cert,
      key: options.key,
      rejectUnauthorized: options.rejectUnauthorized ?? true,
      serverName: config.getCurrentCluster()?.tlsServerName,
    },
  };
}
