import { expect, test } from "vitest";
import { frontend } from "../../../test/support/agent-fixtures.ts";
import type { Frontend } from "../../wire/table.ts";
import { censusOf } from "./census.ts";

const nodes = ["10.2.0.1", "10.2.0.2", "fd02::1"];
const isDown = (target: string) => ["10.2.0.2", "10.3.0.2 81"].includes(target);
const pods = (port: number, rest: Partial<Frontend> = {}) =>
  frontend(port, {
    backends: { kind: "endpoints", endpoints: ["10.3.0.1", "10.3.0.2"].map((address) => ({ address, port })) },
    ...rest,
  });
const tableOf = (frontends: Frontend[]) => ({ nodes, services: new Map([["a/web", frontends]]) });

test.each<[string, Frontend[], number[], string[]]>([
  ["the nodes of its family, once for all ports", [frontend(80), frontend(81)], [1, 1, 0], ["10.2.0.2"]],
  ["nodes of both families", [frontend(80), frontend(80, { address: "fd64::1" })], [2, 1, 0], ["10.2.0.2"]],
  ["no node as checked while no node port is TCP", [frontend(53, { protocol: "UDP" })], [0, 0, 2], []],
  ["a Pod as down if one of its ports is", [pods(80), pods(81)], [1, 1, 0], ["10.3.0.2"]],
  ["UDP Pods as unchecked", [pods(81, { protocol: "UDP" })], [0, 0, 2], []],
])("counts %s", (_, frontends, [up, down, unchecked], downAddresses) => {
  expect(censusOf(tableOf(frontends), isDown)).toEqual([{ key: "a/web", up, down, unchecked, downAddresses }]);
});

test("calls nothing up while checks are off", () => {
  expect(censusOf(tableOf([frontend(80), pods(81)]), undefined)).toMatchObject([{ up: 0, down: 0, unchecked: 4 }]);
});
