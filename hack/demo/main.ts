// The part of hack/demo.sh that starts things and tells the story.
import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { startRecordingAgent } from "../../test/support/agent.ts";
import { gatewayConfig, ready, startCCM } from "../../test/support/ccm.ts";
import { cleanUp } from "../../test/support/cleanup.ts";
import { startCloud } from "../../test/support/cloud.ts";
import { startCluster } from "../../test/support/cluster.ts";
import { objects } from "../../test/support/objects.ts";
import { until } from "../../test/support/process.ts";
import { type Site, startSite } from "../../test/support/site.ts";
import { runScript } from "../script.ts";
import { say, showForwarding, showNodes, showServices, showTable } from "./display.ts";

const WORKERS = [
  { name: "worker-1", zone: "az1", flavor: "m1.small" },
  { name: "worker-2", zone: "az2", flavor: "m1.large" },
];
const SERVICES = [
  { name: "web", port: 80, nodePort: 30_080 },
  { name: "web-tls", port: 443, nodePort: 30_443 },
  { name: "blog", port: 80, nodePort: 30_081 },
];

const { values: options } = parseArgs({
  options: {
    real: { type: "boolean" },
    /** Why packets cannot be forwarded here. */
    "no-packets": { type: "string" },
    /** A file to create when all is shown. Everything stays up until it is removed. */
    keep: { type: "string" },
    elapsed: { type: "string", default: "0" },
  },
});

function step(text: string) {
  console.log(`[${(Number(options.elapsed) + process.uptime()).toFixed(0).padStart(3)}s] ${text}`);
}

async function fetchPages(site: Site, nodeAddresses: string[], addresses: string[]) {
  step("Fetching pages: client -> router (floating IP) -> berth-gateway -> node port, each in a network namespace");
  const nodePorts = SERVICES.map(({ nodePort }) => nodePort);
  await Promise.all([site.followNeutron(), ...nodeAddresses.map((address) => site.addNode(address, nodePorts))]);
  const rows = [["SERVICE", "URL", "PAGE (THE NODE AND PORT THAT ANSWERED)"]];
  for (const [index, { name, port, nodePort }] of SERVICES.entries()) {
    const url = `http://${addresses[index]}:${port}/`;
    const [page] = await site.fetch(addresses[index], port);
    if (!nodeAddresses.some((node) => page === `${node} ${nodePort}`)) throw new Error(`${url} gave "${page}"`);
    rows.push([name, url, page]);
  }
  showTable(rows);
}

await runScript(async () => {
  step(`Starting etcd and kube-apiserver, and ${options.real ? "a project in the lab" : "the OpenStack simulator"}`);
  const [cluster, cloud] = await Promise.all([startCluster(), startCloud(options.real ? "lab" : "simulator")]);
  const kube = objects(cluster);

  const noPackets = options["no-packets"];
  step(noPackets ? "Starting a gateway that only records its table" : "Starting berth-gateway in a network namespace");
  const site = noPackets ? undefined : await startSite(cloud);
  const recorder = site ? undefined : await startRecordingAgent();

  step("Starting berth-ccm under its own RBAC");
  const config = gatewayConfig(cloud, [site?.gateway ?? recorder]);
  await ready(await startCCM({ cluster, cloud, config, leaderElect: true }));

  step("Booting two servers, whose Nodes register as a kubelet would");
  const servers = await Promise.all(WORKERS.map(({ name, ...server }) => cloud.createServer(name, server)));
  showNodes(await Promise.all(WORKERS.map(({ name }) => kube.createNode(name))));
  step("Waiting for berth to initialise them");
  showNodes(await Promise.all(WORKERS.map(({ name }) => until(`Node ${name}`, () => kube.initializedNode(name)))));

  step("Creating LoadBalancer Services on ports 80, 443 and 80");
  const addresses: string[] = [];
  for (const { name, port, nodePort } of SERVICES) {
    await kube.createService(name, { ports: [{ port, nodePort }] });
    addresses.push(await until(`an address for Service ${name}`, () => kube.addressOf(name)));
  }
  showServices(await Promise.all(SERVICES.map(({ name }) => kube.getService(name))), await cloud.floatingIPs());
  const distinct = new Set(addresses).size;
  if (distinct !== 2) throw new Error(`the Services got ${distinct} addresses, and should have got 2`);
  say("web and web-tls share an address. blog needs port 80 too, so it has its own.\n");

  if (site) {
    await fetchPages(
      site,
      servers.map(({ address }) => address),
      addresses,
    );
  } else {
    step("The table that berth-ccm sent to the gateway");
    showForwarding(recorder.table());
    say(`No packet was forwarded: that ${noPackets}.\n`);
  }

  const { keep } = options;
  if (keep) {
    step("Everything stays up until you run hack/demo.sh --stop\n");
    say(`export KUBECONFIG=${cluster.kubeconfig}`);
    say(
      `${execFileSync("sh", ["-c", "command -v kubectl"], { encoding: "utf8" }).trim()} get nodes,services --output wide`,
    );
    if (site) say(`ip netns exec ${site.client.name} curl --noproxy '*' http://${addresses[0]}/`);
    writeFileSync(keep, "");
    await until("--stop", () => !existsSync(keep), { timeoutMs: Number.POSITIVE_INFINITY, intervalMs: 250 });
  } else {
    step("Deleting the Services");
    await Promise.all(SERVICES.map(({ name }) => kube.deleteService(name)));
    await until("berth to release the floating IPs", async () => (await cloud.floatingIPs()).length === 0);
    say("Neutron holds no floating IP any more.");
  }
  await cleanUp();
  step("Done: everything is stopped and removed");
  return 0;
});
