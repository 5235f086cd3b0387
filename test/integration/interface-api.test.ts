import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { agentToken, answerTo, installInterfaceAPI, POLICIES, SETS } from "../support/interface-api.ts";
import { repository } from "../support/paths.ts";
import { startProgram, until } from "../support/process.ts";

const apiVersion = "berth-ccm.dev/v1alpha1";
const APPLY = "application/apply-patch+yaml";

let cluster: Cluster;

beforeAll(async () => {
  cluster = await startCluster();
  await installInterfaceAPI(cluster);
});

describe("an InterfacePolicy", () => {
  const storage = { name: "storage", network: { name: "storage" } };
  const rdma = { kind: "RDMA", resourceName: "example.com/rdma" };
  const policy = (spec = {}, name = "tried") => ({
    apiVersion,
    kind: "InterfacePolicy",
    metadata: { name },
    spec: { nodeSelector: {}, interfaces: [storage], ...spec },
  });
  const withEntry = (fields: object) => policy({ interfaces: [{ ...storage, ...fields }] });
  const tryOut = (body: object) => cluster.api("POST", `${POLICIES}?dryRun=All`, body);

  test("gets its defaults", async () => {
    expect((await tryOut(policy())).spec.interfaces).toEqual([
      { ...storage, count: 1, vnicType: "normal", source: "Create", addressing: "Static", deletionPolicy: "Delete" },
    ]);
  });

  test("is accepted at the largest size that the schema allows", async () => {
    const sixteen = <T>(make: (name: string) => T) =>
      Array.from({ length: 16 }, (_, n) => make(`n${n}`.padEnd(63, "x")));
    const securityGroups = sixteen((name) => ({ name }));
    const interfaces = sixteen((name) => ({ ...storage, name, count: 16, securityGroups, device: rdma }));
    expect(await answerTo(tryOut(policy({ interfaces }, "p".repeat(63))))).toBe("accepted");
  });

  const selecting = (nodeSelector?: object) => policy({ nodeSelector });
  const named = (resourceName: string) => withEntry({ device: { ...rdma, resourceName } });

  test.each([
    ["no selector", selecting(), /spec.nodeSelector: Required/],
    ["labels straight under the selector", selecting({ pool: "gpu" }), /nodeSelector.*put labels under matchLabels/],
    ["a mistyped half of a selector", selecting({ matchLabels: {}, matchExpression: [] }), /takes only matchLabels/],
    ["In without values", selecting({ matchExpressions: [{ key: "a", operator: "In" }] }), /In and NotIn need values/],
    [
      "Exists with values",
      selecting({ matchExpressions: [{ key: "a", operator: "Exists", values: ["b"] }] }),
      /take none/,
    ],
    ["a long name", policy({}, "p".repeat(64)), /at most 63 characters/],
    ["two entries of one name", policy({ interfaces: [storage, storage] }), /interfaces\[1\]: Duplicate.*storage/],
    ["a slash in an entry's name", withEntry({ name: "a/b" }), /interfaces\[0\].name.*lower-case letters/],
    ["network and subnet", withEntry({ subnet: { name: "v4" } }), /exactly one of network and subnet/],
    ["neither network nor subnet", withEntry({ network: undefined }), /exactly one of network and subnet/],
    ["id and name", withEntry({ network: { id: "1", name: "a" } }), /\[0\].network.*exactly one of id and name/],
    ["an empty reference", withEntry({ securityGroups: [{}] }), /securityGroups\[0\].*exactly one of id and name/],
    ["an empty name", withEntry({ network: { name: "" } }), /network.name.*at least 1/],
    [
      "groups without port security",
      withEntry({ portSecurity: false, securityGroups: [{ name: "a" }] }),
      /need port security/,
    ],
    ["adoptTags and no adoption", withEntry({ adoptTags: ["a"] }), /adoptTags.*set source to Adopt/],
    ["a count of 0", withEntry({ count: 0 }), /count.*greater than or equal to 1/],
    ["a tiny MTU", withEntry({ mtu: 9 }), /mtu.*greater than or equal to 68/],
    ["an unknown vnicType", withEntry({ vnicType: "sriov" }), /vnicType.*supported values.*"direct"/],
    ["a shared VFIO device", withEntry({ device: { ...rdma, kind: "VFIO", shares: 2 } }), /shares.*cannot be shared/],
    ["a resource without a domain", named("rdma"), /resourceName.*such as example.com\/rdma/],
    ["a resource that is a path", named("example.com/../x"), /resourceName.*such as example.com\/rdma/],
    ["a reserved resource", named("kubernetes.io/rdma"), /resourceName.*domain of your own/],
  ])("is refused with %s", async (_, body, why) => {
    const answer = await answerTo(tryOut(body));
    expect(answer).toMatch(/^422 /);
    expect(answer).toMatch(why);
  });

  describe("that exists", () => {
    const fast = { name: "fast", subnet: { name: "roce" }, device: rdma };
    const change = (...interfaces: object[]) =>
      answerTo(cluster.api("PATCH", `${POLICIES}/live?dryRun=All`, { spec: { interfaces } }));

    beforeAll(() => cluster.api("POST", POLICIES, policy({ interfaces: [storage, fast] }, "live")));

    test.each([
      ["network", { ...storage, network: { name: "other" } }],
      ["network", { name: "storage", subnet: { name: "storage" } }],
      ["subnet", { ...fast, subnet: { id: "roce" } }],
      ["vnicType", { ...storage, vnicType: "direct" }],
      ["source", { ...storage, source: "Adopt" }],
      ["device.kind", { ...fast, device: { ...rdma, kind: "VFIO" } }],
      ["device.kind", { ...fast, device: undefined }],
      ["device.kind", { ...storage, device: rdma }],
    ])("keeps an entry's %s: %j", async (field, entry) => {
      expect(await change(entry)).toContain(
        `${field} cannot be changed; to replace the NIC, give the entry a new name`,
      );
    });

    test("lets entries be reordered, renamed, removed and tuned", async () => {
      expect(await change(fast, storage)).toBe("accepted");
      expect(await change({ name: "storage-2", network: { name: "other" } })).toBe("accepted");
      const tuned = { count: 2, mtu: 9000, securityGroups: [{ id: "1" }], device: { ...rdma, shares: 5 } };
      expect(await change({ ...fast, ...tuned, deletionPolicy: "Retain" })).toBe("accepted");
    });

    test("works with kubectl wait, get and explain", async () => {
      const conditions = ["Valid", "Ready"].map((type) => ({
        type,
        status: "True",
        reason: "Fine",
        observedGeneration: 1,
      }));
      const status = { observedGeneration: 1, matchedNodes: 3, readyNodes: 2, conditions };
      await cluster.apiAs(cluster.berthToken)("PATCH", `${POLICIES}/live/status`, { status });

      expect(await cluster.kubectl("wait", "--for=condition=Ready", "ifpolicy/live")).toContain("condition met");
      expect(await cluster.kubectl("get", "berth")).toMatch(
        /VALID +READY +NODES +READY-NODES +REASON.*\n.*live +True +True +3 +2 +Fine/,
      );
      await expect.poll(() => cluster.kubectl("explain", "ifpolicy.spec.interfaces.mtu")).toContain("The link's MTU");
    });
  });
});

