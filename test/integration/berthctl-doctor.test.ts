import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { servedBy, SERVED_BY } from "../../pkg/controllers/service/record.ts";
import { leases, namespaces, services } from "../../pkg/kube/resources.ts";
import { createAccount, occmAccount } from "../support/accounts.ts";
import { newKey, newSecretFile } from "../support/agent.ts";
import { berthctl } from "../support/berthctl.ts";
import { type Cloud, startCloud } from "../support/cloud.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { ctlSession, diagnosis, kubeconfigFor } from "../support/ctl-session.ts";
import { installInterfaceAPI, POLICIES } from "../support/interface-api.ts";
import { objects } from "../support/objects.ts";
import { repository } from "../support/paths.ts";
import { freePort, startCommand, startProgram, tempDir, tempFile } from "../support/process.ts";

let cluster: Cluster;
let cloud: Cloud;
let k8s: ReturnType<typeof objects>;
/** The kubeconfig of a user who may do next to nothing. */
let visitor: string;

beforeAll(async () => {
  [cluster, cloud] = await Promise.all([startCluster(), startCloud("simulator", { settleMs: 0 })]);
  k8s = objects(cluster);
  const [{ env }, { providerID }] = await Promise.all([
    createAccount(cluster, "visitor", [{ apiGroups: [""], resources: ["limitranges"], verbs: ["list"] }]),
    cloud.createServer("worker"),
    occmAccount(cluster, { older: true }),
  ]);
  await k8s.createNode("worker", { providerID });
  const token = readFileSync(join(env.BERTH_SERVICE_ACCOUNT_DIR, "token"), "utf8");
  visitor = kubeconfigFor(cluster.url, { ca: cluster.ca, token });
});

const like = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));
const examine = (files = {}, ...args: string[]) =>
  diagnosis({ kubeconfig: cluster.kubeconfig, cloudConf: cloud.cloudConf(), ...files }, ...args);
const AS_OCCM = "--service-account=kube-system/cloud-controller-manager-older";

describe("doctor", () => {
  test("finds all well, as a plugin of the real kubectl", async () => {
    const bin = tempDir();
    const program = repository(JSON.parse(readFileSync(repository("package.json"), "utf8")).bin["kubectl-berth"]);
    chmodSync(program, 0o755);
    symlinkSync(program, join(bin, "kubectl-berth"));
    const path = execFileSync(repository("hack/lab/binaries.sh"), { encoding: "utf8" }).trim();
    const env = { PATH: bin + delimiter + path };
    const conf = tempFile("cloud.conf", cloud.cloudConf());
    const args = ["berth", "doctor", "--kubeconfig", cluster.kubeconfig, "--cloud-config", conf, "-o", "yaml"];
    const kubectl = startCommand("kubectl", args, { env });
    expect(await kubectl.exited).toMatchObject({ code: 0 });
    const answer = parse(kubectl.stdout);
    expect(answer).toMatchObject({
      apiVersion: "berth-ccm.dev/v1alpha1",
      kind: "Diagnosis",
      summary: { fail: 0, warn: 0 },
    });
    const passed = answer.checks.filter(({ result }) => result === "pass").map(({ subject }) => subject);
    expect(passed).toEqual(expect.arrayContaining(["election", "nodeDeletion", "services", "Nodes", "this host"]));

    const help = startCommand("kubectl", ["berth", "--help"], { env });
    await help.exited;
    expect(help.stdout).toMatch(/^Usage: kubectl berth <command>/);
  });

  test("checks the cluster in spite of a bad cloud.conf", async () => {
    const { problems, lines } = await examine({ cloudConf: cloud.cloudConf("create-monitor=perhaps") });
    expect(problems).toEqual(like(/^fail config .*create-monitor/));
    expect(lines).toEqual(expect.arrayContaining(like(/^pass cluster ID/, /^pass rbac account/, /^skipped login/)));
  });

  test("only warns of an account that is not installed yet", async () => {
    const { verdict, problems } = await examine({}, "--service-account=berth/later");
    expect(problems).toEqual(
      like(/^warn rbac account: the ServiceAccount berth\/later does not exist yet.* => install/),
    );
    expect(verdict).toBe("fine");
  });

  test("names what an older OCCM's role lacks, and knows that the controllers' own accounts make up for it", async () => {
    const optional = [/^warn rbac endpointSlices: .* => .*list, watch endpointslices/, /^warn rbac securePort/];
    const lacking = /^fail rbac services: .* => let the account patch services\/status$/;
    expect((await examine({}, AS_OCCM)).problems).toEqual(like(...optional, lacking));
    expect((await examine({}, AS_OCCM, "--use-service-account-credentials")).problems).toEqual(like(...optional));
    expect((await examine({}, AS_OCCM, "--controllers=cloud-node", "--secure-port=0")).problems).toEqual([]);
  });

  test("asks for the Lease by its name", async () => {
    const { problems } = await examine({}, "--leader-elect-resource-name=mine");
    expect(problems).toEqual(
      like(/^fail rbac election: .*get, update leases.coordination.k8s.io mine in kube-system$/),
    );
  });

  test("sees credentials for another project", async () => {
    const { problems } = await examine({ cloudConf: (await cloud.newProject()).cloudConf() });
    expect(problems).toEqual(like(/^fail servers Nodes: the project has no server of any Node \(worker\)/));
  });

  test("sees a wrong --cluster-id", async () => {
    await k8s.createService("web", { annotations: { [SERVED_BY]: servedBy("octavia", "right") } });
    onTestFinished(() => k8s.deleteService("web"));
    expect((await examine({}, "--cluster-id=wrong")).problems).toEqual(like(/^fail cluster ID: .*--cluster-id=right/));
    expect((await examine({}, "--cluster-id=right")).problems).toEqual([]);
  });

  test("tells the operator's missing rights from berth's", async () => {
    const { problems } = await examine({ kubeconfig: visitor });
    expect(problems.map((line) => line.split(":")[0])).toEqual([
      "fail cluster ID",
      "warn cluster InterfacePolicies",
      "warn rbac rights",
      "fail servers Nodes",
    ]);
    for (const line of problems) expect(line).toMatch(/403.* => grant your user that right/);
  });

  test("checks the rights of each feature that is in use", async () => {
    await installInterfaceAPI(cluster);
    const interfaces = [{ name: "pods", subnet: { name: "nodes-v4" }, podIPs: { maxIPs: 16 } }];
    const policy = { apiVersion: "berth-ccm.dev/v1alpha1", kind: "InterfacePolicy", metadata: { name: "pods" } };
    await cluster.api("POST", POLICIES, { ...policy, spec: { nodeSelector: {}, interfaces } });
    const secretFile = newSecretFile();
    const signing = tempFile("secret", `whsec_${newKey()}\n`);
    const url = `http://127.0.0.1:${await freePort()}`;
    const config = {
      gateway: { secretFile, backendLayer: "Pod", agents: [{ url }] },
      notifications: { sinks: [{ name: "ops", url, secretFile: signing, events: ["node.down", "cluster.load"] }] },
    };
    const features = ["interfaces", "loadReports", "notifications", "podBackends", "podIPs"];
    const results = async (...args: string[]) =>
      (await examine({ config }, ...args)).checks
        .filter(({ subject }) => features.includes(subject))
        .map(({ result }) => result);
    expect(await results()).toEqual(["pass", "pass", "pass", "pass", "pass"]);
    expect(await results(AS_OCCM)).toEqual(["fail", "warn", "fail", "fail", "fail"]);
  });
});

