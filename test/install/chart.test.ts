import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { stages } from "../../hack/manifests/files.ts";
import { CHART, helm, template } from "../../hack/manifests/helm.ts";
import { type Feature, NEEDS, type Right } from "../../pkg/kube/roles.ts";
import { documents, passedArgs, render } from "../support/chart.ts";
import { repository } from "../support/paths.ts";

const on = { enabled: true };
const read = (path: string) => readFileSync(repository(path), "utf8");

it("has generated files that are current", async () => {
  for (const { file, text } of (await Promise.all(stages.map(async (files) => files()))).flat())
    expect(readFileSync(file, "utf8"), `${file} is stale: run npm run generate:manifests`).toBe(text);
});

it("has the package's version", () => {
  const { version } = JSON.parse(read("package.json"));
  expect(parse(read("manifests/chart/Chart.yaml"))).toMatchObject({ version, appVersion: version });
});

it("passes helm's strict lint with everything on", async () => {
  const monitoring = { serviceMonitor: on, podMonitor: on, rules: on, dashboard: on };
  const values = { clusterID: "test", interfaces: on, podIPs: on, nodeAgent: on, monitoring };
  expect(await helm(["lint", "--strict", CHART], values)).toContain("0 chart(s) failed");
});

it.each([
  [{ clusterID: "" }, /clusterID is required.*kubectl -n default get service kubernetes/],
  [{ clusterID: "my cluster" }, /clusterID.*does not match/],
  [{ clusterID: 1234 }, /clusterID.*want string/],
  [{ replica: 3 }, /'replica' not allowed/],
  [{ controllers: { lifecycle: "false" } }, /lifecycle.*want boolean/],
  [{ config: { nodeLifecyle: {} } }, /'nodeLifecyle' not allowed/],
  [{ podIPs: on, securePort: { tlsSecret: "tls" } }, /need interfaces.enabled=true\n.*go together/],
  [{ extraArgs: ["--cluster-id=other"] }, /--cluster-id is the chart's to set; see the value clusterID/],
])("refuses %j", async (values, message) => {
  await expect(template({ clusterID: "test", ...values })).rejects.toThrow(message);
});

it("keeps values as text", async () => {
  const text = `a"b' #c: {{ .Release.Name }} $(HOME) $$ \\ \u001b[2J é\n---\nkind: Pod`;
  const config = { gateway: { subnetID: text, floatingNetworkID: "00123" } };
  const { all, one, pod } = await render(
    {
      clusterName: text,
      existingSecret: "true",
      extraArgs: [`--user-agent=${text}`],
      podAnnotations: { note: text },
      podLabels: { tier: "no" },
      config,
    },
    "123",
  );
  expect(all.map(({ kind }) => kind)).not.toContain("Pod");
  expect(passedArgs(pod.spec.containers[0])).toEqual(
    expect.arrayContaining([`--cluster-name=${text}`, `--user-agent=${text}`]),
  );
  expect(pod.metadata).toMatchObject({ annotations: { note: text }, labels: { tier: "no" } });
  expect(pod.spec.volumes[0].projected.sources[0].secret.name).toBe("true");
  expect(one("ClusterRoleBinding").subjects[0].namespace).toBe("123");
  expect(parse(Buffer.from(one("Secret", "berth-ccm-config").data["berth.yaml"], "base64").toString())).toEqual(config);
});

it("without a cluster to ask, has two replicas whose rollout does not wait for a second Node", async () => {
  const { one } = await render();
  expect(one("Deployment").spec).toMatchObject({
    replicas: 2,
    strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: "100%" } },
  });
});

it("suits a kubeadm cluster that is old enough to have the in-tree provider", async () => {
  const args = ["template", "berth", CHART, "--kube-version=1.24.17", "--show-only=templates/deployment.yaml"];
  const all = documents(await helm(args, { clusterID: "test" }));
  const [deployment, budget] = ["Deployment", "PodDisruptionBudget"].map((one) => all.find(({ kind }) => kind === one));
  expect(deployment.spec.template.spec.tolerations.map(({ key }) => key)).toContain("node-role.kubernetes.io/master");
  expect(Object.keys(budget.spec)).toEqual(["maxUnavailable", "selector"]);
  expect(read("manifests/deployment.yaml")).toContain("unhealthyPodEvictionPolicy: AlwaysAllow");
});

