import { expect, test } from "vitest";
import { signal } from "../../../test/contract/contract.ts";
import { startCloud } from "../../../test/support/cloud.ts";
import { interfacesOf } from "../../../test/support/cloud-interfaces.ts";
import { CloudView } from "./cloud-view.ts";

test("a server that Nova denies is gone only once it has given up its own port", async () => {
  const cloud = await startCloud("simulator", { settleMs: 0 });
  const { interfaces, attached } = interfacesOf(cloud);
  const server = await cloud.createServer("node");
  await attached(server);
  const view = new CloudView(interfaces);
  async function verdicts() {
    await view.list(signal);
    return [view.recall(server.providerID)?.gone, (await view.look(server.providerID, signal)).gone];
  }

  const denial = { itemNotFound: { message: "Instance could not be found." } };
  cloud.fault({ path: /^\/servers\/detail/ }, { status: 200, body: { servers: [] } });
  cloud.fault({ path: new RegExp(`^/servers/${server.id}`) }, { status: 404, body: denial });
  expect(await verdicts()).toEqual([false, false]);

  cloud.clearFaults();
  await cloud.deleteServer(server.id);
  expect(await verdicts()).toEqual([true, true]);
});