describe("a Node's agent", () => {
  const slot = "live/storage/0";
  const link = { slot, portID: "port-1", name: "ens7", phase: "Configured" };
  const report = { status: { links: [link] } };
  const controllers = {
    observedGeneration: 1,
    ports: [{ slot, phase: "Attached" }],
    conditions: [{ type: "Ready", status: "False" }],
  };
  const set = (name: string, rest: object) => ({ apiVersion, kind: "NodeInterfaceSet", metadata: { name }, ...rest });
  const spec = { clusterID: "cluster", providerID: "openstack:///1" };
  const own = `${SETS}/one`;
  const daemonSet = parse(readFileSync(repository("manifests/node/daemonset.yaml"), "utf8"));
  let agent: Cluster["api"];

  beforeAll(async () => {
    const controller = cluster.apiAs(cluster.berthToken);
    for (const name of ["one", "two", "new"]) {
      await cluster.api("POST", "/api/v1/nodes", { metadata: { name } });
      await controller("POST", SETS, set(name, { spec, metadata: { name, finalizers: ["berth-ccm.dev/interfaces"] } }));
    }
    await controller("PATCH", `${own}/status?fieldManager=berth-ccm`, set("one", { status: controllers }), APPLY);
    agent = cluster.apiAs(await agentToken(cluster, { kind: "Node", name: "one" }));
    // The API server loads an admission policy some time after it is stored.
    const probe = () => answerTo(agent("PATCH", `${SETS}/two/status?dryRun=All`, report));
    await until("the admission policy to take effect", async () => (await probe()).includes("denied request"));
  });

  test("reports its own links, by patch or by apply, and leaves the controller's status as it is", async () => {
    await agent("PATCH", `${own}/status?fieldManager=berth-node`, set("one", report), APPLY);
    expect((await cluster.api("GET", own)).status).toEqual({ ...controllers, links: [link] });
    await agent("PATCH", `${own}/status`, { status: { links: null } });
    expect((await cluster.api("GET", own)).status).toEqual(controllers);
  });

  test("may be the first to write a status", async () => {
    const first = cluster.apiAs(await agentToken(cluster, { kind: "Node", name: "new" }));
    expect(await answerTo(first("PATCH", `${SETS}/new/status`, { status: controllers }))).toContain(
      "only status.links",
    );
    expect((await first("PATCH", `${SETS}/new/status`, report)).status).toEqual(report.status);
  });

  test("cannot write another Node's set", async () => {
    expect(await answerTo(agent("PATCH", `${SETS}/two/status`, report))).toMatch(
      /^403 .*the agent of Node one may not write the NodeInterfaceSet of two/,
    );
    expect((await cluster.api("GET", `${SETS}/two`)).status).toBeUndefined();
  });

  test("is confined in the same way with the token of the DaemonSet's Pod", async () => {
    const strictly = "namespaces/kube-system/daemonsets?fieldValidation=Strict";
    const { template } = (await cluster.api("POST", `/apis/apps/v1/${strictly}`, daemonSet)).spec;
    const pod = { metadata: { name: "agent" }, spec: { ...template.spec, nodeName: "new" } };
    await cluster.api("POST", "/api/v1/namespaces/kube-system/pods", pod);
    expect(pod.spec).toMatchObject({ hostNetwork: true, tolerations: [{ operator: "Exists" }] });
    const inPod = cluster.apiAs(await agentToken(cluster, { kind: "Pod", name: "agent" }));

    expect(await answerTo(inPod("PATCH", `${SETS}/new/status`, report))).toBe("accepted");
    expect(await answerTo(inPod("PATCH", `${own}/status`, report))).toMatch(/^403 .*agent of Node new may not write/);
  });

  test("takes the DaemonSet's arguments, and listens by default where it is probed", async () => {
    const [{ command, args, ...container }] = daemonSet.spec.template.spec.containers;
    const help = startProgram(command[0], ["--help"]);
    await help.exited;
    for (const arg of args) expect(help.stdout).toContain(`${arg.split("=")[0]} `);
    for (const { httpGet } of [container.startupProbe, container.livenessProbe, container.readinessProbe]) {
      expect(help.stdout).toContain(`${httpGet.host}:${httpGet.port}`);
      expect(help.stdout).toContain(httpGet.path);
    }
  });

  test("cannot write with a token that names no Node", async () => {
    const unbound = cluster.apiAs(await agentToken(cluster));
    expect(await answerTo(unbound("PATCH", `${own}/status`, report))).toMatch(/^403 .*token names no Node/);
  });

  test.each([
    { ports: [{ slot, phase: "Failed" }] },
    { ports: null },
    { conditions: [{ type: "Ready", status: "True" }] },
    { observedGeneration: 9 },
    null,
  ])("cannot change the controller's status to %j", async (status) => {
    expect(await answerTo(agent("PATCH", `${own}/status`, { status }))).toMatch(/^403 .*only status.links/);
  });

  test("cannot drop the controller's status by applying under the controller's name", async () => {
    const applied = agent("PATCH", `${own}/status?fieldManager=berth-ccm`, set("one", report), APPLY);
    expect(await answerTo(applied)).toMatch(/^403 .*only status.links/);
  });

  test.each([
    [[{ ...link, message: "x".repeat(1025) }], /message: Too long/],
    [Array.from({ length: 257 }, (_, n) => ({ ...link, slot: `a/b/${n}` })), /links: Too many/],
    [[link, link], /Duplicate/],
  ])("cannot report without bounds (%#)", async (links, why) => {
    expect(await answerTo(agent("PATCH", `${own}/status`, { status: { links } }))).toMatch(why);
  });

  const takeover = { metadata: { finalizers: null, labels: { a: "b" } }, spec: { providerID: "openstack:///2" } };

  test("changes neither spec nor metadata through the status", async () => {
    await agent("PATCH", `${own}/status`, { ...takeover, ...report });
    const stored = await cluster.api("GET", own);
    expect(stored).toMatchObject({ spec, metadata: { finalizers: ["berth-ccm.dev/interfaces"] } });
    expect(stored.metadata.labels).toBeUndefined();
  });

  test.each([
    ["PATCH", own],
    ["DELETE", own],
    ["GET", POLICIES],
    ["GET", "/api/v1/nodes"],
    ["GET", "/api/v1/namespaces/kube-system/secrets"],
  ] as const)("has no right to %s %s", async (method, path) => {
    expect(await answerTo(agent(method, path, method === "PATCH" ? takeover : undefined))).toMatch(
      /^403 .*cannot \w+ resource/,
    );
  });

  test("stays away from spec, finalizers, creation and deletion even under a role that is too wide", async () => {
    await cluster.api("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
      metadata: { name: "too-wide" },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "berth-ccm" },
      subjects: [{ kind: "ServiceAccount", namespace: "kube-system", name: "berth-node" }],
    });
    const refusal = /^403 .*only the status subresource/;
    await expect.poll(() => answerTo(agent("PATCH", own, { spec: takeover.spec }))).toMatch(refusal);
    expect(await answerTo(agent("PATCH", own, { metadata: takeover.metadata }))).toMatch(refusal);
    expect(await answerTo(agent("DELETE", own))).toMatch(refusal);
    expect(await answerTo(agent("POST", SETS, set("three", { spec })))).toMatch(refusal);
  });
});
