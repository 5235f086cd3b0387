import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { cachedNode } from "../../../../test/support/node-object.ts";
import { MILLI } from "../../../kube/quantity.ts";
import { inParts, loadOf } from "./figures.ts";
import { demandByNode, podFigure } from "./pods.ts";
import { usageByNode } from "./usage.ts";

const asks = (cpu: string) => ({ resources: { requests: { cpu } } });
const capped = (cpu: string) => ({ resources: { limits: { cpu } } });
const sidecar = (cpu: string) => ({ ...asks(cpu), restartPolicy: "Always" });
const spec = (containers, initContainers?, rest = {}) => ({ nodeName: "worker", containers, initContainers, ...rest });
const overhead = { cpu: "10m" };

const podA = spec([asks("500m"), asks("250m")], [asks("1")]);
const podB = spec([asks("300m")], [sidecar("100m")]);

test.each([
  ["containers add up", spec([asks("500m"), asks("250m"), {}]), 750n],
  ["a larger init container takes their place", podA, 1000n],
  ["init containers do not add up", spec([asks("100m")], [asks("300m"), asks("200m")]), 300n],
  ["a sidecar adds to the containers", podB, 400n],
  ["a sidecar adds to a later init container", spec([asks("100m")], [sidecar("50m"), asks("1")]), 1050n],
  ["a sidecar does not add to an earlier one", spec([asks("100m")], [asks("1"), sidecar("50m")]), 1000n],
  ["a smaller init container can be the peak", spec([{}], [asks("500m"), sidecar("200m"), asks("400m")]), 600n],
  ["overhead comes on top", { ...podA, overhead }, 1010n],
  ["overhead counts without any request", spec([{}], [], { overhead }), 10n],
  ["the pod's own figure replaces the containers'", { ...podA, ...asks("2"), overhead }, 2010n],
  ["the pod's figure for memory leaves CPU alone", { ...podA, resources: { requests: { memory: "1Gi" } } }, 1000n],
])("requests: %s", (_name, pod, millicores) => {
  expect(podFigure(pod, "requests", "cpu")).toBe(millicores * MILLI);
});

test.each([
  ["a missing one adds 0", spec([capped("1"), asks("250m")]), 1000n],
  ["overhead comes on top", spec([capped("1")], [], { overhead }), 1010n],
  ["overhead alone makes none", spec([asks("1")], [], { overhead }), 0n],
  ["the pod's own replaces the containers'", spec([capped("1"), capped("1")], [], capped("1500m")), 1500n],
])("limits: %s", (_name, pod, millicores) => {
  expect(podFigure(pod, "limits", "cpu")).toBe(millicores * MILLI);
});

async function load(pods: object[], usage?: unknown, allocatable: object = { cpu: "4", memory: "8Gi" }) {
  return loadOf(cachedNode({}, { allocatable }), {
    demands: await demandByNode(Readable.from(pods.map((each) => ({ spec: each })))),
    usages: await usageByNode(Readable.from(usage === undefined ? [] : [{ metadata: { name: "worker" }, usage }])),
  });
}

test("a Node's own pods are summed, each resource apart, and percentages round down and may pass 100", async () => {
  const hungry = spec([{ resources: { requests: { memory: "1Gi" }, limits: { cpu: "1", memory: "12Gi" } } }]);
  const pods = [podA, podB, hungry, { ...podA, nodeName: "other" }];
  const { cpu, memory } = await load(pods, { cpu: "1500000000n", memory: "2097152Ki" });
  expect(cpu).toEqual({
    allocatable: 4000,
    usage: 1500,
    requests: 1400,
    limits: 1000,
    usagePercent: 37,
    requestsPercent: 35,
    limitsPercent: 25,
  });
  expect(memory).toEqual({
    allocatable: 2 ** 33,
    usage: 2 ** 31,
    requests: 2 ** 30,
    limits: 12 * 2 ** 30,
    usagePercent: 25,
    requestsPercent: 12,
    limitsPercent: 150,
  });
});

test("a percentage is exact where floating point would fall short", async () => {
  expect((await load([spec([asks("290m")])], undefined, { cpu: "1" })).cpu.requestsPercent).toBe(29);
});

test("a fraction of a millicore rounds up", async () => {
  expect((await load([], { cpu: "412345678n" })).cpu.usage).toBe(413);
});

test.each([[undefined], [null], [{}], [{ cpu: "lots" }], [{ cpu: "-1" }], [{ cpu: ["1"] }]])(
  "with the sample %j usage is null, and a Node without pods has requests of 0",
  async (usage) => {
    expect((await load([], usage)).cpu).toMatchObject({ usage: null, usagePercent: null, requests: 0 });
  },
);

test("with nothing allocatable the amounts stand and the percentages are null", async () => {
  expect((await load([podB], { cpu: "1" }, {})).cpu).toEqual({
    allocatable: 0,
    usage: 1000,
    requests: 400,
    limits: 0,
    usagePercent: null,
    requestsPercent: null,
    limitsPercent: null,
  });
});

test.each([
  [0, [0]],
  [50, [50]],
  [51, [50, 1]],
  [120, [50, 50, 20]],
])("%d Nodes go in parts of %j", async (count, sizes) => {
  const one = await load([]);
  const loads = Array.from({ length: count }, (_, index) => ({ ...one, name: `node-${index}` }));
  const parts = inParts(loads);
  expect(parts.map(({ part, parts, nodes }) => [part, parts, nodes.length])).toEqual(
    sizes.map((size, index) => [index + 1, sizes.length, size]),
  );
  expect(parts.flatMap(({ nodes }) => nodes)).toEqual(loads);
});
