import got from "got";
import { beforeAll, expect, it } from "vitest";
import { selfSignedKeyPair } from "../../pkg/observability/certificate.ts";
import { absentCloud } from "../support/absent-cloud.ts";
import { startCCM } from "../support/ccm.ts";
import { startCluster } from "../support/cluster.ts";
import { startProgram, tempFile, until } from "../support/process.ts";

let cluster, cloud, ccm, scraper;
beforeAll(async () => {
  [cluster, cloud] = await Promise.all([startCluster(), absentCloud()]);
  await cluster.kubectl("create", "serviceaccount", "scraper");
  await cluster.kubectl("create", "clusterrole", "scraper", "--verb=get", "--non-resource-url=/metrics");
  await cluster.kubectl(
    "create",
    "clusterrolebinding",
    "scraper",
    "--clusterrole=scraper",
    "--group=system:serviceaccounts:default",
  );
  scraper = await cluster.kubectl("create", "token", "scraper");
  ccm = await startCCM({ cluster, cloud, leaderElect: true });
  await until("the controllers to start", () => ccm.output.includes("Starting the controller"));
});

const get = (path, token?) => ccm.get(path, token ? { authorization: `Bearer ${token}` } : {});

it.each(["/healthz", "/livez", "/readyz"])("serves %s to anyone", async (path) => {
  expect(await get(path)).toMatchObject({ statusCode: 200, body: "ok" });
  expect((await get(`${path}?verbose`)).body).toContain("[+]ping ok");
  expect((await get(`${path}?verbose&exclude=ping`)).body).not.toContain("ping");
});

it("serves the standard metrics to an account that may read them", async () => {
  const { body, headers } = await get("/metrics", scraper);
  expect(headers["content-type"]).toContain("version=0.0.4");
  for (const series of [
    'leader_election_master_status{name="cloud-controller-manager"} 1',
    'running_managed_controllers{name="cloud-node",manager="cloud-controller-manager"} 1',
    "rest_client_requests_total{",
    "process_resident_memory_bytes ",
    "berth_build_info{version=",
  ])
    expect(body).toContain(series);
});

it("turns everybody else away, and logs no token", async () => {
  const answers = [
    await get("/metrics"),
    await get("/metrics", "expired"),
    await get("/metrics", cluster.berthToken),
    await get("/debug/plans", scraper),
    await get("/debug", scraper),
  ];
  expect(answers.map(({ statusCode }) => statusCode)).toEqual([403, 401, 403, 403, 404]);
  expect(answers[2].body).toContain("system:serviceaccount:kube-system:berth-ccm may not read this");
  expect(ccm.output).not.toContain(scraper);
});

it("asks Kubernetes once for scrapes that come close together", async () => {
  const args = ["--controllers=-cloud-node", "--authorization-always-allow-paths=/metrics"];
  const quiet = await startCCM({ cluster, cloud, args });
  const scrape = () => quiet.get("/debug/plans", { authorization: `Bearer ${scraper}` });
  await Promise.all([scrape(), scrape(), scrape()]);
  await scrape();
  expect((await quiet.get("/metrics")).body).toMatch(/^rest_client_requests_total\{.*method="POST"\} 2$/m);
});

it("uses a given certificate, and opens the paths that it is told to", async () => {
  const { cert, key } = await selfSignedKeyPair("given", Date.now());
  const args = [
    `--tls-cert-file=${tempFile("tls.crt", `\ufeff${cert.replaceAll("\n", "\r\n")}`)}`,
    `--tls-private-key-file=${tempFile("tls.key", key)}`,
    "--authorization-always-allow-paths=/debug/*",
  ];
  const open = await startCCM({ cluster, cloud, args });
  const plans = await got(`https://127.0.0.1:${open.port}/debug/plans`, {
    https: { certificateAuthority: cert },
  }).json();
  expect(plans).toEqual({ plans: [], locks: [] });
  expect((await open.get("/metrics")).statusCode).toBe(403);
});

it("exits with the fix when the port is taken", async () => {
  const args = [`--cloud-config=${tempFile("cloud.conf", cloud.cloudConf())}`, "--bind-address=127.0.0.1"];
  const second = startProgram("berth-ccm", [...args, `--secure-port=${ccm.port}`], { env: cluster.inClusterEnv });
  expect((await second.exited).code).toBe(2);
  expect(second.stderr).toContain("another program has that port");
});
