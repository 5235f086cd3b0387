import { expect, it } from "vitest";
import { selectControllers } from "./selection.ts";

const all = [
  { name: "cloud-node-controller", alias: "cloud-node" },
  { name: "service-lb-controller", alias: "service" },
];
const select = (given, besideAnother = false) => selectControllers(all, given, besideAnother).map(({ alias }) => alias);

it.each([
  [[], ["cloud-node", "service"]],
  [["service"], ["service"]],
  [["cloud-node-controller"], ["cloud-node"]],
  [["*", "-service-lb-controller"], ["cloud-node"]],
  [["-service", "service-lb-controller", "*"], ["cloud-node"]],
  [["service", "-service"], ["service"]],
  [["-service"], []],
])("for %j runs %j", (given, expected) => {
  expect(select(given)).toEqual(expected);
});

it("names every unknown controller, and the known ones", () => {
  expect(() => select(["nodes", "-*", "service"])).toThrow(
    '--controllers: "nodes" is no controller; use cloud-node, service or *\n--controllers: "-*" is no controller',
  );
});

it("leaves Nodes to the other manager when running beside one", () => {
  expect(select([], true)).toEqual(["service"]);
  expect(select(["*", "-cloud-node"], true)).toEqual(["service"]);
  expect(() => select(["cloud-node"], true)).toThrow("cloud-node does not run with a ch-k8s-lbaas file");
});

it.each([
  [["service"], false, ["service", "endpoints"]],
  [[], true, ["service", "endpoints"]],
  [["*", "-endpoints"], true, ["service"]],
  [["*", "-service"], false, ["cloud-node"]],
])("for %j, beside another manager: %s, runs a companion only with its controller", (given, beside, expected) => {
  const companion = { name: "endpoints-controller", alias: "endpoints", accompanies: "service" };
  expect(selectControllers([...all, companion], given, beside).map(({ alias }) => alias)).toEqual(expected);
});

it.each([
  [["service"], true],
  [["*", "-notify"], false],
])("under %j, whether a controller that its configuration turns on runs is %s", (given, runs) => {
  const notify = { name: "notification-controller", alias: "notify", implied: true } as const;
  const known = [{ name: "service-lb-controller", alias: "service" }, notify];
  expect(selectControllers(known, given, false).includes(notify)).toBe(runs);
});
