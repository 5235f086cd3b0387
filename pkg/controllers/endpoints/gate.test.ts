import { expect, test } from "vitest";
import { serviceView } from "../../../test/support/views.ts";
import { systemClock } from "../../runtime/clock.ts";
import { Gate } from "./gate.ts";

test.each([
  ["is incomplete if the planner lacks a right, which berth-ccm may have", true, [true, true]],
  ["is whole if the endpoints controller is off, since berth-ccm would refuse too", false, [undefined]],
])("a preview that cannot see pods %s", async (_, enabled, expected) => {
  const directory = { enabled, prepare: () => ({ kind: "unavailable", reason: "no" }) };
  const gate = new Gate({ endpointsNeed: "pods", preview: async () => [] }, directory, systemClock);
  const { signal } = new AbortController();
  await gate.observe({}, signal);
  const forecasts = await gate.preview({}, { ensure: [], release: [serviceView("shop/web")] }, signal);
  expect(forecasts.map(({ incomplete }) => incomplete)).toEqual(expected);
  expect(forecasts[0].warnings).toEqual([expect.stringMatching(/^Refused \(EndpointsUnavailable\)/)]);
});
