import { execFile } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { Agent } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import got, { type Method } from "got";
import { parse } from "yaml";
import { defer, ifWeDie } from "./cleanup.ts";
import { repository } from "./paths.ts";
import { freePort, until } from "./process.ts";

const run = promisify(execFile);
const LAB = repository("hack/lab/kubernetes.sh");
const ACCOUNT = { namespace: "kube-system", name: "berth-ccm" };

export interface ClusterOptions {
  /** Also run kube-controller-manager: `true` for EndpointSlices, garbage collection and namespaces, or its own list. */
  readonly controllers?: boolean | string;
  readonly apiServerFlags?: readonly string[];
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

export class ApiFailure extends Error {
  readonly status: number;

  constructor(request: string, status: number, body: string) {
    super(`${request} answered ${status}: ${body}`);
    this.status = status;
  }
}

/** A real etcd and kube-apiserver with the shipped RBAC. It takes seconds: start one per test file. */
export async function startCluster({ controllers = false, apiServerFlags = [] }: ClusterOptions = {}) {
  const port = await freePort(3);
  const dir = mkdtempSync(join(tmpdir(), "berth-cluster-"));
  const env = {
    ...process.env,
    LAB_DIR: dir,
    LAB_PORT_BASE: String(port),
    LAB_CONTROLLERS: typeof controllers === "string" ? controllers : String(Number(controllers)),
    LAB_APISERVER_FLAGS: apiServerFlags.join(" "),
  };
  const lab = async (...args: string[]) => (await run(LAB, args, { env })).stdout.trim();

  const dismiss = ifWeDie([LAB, "down", "--purge"], env);
  const starting = lab("up");
  const stop = defer(async () => {
    await starting.catch(() => {});
    await lab("down", "--purge");
    await rm(dir, { recursive: true, force: true });
    dismiss();
  });
  await starting;

  const url = `https://127.0.0.1:${port}`;
  const pem = (name: string) => readFileSync(join(dir, "pki", name), "utf8");
  const ca = pem("ca.crt");
  const admin = new Agent({ keepAlive: true, ca, cert: pem("admin.crt"), key: pem("admin.key") });
  const api = apiClient(url, admin);
  const kubectl = (...args: string[]) => lab("kubectl", ...args);

  await kubectl("apply", "--server-side", "--validate=false", "-f", repository("manifests/rbac.yaml"));
  const berthKubeconfig = await lab("sa-kubeconfig", ACCOUNT.namespace, ACCOUNT.name);
  const berthToken: string = parse(readFileSync(berthKubeconfig, "utf8")).users[0].user.token;

  /** Whether the shipped RBAC allows berth a request, such as `{verb: "get", resource: "nodes"}`. */
  async function berthMay(resourceAttributes: object): Promise<boolean> {
    const spec = { user: `system:serviceaccount:${ACCOUNT.namespace}:${ACCOUNT.name}`, resourceAttributes };
    return (await api("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec })).status.allowed;
  }
  await until("the RBAC to take effect", () => berthMay({ verb: "list", resource: "nodes" }));

  const accountDir = join(dir, "serviceaccount");
  mkdirSync(accountDir);
  for (const [name, content] of Object.entries({ "ca.crt": ca, token: berthToken, namespace: ACCOUNT.namespace })) {
    writeFileSync(join(accountDir, name), content);
  }

  return {
    url,
    ca,
    dir,
    /** The administrator's. */
    kubeconfig: join(dir, "kubeconfig"),
    berthKubeconfig,
    berthToken,
    /** What a Pod running as berth's ServiceAccount would find. */
    inClusterEnv: {
      KUBERNETES_SERVICE_HOST: "127.0.0.1",
      KUBERNETES_SERVICE_PORT: String(port),
      BERTH_SERVICE_ACCOUNT_DIR: accountDir,
    },
    api,
    /** As `api`, for the bearer of a token. */
    apiAs: (token: string) => apiClient(url, new Agent({ ca }), { authorization: `Bearer ${token}` }),
    watch: (collection: string) => watch(url + collection, admin),
    kubectl,
    berthMay,
    /** `restartApiServer` is `stopApiServer`, which crashes it, then `startApiServer`. */
    restartApiServer: () => lab("restart-apiserver"),
    stopApiServer: () => lab("kill-apiserver"),
    startApiServer: () => lab("up"),
    stop,
  };
}

/** Requests that are independent of pkg/kube. They give the parsed body or throw ApiFailure. */
function apiClient(url: string, https: Agent, headers = {}) {
  return async (method: Method, path: string, body?: unknown, contentType?: string) => {
    const type = contentType ?? (method === "PATCH" ? "application/merge-patch+json" : "application/json");
    const response = await got(url + path, {
      method,
      agent: { https },
      headers: { ...headers, "content-type": type },
      body: body === undefined ? undefined : JSON.stringify(body),
      throwHttpErrors: false,
      retry: { limit: 0 },
      timeout: { request: 60_000 },
    });
    if (!response.ok) throw new ApiFailure(`${method} ${path}`, response.statusCode, response.body);
    return response.headers["content-type"]?.includes("json") ? JSON.parse(response.body) : response.body;
  };
}

/** Emits "change" with each version of each object in a collection, such as `/api/v1/nodes`, and the event's type. */
async function watch(url: string, https: Agent) {
  const changes = new EventEmitter();
  const stopped = new AbortController();
  const fail = (error: unknown) => stopped.signal.aborted || changes.emit("error", error);
  defer(() => stopped.abort());
  let version = "0";

  async function open() {
    const stream = got.stream(`${url}?watch=true&resourceVersion=${version}`, {
      agent: { https },
      signal: stopped.signal,
    });
    await once(stream, "response");
    createInterface(stream)
      .on("error", fail)
      .on("line", (line) => {
        const { object, type } = JSON.parse(line);
        if (type === "ERROR") throw new Error(`the watch of ${url} has lost changes: ${object.message}`);
        version = object.metadata.resourceVersion;
        changes.emit("change", object, type);
      });
    // The API server ends a watch whose reader falls behind a burst.
    stream.once("end", () => void open().catch(fail));
  }
  await open();
  return changes;
}
