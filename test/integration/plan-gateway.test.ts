import { beforeAll, expect, it } from "vitest";
import { berthctl } from "../support/berthctl.ts";
import { gatewayConfig } from "../support/ccm.ts";
import { startCluster } from "../support/cluster.ts";
import { gatewayScene } from "../support/gateway-scene.ts";
import { lbaasAccount, lbaasTOML, startOnTOML } from "../support/lbaas-controller.ts";
import { provisionAsLbaas, serveAsLbaas } from "../support/lbaas-resources.ts";
import { tempFile } from "../support/process.ts";

let cluster;
beforeAll(async () => void (cluster = await startCluster()));

const allServices = async () => (await cluster.api("GET", "/api/v1/services")).items;
const STAND_IN = /^<new /;

/** A scene whose gateway has a port of its own, and all that can be seen of it. */
async function stage() {
  const scene = await gatewayScene(cluster);
  const { cloud } = scene;
  const { portID } = await cloud.createServer("gateway");
  const gatewayPort = async () => (await cloud.must("neutron", "GET", `/ports/${portID}`)).port;
  const look = async () => ({
    services: await allServices(),
    port: new Map((await cloud.ports()).map(({ id, description }) => [id, description])),
    "floating IP": new Map((await cloud.floatingIPs()).map((one) => [one.floating_ip_address, one.description])),
    "address pair": new Map((await gatewayPort()).allowed_address_pairs.map(({ ip_address }) => [ip_address, ""])),
  });
  return { ...scene, portID, look };
}

/** A plan as sorted lines, with `new` for whatever the cloud has yet to name. */
function announced({ objects }) {
  const lines = objects.flatMap(({ subject, changes }) =>
    changes.map(({ action, kind, name, detail }) => {
      if (kind === "status") return `${subject.name} shows ${detail.split(" to ")[1].replace(/<new .*>/, "new")}`;
      if (kind === "annotation" || kind === "finalizer") return `${subject.name} ${name}`;
      return `${action === "adopt" ? "change" : action} ${kind} ${name === "" || STAND_IN.test(name) ? "new" : name}`;
    }),
  );
  return lines.sort();
}

/** What differs between two looks, in the same lines. */
function happened(before, after) {
  const inCloud = ["port", "floating IP", "address pair"].flatMap((kind) =>
    [...new Set([...before[kind].keys(), ...after[kind].keys()])].flatMap((name) => {
      if (!before[kind].has(name)) return `create ${kind} new`;
      if (!after[kind].has(name)) return `delete ${kind} ${name}`;
      return before[kind].get(name) === after[kind].get(name) ? [] : `change ${kind} ${name}`;
    }),
  );
  const stamps = (service) => ({
    ...service?.metadata.annotations,
    ...Object.fromEntries(service?.metadata.finalizers?.map((name) => [name, true]) ?? []),
  });
  const addressOf = (service) => service?.status.loadBalancer.ingress?.[0].ip ?? "no address";
  const inCluster = before.services.flatMap((old) => {
    const { name } = old.metadata;
    const now = after.services.find(({ metadata }) => metadata.name === name);
    const [was, is, address] = [stamps(old), stamps(now), addressOf(now)];
    const shown = address === "no address" || before["floating IP"].has(address) ? address : "new";
    return [
      ...Object.keys({ ...was, ...is }).flatMap((key) => (was[key] === is[key] ? [] : `${name} ${key}`)),
      ...(address === addressOf(old) ? [] : [`${name} shows ${shown}`]),
    ];
  });
  return [...inCloud, ...inCluster].sort();
}

