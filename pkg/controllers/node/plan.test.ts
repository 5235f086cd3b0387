import { expect, test } from "vitest";
import { cachedNode } from "../../../test/support/node-object.ts";
import { planInitialization, planUpkeep } from "./plan.ts";
import { INSTANCE_RECORD, isManaged, knownProviderID, UNMANAGED_LABEL } from "./state.ts";

const instance = { providerID: "cloud:///1", shutDown: false, addresses: [] };
const recorded = (text: string) => cachedNode({ initialized: true, annotations: { [INSTANCE_RECORD]: text } });
const record = (fields = {}) => JSON.stringify({ version: 1, nodeUID: "uid-1", providerID: "cloud:///1", ...fields });

test("a providerID keeps its spelling, and a fact that the cloud lacks gives no label", () => {
  expect(planInitialization(cachedNode({ providerID: "/1" }), instance)).toEqual({
    providerID: "/1",
    labels: {},
    taints: [],
  });
});

test("the record is written once, and again when another server has taken the name", () => {
  expect(planUpkeep(recorded(record()), instance)).toBeUndefined();
  expect(planUpkeep(recorded(record()), undefined)).toBeUndefined();
  expect(planUpkeep(cachedNode({ initialized: true, providerID: "/1" }), instance)).toBeUndefined();
  expect(planUpkeep(recorded(record({ providerID: "cloud:///0" })), instance)?.annotations).toEqual({
    [INSTANCE_RECORD]: record(),
  });
});

test.each(["", "null", "{", record({ version: 2 }), record({ nodeUID: "uid-2" }), record({ providerID: "" })])(
  "the record %j vouches for no server",
  (text) => expect(knownProviderID(recorded(text))).toBeUndefined(),
);

test.each([
  ["true", false],
  ["", false],
  ["yes", false],
  ["false", true],
])("a Node labelled unmanaged=%j is managed: %s", (value, managed) =>
  expect(isManaged(cachedNode({ labels: { [UNMANAGED_LABEL]: value } }))).toBe(managed),
);
