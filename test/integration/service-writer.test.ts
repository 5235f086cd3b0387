import { beforeAll, expect, it } from "vitest";
import { RetryLaterError } from "../../pkg/cloudprovider/errors.ts";
import { ServiceWriter } from "../../pkg/controllers/service/writer.ts";
import { Informer } from "../../pkg/kube/informer.ts";
import { services } from "../../pkg/kube/resources.ts";
import { startCluster } from "../support/cluster.ts";
import { connectAsBerth } from "../support/kube.ts";
import { objects } from "../support/objects.ts";

let cluster;

beforeAll(async () => {
  cluster = await startCluster();
});

const servedOn = (ip: string) => ({ ready: true, reason: "Served", message: "", ingress: [{ ip }] });

async function writerOf(name: string) {
  const { client, env, relay, signal } = await connectAsBerth(cluster);
  const service = await objects(cluster).createService(name);
  const cache = new Informer(client, services, env);
  cache.observe(service);
  return { writer: new ServiceWriter({ ...env, kube: client }, cache), service, relay, signal };
}

it("lets no write that was made for an older version change a published address", async () => {
  const { writer, service, signal } = await writerOf("web");
  await writer.setStatus(service, servedOn("192.0.2.1"), signal);
  await expect(writer.setStatus(service, servedOn("192.0.2.2"), signal)).rejects.toThrow(RetryLaterError);
  expect(await objects(cluster).addressOf("web")).toBe("192.0.2.1");
  expect(writer.settleDoubt(service)).toBe(false);
});

it("doubts only the next change of a Service after a write that got no answer", async () => {
  const { writer, service, relay, signal } = await writerOf("unanswered");
  relay.cut();
  await expect(writer.setStatus(service, servedOn("192.0.2.1"), signal)).rejects.toThrow();
  expect([writer.settleDoubt(service), writer.settleDoubt(service)]).toEqual([true, false]);
});
