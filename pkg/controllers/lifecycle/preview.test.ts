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

function foresee(down: string[], listed: string[], existing: string[], settings: object) {
  const nodes = ["up", ...down].map((name) => {
    const made = node(name, { providerID: name, initialized: true, ready: name === "up" });
    return { ...made, metadata: { name, uid: name } } as unknown as Node;
  });
  const instances = {
    inventory: async () => ({ find: among(listed) }),
    probe: async (identity: NodeIdentity) => among(existing)(identity),
  } as unknown as Instances;
  const config = { nodeLifecycle: { ...defaultNodeLifecycle, ...settings } } as Config;
  const parts = { config, instances, clock: systemClock, hooksFor: () => [] };
  return previewLifecycle(parts, nodes, new AbortController().signal);
}

test.each([
  ["its server is gone", ["up"], ["up"], {}, "delete"],
  ["no Node's server is listed", [], [], {}, "NodeDeletionUnconfirmed"],
  ["only the list lacks its server", ["up"], ["up", "down"], {}, "NodeDeletionUnconfirmed"],
  ["deletion is off", ["up"], ["up"], { deleteNodes: false }, "InstanceNotFound"],
  ["the cap is 0", ["up"], ["up"], { maxDeletions: { count: 0, percent: 0, windowMs: 1000 } }, "NodeDeletionPaused"],
])("foresees a Node that is down when %s", async (_, listed, existing, settings, expected) => {
  const foreseen = await foresee(["down"], listed, existing, settings);
  const gist = foreseen.map(({ forecast: { changes, warnings } }) => [
    ...changes.map(({ action }) => action),
    ...warnings.map((warning) => warning.split(":")[0]),
  ]);
  expect(gist).toEqual([[], [expected]]);
  expect(foreseen.map(({ after }) => after !== undefined)).toEqual([true, expected !== "delete"]);
});

test("counts among the deletions those that the cap only puts off", async () => {
  const maxDeletions = { count: 2, percent: 0, windowMs: 600_000 };
  const [, ...foreseen] = await foresee(["a", "b", "c", "d", "e"], ["up"], ["up"], { maxDeletions });
  for (const { after, forecast } of foreseen) {
    expect([after, forecast.changes]).toMatchObject([undefined, [{ action: "delete" }]]);
  }
  const delays = foreseen.map(
    ({ forecast }) => /^NodeDeletionPaused.*DELETED about (\d+) s/.exec(forecast.warnings.join())?.[1],
  );
  expect(delays).toEqual([undefined, undefined, "600", "600", "1200"]);
});
