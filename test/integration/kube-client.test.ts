import { setMaxListeners } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { parse, stringify } from "yaml";
import { KubeClient } from "../../pkg/kube/client.ts";
import { loadConnection } from "../../pkg/kube/connection.ts";
import { LeaseLostError, runAsLeader } from "../../pkg/kube/election.ts";
import { isConflict } from "../../pkg/kube/errors.ts";
import { Events } from "../../pkg/kube/events.ts";
import { LeaseLock } from "../../pkg/kube/lease.ts";
import { leases, nodes, services } from "../../pkg/kube/resources.ts";
import { describeError } from "../../pkg/observability/logger.ts";
import { DeadlineError, whenAborted } from "../../pkg/runtime/signals.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { testEnvironment } from "../support/environment.ts";
import { connectAsBerth } from "../support/kube.ts";
import { objects } from "../support/objects.ts";
import { tempDir, tempFile } from "../support/process.ts";

let cluster: Cluster;
let k8s: ReturnType<typeof objects>;

beforeAll(async () => {
  cluster = await startCluster();
  k8s = objects(cluster);
});

describe("the client", () => {
  test("only Kubernetes' own word makes an object absent, and one connection serves many requests", async () => {
    const { client, signal, relay } = await connectAsBerth(cluster);
    expect(await client.get(nodes, { name: "nobody" }, signal)).toBeUndefined();
    await client.delete(nodes, { name: "nobody" }, { uid: "1" }, signal);
    await expect(client.get({ ...nodes, apiVersion: "v9" }, { name: "a" }, signal)).rejects.toThrow("answered 404");
    expect(relay.connections()).toBe(1);
    relay.cut();
    await expect(client.get(nodes, { name: "nobody" }, signal)).rejects.toThrow("cannot reach the Kubernetes API");
  });

  test("a write or a delete that names an outdated version or UID is a conflict", async () => {
    const { client, signal } = await connectAsBerth(cluster);
    const { metadata } = await k8s.createNode("contested");
    await k8s.setReady("contested", false);
    const body = { metadata: { resourceVersion: metadata.resourceVersion, labels: { a: "b" } } };
    for (const attempt of [
      () => client.patch(nodes, metadata, { type: "merge", body }, signal),
      () => client.patch(nodes, metadata, { type: "merge", body, subresource: "status" }, signal),
      () => client.delete(nodes, metadata, metadata, signal),
      () => client.delete(nodes, metadata, { uid: "another" }, signal),
    ]) {
      await expect(attempt()).rejects.toSatisfy(isConflict);
    }
    await client.delete(nodes, metadata, { uid: metadata.uid }, signal);
    expect(await k8s.getNode("contested")).toBeUndefined();
  });

  test("a strategic patch edits one finalizer, and a list selects by field", async () => {
    const { client, signal } = await connectAsBerth(cluster);
    const { metadata } = await k8s.createService("web", { finalizers: ["example.com/a", "example.com/b"] });
    const body = { metadata: { "$deleteFromPrimitiveList/finalizers": ["example.com/a"] } };
    const patched = await client.patch(services, metadata, { type: "strategic", body, subresource: "status" }, signal);
    expect(patched.metadata.finalizers).toEqual(["example.com/b"]);
    expect(patched.metadata).not.toHaveProperty("managedFields");
    expect((await client.list(services, signal, { fieldSelector: "metadata.name=web" })).items).toEqual([patched]);
  });

  test("a request without an answer ends at its deadline, and the next shuns every old connection", async () => {
    const { client, signal, relay } = await connectAsBerth(cluster, { timeoutMs: 2000 });
    await Promise.all([1, 2, 3].map(() => client.list(services, signal)));
    relay.silence();
    await expect(client.list(services, signal)).rejects.toThrow(DeadlineError);
    await expect(client.list(services, signal)).resolves.toBeDefined();
  });

  test("under a rate limit, a backlog of one kind does not hold up another", async () => {
    const { client, signal, stop } = await connectAsBerth(cluster, { rateLimit: { qps: 100, burst: 1 } });
    setMaxListeners(0, signal);
    let answered = 0;
    const backlog = Promise.allSettled(
      Array.from({ length: 1000 }, () => client.get(nodes, { name: "nobody" }, signal).then(() => answered++)),
    );
    await client.list(services, signal);
    expect(answered).toBeLessThan(900);
    stop.abort();
    await backlog;
  });

  test("a Lease needs neither a place nor a token", async () => {
    const { client, signal, stop, requests } = await connectAsBerth(cluster, { rateLimit: { qps: 1e-6, burst: 1 } });
    setMaxListeners(0, signal);
    await client.list(nodes, signal);
    const kinds = Array.from({ length: 30 }, (_, index) => ({ ...nodes, plural: `kind-${index}` }));
    const stuck = Promise.allSettled(kinds.map((kind) => client.list(kind, signal)));
    await client.get(leases, { namespace: "kube-system", name: "cloud-controller-manager" }, signal);
    expect(await requests("GET")).toBe(2);
    stop.abort();
    await stuck;
  });
});

