import { expect, test } from "vitest";
import { startRecordingAgent } from "../../test/support/agent.ts";
import { startCloud } from "../../test/support/cloud.ts";
import { ctlSession, kubeconfigFor } from "../../test/support/ctl-session.ts";
import { testEnvironment } from "../../test/support/environment.ts";
import { freePort } from "../../test/support/process.ts";
import { loadBalancerBackEnds } from "../manager/back-ends.ts";

const HELD = /held back a write/;

async function open(files: object, ...args: string[]) {
  const kubeconfig = kubeconfigFor(`https://127.0.0.1:${await freePort()}`);
  return ctlSession(["status", "--cluster-id=one", ...args], { kubeconfig, ...files });
}

test("no write reaches OpenStack, from the client or the provider, until writes are allowed", async () => {
  const cloud = await startCloud("simulator");
  const { secretFile, url } = await startRecordingAgent();
  const config = { gateway: { secretFile, agents: [{ url }] } };
  const { session, signal } = await open({ cloudConf: cloud.cloudConf(), config });
  const [{ neutron, nova, octavia }, { l3Ports }] = await Promise.all([session.openstack(), session.cloud()]);
  const createPort = () => neutron.ports.create({ network_id: cloud.ids.network }, signal);

  await expect(createPort()).rejects.toThrow(HELD);
  await expect(neutron.routers.update(cloud.ids.router, { routes: [] }, {}, signal)).rejects.toThrow(HELD);
  await expect(nova.detachPort("server", "port", signal)).rejects.toThrow(HELD);
  await expect(octavia.loadBalancers.deleteCascading("balancer", signal)).rejects.toThrow(HELD);
  await expect(l3Ports.createPort({ token: "t", family: "IPv4" }, signal)).rejects.toThrow(HELD);
  expect(cloud.writes()).toEqual([]);

  session.allowWrites();
  await createPort();
  expect(cloud.writes()).toHaveLength(1);
});

test("no table reaches a gateway, even if the back end is run", async () => {
  const agent = await startRecordingAgent();
  const gateway = { secretFile: agent.secretFile, agents: [{ url: agent.url }], staticAddresses: ["192.0.2.1"] };
  const { session, signal } = await open({ config: { gateway } }, "--cloud-provider=static");
  const { log, lines } = testEnvironment();
  const { options } = await session.settings();
  const parts = { ...session.env, ...options, log, executor: session.executor };
  const backEnds = loadBalancerBackEnds({ ...parts, cluster: await session.cluster(), cloud: await session.cloud() });

  const host = { services: () => [], nodes: () => [], requeue() {}, onNodesChanged() {} };
  void backEnds.get("gateway").run(host, signal);
  await expect.poll(() => lines.join("\n")).toMatch(HELD);
  expect(agent.history).toEqual([]);
});
