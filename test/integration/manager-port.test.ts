import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import got from "got";
import { beforeAll, describe, expect, it } from "vitest";
import { selfSignedKeyPair } from "../../pkg/observability/certificate.ts";
import { absentCloud } from "../support/absent-cloud.ts";
import { occmAccount } from "../support/accounts.ts";
import { startCCM } from "../support/ccm.ts";
import { certificate } from "../support/certificates.ts";
import { startCluster } from "../support/cluster.ts";
import { startProgram, tempDir, tempFile, until } from "../support/process.ts";

const SCRAPERS = "system:serviceaccounts:default";

let cluster, cloud, ccm, scraper, admin, proxyCA;
beforeAll(async () => {
  proxyCA = await certificate("CN=proxies");
  const apiServerFlags = [
    `--requestheader-client-ca-file=${tempFile("proxy-ca.crt", proxyCA.cert)}`,
    "--requestheader-allowed-names=aggregator",
    "--requestheader-username-headers=X-Who",
    "--requestheader-group-headers=X-Team",
  ];
  [cluster, cloud] = await Promise.all([startCluster({ apiServerFlags }), absentCloud()]);
  const [cert, key] = ["crt", "key"].map((end) => readFileSync(join(cluster.dir, `pki/admin.${end}`), "utf8"));
  admin = { cert, key };
  await cluster.kubectl("create", "serviceaccount", "scraper");
  await cluster.kubectl("create", "clusterrole", "scraper", "--verb=get", "--non-resource-url=/metrics");
  await cluster.kubectl("create", "clusterrolebinding", "scraper", "--clusterrole=scraper", `--group=${SCRAPERS}`);
  scraper = await cluster.kubectl("create", "token", "scraper");
  const published = () =>
    cluster.api("GET", "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication");
  await until("the cluster to publish its CAs", () => published().catch(() => undefined));
  ccm = await startCCM({ cluster, cloud, leaderElect: true });
  await until("the controllers to start", () => ccm.output.includes("Starting the controller"));
  await until("berth-ccm to know the cluster's CA", async () => (await ask(ccm, admin)).ok);
});

const get = (path, token?) => ccm.get(path, token ? { authorization: `Bearer ${token}` } : {});

/** Each request has a connection of its own, and so a handshake. */
function ask({ port }, caller) {
  const { cert, key, headers, path = "/metrics" } = caller;
  const https = { certificate: cert, key, rejectUnauthorized: false };
  const options = { https, headers: { ...headers, connection: "close" }, throwHttpErrors: false, retry: { limit: 0 } };
  return got(`https://127.0.0.1:${port}${path}`, options);
}
const status = async (program, caller) => (await ask(program, caller)).statusCode;
const bearer = (token) => ({ headers: { authorization: `Bearer ${token}` } });

async function handshake({ port }, options = {}) {
  const socket = connect({ host: "127.0.0.1", port, rejectUnauthorized: false, ...options });
  await once(socket, "secureConnect");
  const seen = { name: socket.getPeerCertificate().subject.CN, cipher: socket.getCipher().standardName };
  socket.destroy();
  return seen;
}

it.each(["/healthz", "/livez", "/readyz"])("serves %s to anyone", async (path) => {
  expect(await get(path)).toMatchObject({ statusCode: 200, body: "ok" });
  const { body } = await get(`${path}?verbose&exclude=ping`);
  for (const check of ["ping excluded:", "leaderElection", "cloud-node-controller"])
    expect(body).toContain(`[+]${check} ok`);
  expect(body).not.toContain("route");
});

it("serves its metrics to an account that may read them", async () => {
  const { body, headers } = await get("/metrics", scraper);
  expect(headers["content-type"]).toContain("version=0.0.4");
  expect(body).toContain("berth_build_info{version=");
});

it("turns everybody else away, and logs no token", async () => {
  const answers = [
    await get("/metrics"),
    await get("/metrics", "expired"),
    await get("/metrics", cluster.berthToken),
    await get("/configz", scraper),
    await get("/debug", scraper),
  ];
  expect(answers.map(({ statusCode }) => statusCode)).toEqual([403, 401, 403, 403, 404]);
  expect(answers[0].body).toContain("system:anonymous may not read this");
  expect(answers[2].body).toContain("system:serviceaccount:kube-system:berth-ccm may not read this");
  expect(ccm.output).not.toContain(scraper);
});