describe("credentials", () => {
  const signal = new AbortController().signal;
  async function connect(flags, processEnv = {}) {
    const client = new KubeClient(await loadConnection(flags, processEnv), testEnvironment());
    onTestFinished(() => client.close());
    return () => client.list(nodes, signal).then(() => "accepted", describeError);
  }
  const kubeconfig = () => parse(readFileSync(cluster.berthKubeconfig, "utf8"));
  const withUser = (user) => tempFile("config", stringify({ ...kubeconfig(), users: [{ name: "lab", user }] }));

  test.each<[string, () => string]>([
    ["a client certificate", () => cluster.kubeconfig],
    ["a token", () => cluster.berthKubeconfig],
    [
      "CRLF and a byte-order mark",
      () => tempFile("config", `\ufeff${stringify(kubeconfig())}`.replaceAll("\n", "\r\n")),
    ],
    ["UTF-16", () => tempFile("config", Buffer.from(`\ufeff${stringify(kubeconfig())}`, "utf16le"))],
    [
      "a tokenFile beside it",
      () => {
        const file = withUser({ tokenFile: "token" });
        writeFileSync(join(dirname(file), "token"), `${cluster.berthToken}\n`);
        return file;
      },
    ],
    [
      "an exec plugin",
      () => {
        const apiVersion = "client.authentication.k8s.io/v1";
        const answer = JSON.stringify({ apiVersion, kind: "ExecCredential", status: { token: cluster.berthToken } });
        return withUser({ exec: { apiVersion, command: "cat", args: [tempFile("answer", answer)] } });
      },
    ],
  ])("a kubeconfig with %s works", async (_, file) => {
    expect(await (await connect({ kubeconfig: file() }))()).toBe("accepted");
  });

  test("the files in KUBECONFIG are merged, and the first to define a name wins", async () => {
    const first = tempFile("user", stringify({ users: kubeconfig().users }));
    const KUBECONFIG = [first, join(tempDir(), "absent"), withUser({ token: "wrong" })].join(delimiter);
    expect(await (await connect({}, { KUBECONFIG }))()).toBe("accepted");
  });

  test("a server that the CA did not sign is refused", async () => {
    const config = kubeconfig();
    delete config.clusters[0].cluster["certificate-authority-data"];
    const list = await connect({ kubeconfig: tempFile("config", stringify(config)) });
    expect(await list()).toMatch(/cannot reach the Kubernetes API.*certificate/);
  });

  test("a Pod's token is read again once it is rejected", async () => {
    const folder = tempDir();
    cpSync(cluster.inClusterEnv.BERTH_SERVICE_ACCOUNT_DIR, folder, { recursive: true });
    writeFileSync(join(folder, "token"), "expired");
    const list = await connect({}, { ...cluster.inClusterEnv, BERTH_SERVICE_ACCOUNT_DIR: folder });
    expect(await list()).toContain("answered 401");
    writeFileSync(join(folder, "token"), cluster.berthToken);
    expect(await list()).toBe("accepted");
  });
});

describe("events", () => {
  async function recording(name) {
    const berth = await connectAsBerth(cluster, { timeoutMs: 2000 });
    const events = new Events(berth.client, berth.env);
    const node = await k8s.createNode(name);
    const warn = (message = "it broke") => events.recorder("tester").warning(node, "Broken", message);
    return {
      ...berth,
      warn,
      warnAs: (component, message) => events.recorder(component).warning(node, "Broken", message),
      flush: (signal = berth.signal) => events.flush(signal),
      stored: () => k8s.eventsOf("Node", name),
    };
  }

  test("repeats are counted on one Event, in few requests, and an expired Event comes back", async () => {
    const { warn, flush, stored, requests } = await recording("repeats");
    for (let count = 0; count < 100; count++) warn();
    await flush();
    expect(await stored()).toMatchObject([{ type: "Warning", count: 100, source: { component: "tester" } }]);
    expect([await requests("POST"), await requests("PATCH")]).toEqual([1, 1]);
    expect(await cluster.kubectl("describe", "node", "repeats")).toMatch(/Warning +Broken .*it broke/);

    await cluster.api("DELETE", "/api/v1/namespaces/default/events");
    warn();
    await flush();
    expect(await stored()).toMatchObject([{ count: 101 }]);
  });

  test("a flood from one component neither delays nor displaces the Event of another", async () => {
    const { warn, warnAs, flush, stored, log } = await recording("flood");
    for (let count = 0; count < 4200; count++) warn(`flood ${count}`);
    warnAs("other", "it matters");
    await expect.poll(stored).toContainEqual(expect.objectContaining({ message: "it matters" }));
    await flush(AbortSignal.abort());
    const inOrder = (await stored()).sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
    expect(inOrder.slice(0, 3).map(({ message }) => message)).toEqual(["flood 0", "flood 1", "it matters"]);
    expect(log()).toContain("too many events are waiting");
  });

  test("an object with the longest name can have events", async () => {
    const { warn, flush, stored } = await recording(`${"a".repeat(229)}.${"b".repeat(23)}`);
    warn();
    await flush();
    expect(await stored()).toHaveLength(1);
  });

  test("a lost reply makes no second Event", async () => {
    const { warn, flush, stored, client, relay, signal } = await recording("lost-reply");
    await client.list(nodes, signal);
    relay.silence();
    warn();
    await flush();
    expect(await stored()).toMatchObject([{ count: 1 }]);
  });

  test("events outlast an outage, but do not hold up a shutdown", async () => {
    const { warn, flush, stored, relay, requests } = await recording("outage");
    relay.cut();
    warn();
    await expect.poll(() => requests("POST")).toBeGreaterThan(0);
    relay.mend();
    await flush();
    relay.cut();
    warn("never sent");
    await flush(AbortSignal.abort());
    await flush();
    expect(await stored()).toMatchObject([{ message: "it broke" }]);
  });
});