it("gives the agent nothing of pools unless they are on, and confines it in any namespace", async () => {
  const { all, one } = await render({ interfaces: on, nodeAgent: on }, "berth");
  expect(JSON.stringify([one("ClusterRole", "berth-node"), one("DaemonSet", "berth-node")])).not.toMatch(/pods|cni/);
  expect(all.filter(({ kind }) => kind === "CustomResourceDefinition")).toHaveLength(2);
  expect(one("ValidatingAdmissionPolicy", "berth-node").spec.matchConditions[0].expression).toBe(
    "request.userInfo.username == 'system:serviceaccount:berth:berth-node'",
  );
});

describe("the roles grant what berth-ccm needs, and no more", () => {
  const spelt = ({ verb, group, resource, subresource, namespace, name }: Right) =>
    [verb, group, subresource ? `${resource}/${subresource}` : resource, namespace, name].join(" ");

  function granted(all) {
    const rights = all
      .filter(({ subjects }) => subjects?.some(({ name }) => name === "berth-ccm"))
      .flatMap(({ roleRef, metadata: { namespace } }) =>
        all
          .find(
            ({ kind, metadata }) =>
              kind === roleRef.kind && metadata.name === roleRef.name && metadata.namespace === namespace,
          )
          .rules.map((rule) => ({ ...rule, namespace })),
      )
      .flatMap(({ verbs, apiGroups, resources, resourceNames = [undefined], namespace }) =>
        verbs.flatMap((verb) =>
          apiGroups.flatMap((group) =>
            resources.flatMap((resource) =>
              resourceNames.map((name) => spelt({ verb, group, resource, namespace, name })),
            ),
          ),
        ),
      );
    return new Set(rights);
  }

  function needed(features: readonly Feature[], chosen = {}) {
    const places = { leaseNamespace: "kube-system", leaseNames: [LEASE], ledgerNamespace: "berth-ccm", ...chosen };
    const always = ["events", "election", "securePort"] as const;
    return new Set([...always, ...features].flatMap((feature) => NEEDS[feature].rights(places).map(spelt)));
  }

  const LEASE = "cloud-controller-manager";
  const MIGRATION = "cloud-provider-extraction-migration";
  const none = { node: false, lifecycle: false, service: false, route: false };
  const only = (controllers: object, rest = {}) => ({ controllers: { ...none, ...controllers }, ...rest });
  const sink = (settings: object, rest = {}) => only({}, { config: { notifications: { sinks: [settings], ...rest } } });
  const services = ["services", "endpointSlices"] as const;

  it.each<[string, object, readonly Feature[], object?]>([
    ["the defaults", {}, ["nodes", "nodeDeletion", "routes", ...services]],
    ["no controller", only({}), []],
    ["cloud-node", only({ node: true }), ["nodes"]],
    ["routes", only({ route: true }), ["routes"]],
    ["no deletion", only({ lifecycle: true }, { config: { nodeLifecycle: { deleteNodes: false } } }), ["nodes"]],
    ["another spelling", only({ lifecycle: true }, { config: { nodeLifecycle: { DeleteNodes: "Off" } } }), ["nodes"]],
    ["pods", { provider: "static", config: { gateway: { backendLayer: "Pod" } } }, [...services, "podBackends"]],
    ["a sink", sink({}, { ledgerNamespace: "ledgers" }), ["notifications"], { ledgerNamespace: "ledgers" }],
    ["load reports", sink({ events: ["dev.berth-ccm.cluster.load"] }), ["loadReports"]],
    ["interfaces", only({}, { interfaces: on }), ["interfaces"]],
    ["pod addresses", only({}, { interfaces: on, podIPs: on }), ["interfaces", "podIPs"]],
    ["Leases", only({}, { leaderElection: { leaseName: "b", migration: true } }), [], { leaseNames: ["b", MIGRATION] }],
  ])("%s", async (_name, values, features, places) => {
    expect(granted((await render(values, "elsewhere")).all)).toEqual(needed(features, places));
  });

  it("plain YAML", () => {
    const features = (Object.keys(NEEDS) as Feature[]).filter((feature) => feature !== "controllerAccounts");
    expect(granted(documents(read("manifests/rbac.yaml")))).toEqual(
      needed(features, { leaseNames: [LEASE, "berth-lbaas", MIGRATION] }),
    );
  });
});