it("shows system:masters the SLIs, and the flags in effect without the cloud's password", async () => {
  const slis = (await ask(ccm, { ...admin, path: "/metrics/slis" })).body;
  expect(slis).toContain('kubernetes_healthcheck{name="leaderElection",type="healthz"} 1');
  expect(slis.match(/(?<=# TYPE )\w+/g)).toEqual(["kubernetes_healthcheck", "process_start_time_seconds"]);
  const { body } = await ask(ccm, { ...admin, path: "/configz" });
  expect(JSON.parse(body).flags).toMatchObject({
    "secure-port": ccm.port,
    "leader-elect-resource-name": "cloud-controller-manager",
    "leader-elect-lease-duration": "15s",
  });
  expect(body).not.toContain(cloud.password);
});

it("believes the headers of the cluster's front proxy, and nobody else's", async () => {
  const headers = { "x-who": "ann", "x-team": ["other", SCRAPERS] };
  const aggregator = await proxyCA.issue("CN=aggregator");
  expect(await status(ccm, { ...aggregator, headers })).toBe(200);
  expect((await ask(ccm, { ...aggregator, headers: { "x-who": "ann" } })).body).toContain("ann may not read");
  expect(await status(ccm, { headers })).toBe(403);
  expect(await status(ccm, { ...(await proxyCA.issue("CN=another")), headers })).toBe(401);
  expect(await status(ccm, await proxyCA.issue("O=system:masters, CN=aggregator"))).toBe(401);
});

it("under OCCM's stock role names the missing right once, and still knows system:masters", async () => {
  const stock = await startCCM({ cluster, cloud, env: (await occmAccount(cluster)).env });
  await expect.poll(() => status(stock, admin)).toBe(200);
  for (const caller of [bearer(scraper), {}])
    expect(await ask(stock, caller)).toMatchObject({
      statusCode: 503,
      body: expect.stringContaining("system:auth-delegator"),
    });
  expect(stock.output.match(/The role lacks a right right="create on tokenreviews/g)).toHaveLength(1);
  expect(stock.output).not.toContain("Could not answer");
});

it("does not check callers with --kubeconfig, and keeps its own certificate in --cert-dir", async () => {
  const folder = join(tempDir(), "certs");
  const args = [`--cert-dir=${folder}`, "--tls-min-version=VersionTLS13"];
  const outside = await startCCM({ cluster, cloud, credentials: "kubeconfig", args });
  expect(await ask(outside, bearer(scraper))).toMatchObject({
    statusCode: 403,
    body: expect.stringContaining("--authentication-kubeconfig"),
  });
  const ca = readFileSync(join(folder, "cloud-controller-manager.crt"));
  expect(await handshake(outside, { ca, rejectUnauthorized: true })).toMatchObject({ name: "berth-ccm" });
  await expect(handshake(outside, { maxVersion: "TLSv1.2" })).rejects.toThrow("protocol version");
});

describe("with files of its own", () => {
  const SUITE = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384";
  let own, files, clientCA, ownProxyCA;
  const pairFiles = ({ cert, key }) => [
    tempFile("tls.crt", `\ufeff${cert.replaceAll("\n", "\r\n")}`),
    tempFile("tls.key", key),
  ];
  const named = async (name) => pairFiles(await certificate(`CN=${name}`, { use: "serverAuth" })).join();

  beforeAll(async () => {
    [clientCA, ownProxyCA] = [await certificate("CN=clients"), await certificate("CN=own proxies")];
    files = [...pairFiles(await selfSignedKeyPair("given", Date.now())), tempFile("ca.crt", clientCA.cert)];
    const args = [
      `--tls-cert-file=${files[0]}`,
      `--tls-private-key-file=${files[1]}`,
      `--client-ca-file=${files[2]}`,
      `--requestheader-client-ca-file=${tempFile("ca.crt", ownProxyCA.cert)}`,
      `--tls-sni-cert-key=${await named("ccm.example.test")}`,
      `--tls-sni-cert-key=${await named("wild")}:a.test,*.b.test`,
      `--tls-cipher-suites=${SUITE}`,
      `--authentication-kubeconfig=${cluster.berthKubeconfig}`,
      `--authorization-kubeconfig=${cluster.berthKubeconfig}`,
      "--authentication-token-webhook-cache-ttl=1h",
      "--authorization-webhook-cache-authorized-ttl=1h",
      "--authorization-webhook-cache-unauthorized-ttl=0s",
      "--authorization-always-allow-paths=/debug/*",
      "--controllers=-cloud-node",
    ];
    own = await startCCM({ cluster, cloud, credentials: "kubeconfig", args });
  });

  it("remembers each kind of review for as long as it is told to", async () => {
    const reviews = async () =>
      /^rest_client_requests_total.*"POST"\} (\d+)$/m.exec((await ask(own, bearer(scraper))).body)?.[1];
    expect(await Promise.all([reviews(), reviews(), reviews()])).toEqual(["2", "2", "2"]);
    for (const expected of ["3", "4"]) {
      await ask(own, { ...bearer(scraper), path: "/configz" });
      await handshake(own);
      expect(await reviews()).toBe(expected);
    }
  });

  it("opens the paths that it is told to", async () => {
    expect(JSON.parse((await own.get("/debug/plans")).body)).toEqual({ plans: [], locks: [] });
  });

  it("shows the certificate for the name that is asked for, with the suites that it is given", async () => {
    const shown = ["CCM.example.test", "a.test", "x.b.test", "other.test"].map((servername) =>
      handshake(own, { servername, maxVersion: "TLSv1.2" }),
    );
    expect(await Promise.all(shown)).toEqual(
      ["ccm.example.test", "wild", "wild", "given"].map((name) => ({ name, cipher: SUITE })),
    );
  });

  it("takes a user and groups from a valid certificate of its client CA alone", async () => {
    const subject = `O=other, O=${SCRAPERS}, CN=bob`;
    const headers = { "x-remote-user": "ann", "x-remote-group": SCRAPERS };
    const callers = {
      direct: [200, await clientCA.issue(subject)],
      "through an intermediate": [200, await (await clientCA.issue("CN=middle", { use: "ca" })).issue(subject)],
      "a proxy": [200, { ...(await ownProxyCA.issue("CN=any")), headers }],
      "no proxy": [403, { ...(await clientCA.issue("CN=bob")), headers }],
      expired: [401, await clientCA.issue(subject, { notAfter: new Date(1000) })],
      "a server's": [401, await clientCA.issue(subject, { use: "serverAuth" })],
      "signed by a client": [401, await (await clientCA.issue("CN=eve")).issue(subject)],
      "of a CA with the same name": [401, await (await certificate("CN=clients")).issue(subject)],
      "the cluster's": [401, admin],
      "the cluster's, with a token": [200, { ...admin, ...bearer(scraper) }],
    };
    for (const [name, [expected, caller]] of Object.entries(callers))
      expect([name, await status(own, caller)]).toEqual([name, expected]);
  });

  it("keeps its certificates while the files are half replaced, and then takes the new ones", async () => {
    const [next, nextCA] = [await selfSignedKeyPair("next", Date.now()), await certificate("CN=next clients")];
    writeFileSync(files[0], next.cert);
    await expect.poll(() => own.output).toContain("keeping the last");
    expect((await handshake(own)).name).toBe("given");
    writeFileSync(files[2], nextCA.cert);
    writeFileSync(files[1], next.key);
    await expect.poll(() => handshake(own)).toMatchObject({ name: "next" });
    const master = "O=system:masters, CN=root";
    expect([await status(own, await nextCA.issue(master)), await status(own, await clientCA.issue(master))]).toEqual([
      200, 401,
    ]);
  });
});

it("exits with the fix when the port is taken", async () => {
  const args = [`--cloud-config=${tempFile("cloud.conf", cloud.cloudConf())}`, "--bind-address=127.0.0.1"];
  const second = startProgram("berth-ccm", [...args, `--secure-port=${ccm.port}`], { env: cluster.inClusterEnv });
  expect((await second.exited).code).toBe(2);
  expect(second.stderr).toContain("another program has that port");
});
