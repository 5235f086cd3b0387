import { expect, test } from "vitest";
import { node } from "../../../test/support/objects.ts";
import type { Instances, NodeIdentity } from "../../cloudprovider/instances.ts";
import { defaultNodeLifecycle } from "../../config/berth/manager.ts";
import type { Config } from "../../config/config.ts";
import type { Node } from "../../kube/objects.ts";
import { systemClock } from "../../runtime/clock.ts";
import { previewLifecycle } from "./preview.ts";

const among =
  (servers: string[]) =>
  ({ providerID = "" }: NodeIdentity) =>
    servers.includes(providerID) ? { kind: "found", instance: { providerID, shutDown: false } } : { kind: "missing" };

test.each([
  ["its server is gone", ["up"], ["up"], {}, "delete"],
  ["no Node's server is listed", [], [], {}, "NodeDeletionUnconfirmed"],
  ["only the list lacks its server", ["up"], ["up", "down"], {}, "NodeDeletionUnconfirmed"],
  ["deletion is off", ["up"], ["up"], { deleteNodes: false }, "InstanceNotFound"],
  ["the cap is 0", ["up"], ["up"], { maxDeletions: { count: 0, percent: 0, windowMs: 1000 } }, "NodeDeletionPaused"],
])("foresees a Node that is down when %s", async (_, listed, existing, settings, expected) => {
  const nodes = ["up", "down"].map((name) => {
    const made = node(name, { providerID: name, initialized: true, ready: name === "up" });
    return { ...made, metadata: { name, uid: name } } as unknown as Node;
  });
  const instances = {
    inventory: async () => ({ find: among(listed) }),
    probe: async (identity: NodeIdentity) => among(existing)(identity),
  } as unknown as Instances;
  const config = { nodeLifecycle: { ...defaultNodeLifecycle, ...settings } } as Config;
  const parts = { config, instances, clock: systemClock, hooksFor: () => [] };
  const foreseen = await previewLifecycle(parts, nodes, new AbortController().signal);
  const gist = foreseen.map(({ forecast: { changes, warnings } }) => [
    ...changes.map(({ action }) => action),
    ...warnings.map((warning) => warning.split(":")[0]),
  ]);
  expect(gist).toEqual([[], [expected]]);
  expect(foreseen.map(({ after }) => after !== undefined)).toEqual([true, expected !== "delete"]);
});