/** Plans, runs berth-ccm until it has done just that, and plans again. Gives both plans' warnings by Service. */
async function holdToItsWord({ cloud, agent, look, clusterID }, { args, options = {}, start }) {
  const plan = async () => {
    const [before, pushes] = [await look(), agent.history.length];
    cloud.clearCalls();
    const result = await berthctl(["plan", "-o=json", `--cluster-id=${clusterID}`, ...args], { cluster, ...options });
    expect([cloud.writes(), agent.history.length, await look()]).toEqual([[], pushes, before]);
    expect(result.json().controllers).toContainEqual({ name: "service", state: "planned" });
    return result.json();
  };
  const before = await look();
  const first = await plan();
  const ccm = await start();
  await expect.poll(async () => happened(before, await look())).toEqual(announced(first));
  await ccm.stop();
  const second = await plan();
  expect(announced(second)).toEqual([]);
  const warned = ({ objects }) =>
    Object.fromEntries(objects.filter((one) => one.warnings.length > 0).map((one) => [one.subject.name, one.warnings]));
  return { lines: announced(first), warnings: [warned(first), warned(second)] };
}

it("announces a takeover from ch-k8s-lbaas", async () => {
  const scene = await stage();
  const { cloud, kube, agent, portID } = scene;
  const [shared, idle] = [await provisionAsLbaas(cloud), await provisionAsLbaas(cloud)];
  const allowed_address_pairs = [shared, idle].map(({ fixed }) => ({ ip_address: fixed }));
  await cloud.must("neutron", "PUT", `/ports/${portID}`, { port: { allowed_address_pairs } });
  await serveAsLbaas(cluster, "web", shared);
  await serveAsLbaas(cluster, "tls", shared, { ports: [443], spec: { externalTrafficPolicy: "Local" } });
  await kube.createService("joins", { ports: [22] });
  await kube.createService("apart");
  const toml = lbaasTOML(cloud, [{ url: agent.url, secretFile: agent.secretFile, portID }]);
  const { env } = await lbaasAccount(cluster);

  const { lines, warnings } = await holdToItsWord(scene, {
    args: [`--config=${tempFile("controller-config.toml", toml)}`],
    start: () => startOnTOML(toml, { env, args: [`--cluster-id=${scene.clusterID}`] }),
  });
  expect(lines).toEqual(
    expect.arrayContaining([`change port ${shared.id}`, `joins shows ${shared.ip}`, "apart shows new"]),
  );
  expect(lines.join()).not.toContain(idle.id);
  expect(JSON.stringify(warnings)).not.toMatch(/LOSES|Refused/);
});

it("announces what follows from new, edited and deleted Services", async () => {
  const scene = await stage();
  const { cloud, kube, agent, portID } = scene;
  const settings = { agents: [{ url: agent.url, portID }] };
  const alone = (group) => ({ annotations: { "berth-ccm.dev/address-group": group } });
  const earlier = await scene.start(settings);
  const shared = await scene.serve("web");
  await scene.serve("edited", { ports: [443] });
  const deleted = await scene.serve("deleted");
  const vanished = await scene.serve("vanished", alone("none"));
  await earlier.stop();
  await kube.patchService("edited", { spec: { ports: [{ name: "p0", port: 80 }] }, metadata: alone("edited") });
  await kube.deleteService("deleted");
  await kube.patchService("vanished", { metadata: { finalizers: null } });
  await kube.deleteService("vanished");
  await kube.createService("new", alone("none"));
  await kube.createService("wrong", { annotations: { "loadbalancer.openstack.org/keep-floatingip": "yes" } });

  const { lines, warnings } = await holdToItsWord(scene, {
    args: ["--controllers=service"],
    options: { cloud, config: gatewayConfig(cloud, [agent], settings) },
    start: () => scene.start(settings),
  });
  expect(lines).toEqual(expect.arrayContaining([`delete floating IP ${deleted}`, `delete floating IP ${vanished}`]));
  const wrong = [expect.stringContaining("Refused (InvalidAnnotation)")];
  const loses = (ip) => [expect.stringContaining(`LOSES ITS ADDRESS ${ip}`)];
  expect(warnings).toEqual([{ edited: loses(shared), deleted: loses(deleted), wrong }, { wrong }]);
});
