import { beforeAll, expect, test } from "vitest";
import { localPlayer } from "../faults/players.ts";
import { parsePoint } from "../faults/points.ts";
import type { Outcome } from "../faults/replay.ts";
import { scenarios } from "../faults/scenarios/gateway.ts";

const scenario = scenarios.find(({ name }) => name === "gateway-create");
const play = localPlayer({ lab: true });
let clean: Outcome;

beforeAll(async () => {
  clean = await play(scenario);
  expect(clean.failures).toEqual([]);
});

test.each([
  ["a crash after the port is made", "1:neutron:POST:/ports:1:crash-after"],
  ["a lost reply to the floating IP's create", "1:neutron:POST:/floatingips:1:lost-reply"],
])("on real Neutron, %s leaks and doubles nothing", async (_name, point) => {
  const { struck, failures } = await play(scenario, {
    point: parsePoint(`${scenario.name}:${point}`),
    clean: clean.state,
  });
  expect({ struck, failures }).toEqual({ struck: true, failures: [] });
});