describe("berthctl", () => {
  test.each<[string, () => string[], number, RegExp]>([
    ["flag", () => ["status", "--namespce=a"], 2, /did you mean --namespace/],
    ["context", () => ["status", "--context=prod"], 2, /no context "prod"; it has /],
    ["namespace", () => ["status", "-n", "shpo"], 2, /has no namespace shpo/],
    ["cluster ID", () => ["orphans", "--cluster-id=a b"], 2, /--cluster-id: expected/],
    ["token", () => ["plan", `--kubeconfig=${kubeconfigFor(cluster.url, { ca: cluster.ca })}`], 3, /401.*renew them/],
    ["user", () => ["plan", `--kubeconfig=${visitor}`], 3, /403.*grant your user that right/],
    ["password", () => ["plan", `--cloud-config=${wrongPassword()}`], 3, /401.*check the credentials/],
  ])("gives one message for a wrong %s", async (_, args, code, message) => {
    const result = await berthctl(args(), { cluster, cloud });
    expect(result).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(/^error: [^\n]+\n$/) });
    expect(result.stderr).toMatch(message);
  });

  const wrongPassword = () => tempFile("cloud.conf", cloud.cloudConf().replace(cloud.user.password, "wrong"));

  test("holds back every kind of write to Kubernetes, even an urgent one", async () => {
    const { session, signal } = ctlSession(["status"], { kubeconfig: cluster.kubeconfig });
    const kube = await session.kube();
    const service = await kube.get(services, { namespace: "default", name: "kubernetes" }, signal);
    const writes = await Promise.allSettled([
      kube.create(namespaces, { metadata: { name: "sealed" } }, signal),
      kube.create(leases, { metadata: { namespace: "default", name: "sealed" }, spec: {} }, signal),
      kube.update(services, service, signal),
      kube.patch(services, service.metadata, { type: "merge", body: {} }, signal),
      kube.delete(services, service.metadata, service.metadata, signal),
    ]);
    expect(writes.map(({ reason }) => reason?.message)).toEqual(like(...writes.map(() => /held back a write/)));
  });
});

test.each(["berth-ccm", "berth-gateway", "berth-node", "berth-ipam", "berthctl"])("%s answers --help", async (name) => {
  const program = startProgram(name, ["--help"]);
  expect(await program.exited).toMatchObject({ code: 0 });
  expect(program.stdout).toMatch(new RegExp(`^Usage: ${name} `));
});