describe("the election", () => {
  const lease = { namespace: "kube-system", name: "cloud-controller-manager" };
  const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
  const record = async () => (await cluster.api("GET", `${LEASES}/${lease.name}`)).spec;
  /** Longer than any test, so that only a release can hand the Lease over. */
  const LASTING = { leaseDurationMs: 600_000, renewDeadlineMs: 60_000, retryPeriodMs: 200 };
  let history: string[];

  beforeEach(async () => {
    history = [];
    await cluster.api("DELETE", `${LEASES}?fieldSelector=metadata.name=${lease.name}`);
  });

  async function stand(identity, timings = LASTING, windDown = async () => {}) {
    const berth = await connectAsBerth(cluster);
    const { client, env, signal, stop } = berth;
    const ended = runAsLeader({ client, lease, identity, timings }, env, signal, async (leading) => {
      history.push(`${identity} leads`);
      await whenAborted(leading);
      await windDown();
      history.push(`${identity} stopped`);
    }).catch((error) => error);
    onTestFinished(async () => {
      stop.abort();
      await ended;
    });
    return { ...berth, ended };
  }

  async function renewed() {
    const { renewTime } = await record();
    await expect.poll(async () => (await record()).renewTime).not.toBe(renewTime);
  }

  test("of several candidates one leads", async () => {
    const all = await Promise.all(["a", "b", "c"].map((identity) => stand(identity)));
    await expect.poll(() => all.filter(({ log }) => log().includes("Standing by"))).toHaveLength(2);
    await renewed();
    expect(history).toEqual([`${(await record()).holderIdentity} leads`]);
  });

  test("the Lease is released even if a late renewal lands meanwhile", async () => {
    const { client, env, signal } = await connectAsBerth(cluster);
    const lock = new LeaseLock({ client, lease, identity: "a" }, LASTING.leaseDurationMs, env.clock);
    await lock.claim(signal);
    const get = client.get.bind(client);
    vi.spyOn(client, "get").mockImplementationOnce(async (...given) => {
      const read = await get(...given);
      await lock.claim(signal);
      return read;
    });
    await lock.release(signal);
    expect((await record()).holderIdentity).toBe("");
  });

  test("a leader that is stopped renews until its work has ended, and then hands over", async () => {
    const a = await stand("a", LASTING, renewed);
    await expect.poll(() => history).toEqual(["a leads"]);
    const b = await stand("b");
    a.stop.abort();
    expect(await a.ended).toBeUndefined();
    await expect.poll(() => history).toEqual(["a leads", "a stopped", "b leads"]);
    expect(await record()).toMatchObject({ holderIdentity: "b", leaseTransitions: 1, leaseDurationSeconds: 600 });
    expect(await b.env.metrics.metrics()).toContain('leader_election_master_status{name="cloud-controller-manager"} 1');
  });

  test("a leader that is cut off stops before a standby takes over", async () => {
    const timings = { leaseDurationMs: 5000, renewDeadlineMs: 4000, retryPeriodMs: 200 };
    const a = await stand("a", timings);
    await expect.poll(() => history).toEqual(["a leads"]);
    await stand("b");
    a.relay.cut();
    expect(await a.ended).toBeInstanceOf(LeaseLostError);
    await expect.poll(() => history).toEqual(["a leads", "a stopped", "b leads"]);
  });

  test("a leader whose Lease is taken stops, and leaves it to the new holder", async () => {
    const a = await stand("a");
    await expect.poll(() => history).toEqual(["a leads"]);
    await cluster.api("PATCH", `${LEASES}/${lease.name}`, { spec: { holderIdentity: "other" } });
    expect((await a.ended).message).toContain("other holds it");
    expect((await record()).holderIdentity).toBe("other");
  });

  test("another program's Lease expires by the candidate's own clock, whatever time it bears", async () => {
    const spec = { holderIdentity: "other", leaseDurationSeconds: 2, renewTime: "2001-01-01T00:00:00.000000Z" };
    await cluster.api("POST", LEASES, { metadata: lease, spec });
    const began = performance.now();
    await stand("a");
    await expect.poll(() => history).toEqual(["a leads"]);
    expect(performance.now() - began).toBeGreaterThanOrEqual(2000);
  });
});
