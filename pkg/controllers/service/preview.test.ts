import { expect, it } from "vitest";
import { service } from "../../../test/support/objects.ts";
import { RefusedError } from "../../cloudprovider/errors.ts";
import { BACKEND, FINALIZER } from "./claim.ts";
import { previewServices } from "./preview.ts";
import { SERVED_BY, servedBy } from "./record.ts";

const { signal } = new AbortController();
const ingress = [{ ip: "198.18.0.1" }];
const handover = { address: "198.18.0.1", portID: "p1" };
const served = (backend, annotations = {}, cluster = "c1") => ({
  ingress,
  finalizers: [FINALIZER],
  annotations: { [SERVED_BY]: servedBy(backend, cluster), trace: "x", ...annotations },
});

/** The controller's own lines about one Service, and the work that each back end is given. */
async function preview({ ingress = [], ...options }, { finalizes = true, ...overrides } = {}) {
  const work = {};
  const backend = (name) => ({
    recognizes: async () => false,
    floats: async () => true,
    handOver: async () => handover,
    traces: () => ["trace"],
    async preview(_, given) {
      if (given.ensure.length + given.release.length > 0) work[name] = given;
      return [];
    },
    ...overrides[name],
  });
  const backends = ["gateway", "octavia"];
  const setting = { clusterID: "c1", defaultBackend: "gateway", backends, finalizes };
  const parts = { setting, loadBalancers: new Map(backends.map((name) => [name, backend(name)])), host: {} };
  const web = { ...service("web", options), status: { loadBalancer: { ingress } } };
  const [{ changes, warnings }] = await previewServices([web], parts, signal);
  return { lines: [...changes.map(({ kind, detail }) => `${kind}: ${detail}`), ...warnings], work };
}

it("records a new Service, with no finalizer in ch-k8s-lbaas's stead, and leaves a served one as it is", async () => {
  const { lines, work } = await preview({});
  expect(lines).toEqual(["annotation: the gateway back end takes it", "finalizer: added"]);
  expect(work).toMatchObject({ gateway: { ensure: [{ backend: "gateway" }] } });
  expect((await preview({}, { finalizes: false })).lines).toHaveLength(1);
  expect((await preview(served("gateway"))).lines).toEqual([]);
});

it("gives a predecessor's Service to the back end that recognises it", async () => {
  const { work } = await preview({ ingress }, { octavia: { recognizes: async () => true } });
  expect(Object.keys(work)).toEqual(["octavia"]);
});

it.each([
  ["what nobody recognises", { ingress }, {}, "Refused (UnknownLoadBalancer)"],
  ["another cluster's record", served("gateway", {}, "c0"), {}, "--cluster-id=c0"],
  ["a back end without a preview", served("octavia"), { octavia: { preview: undefined } }, "Unknown: the octavia"],
  ["what only such a one might know", { ingress }, { octavia: { preview: undefined } }, "Unknown: the octavia"],
])("only warns of %s", async (_, options, backends, warning) => {
  expect(await preview(options, backends)).toEqual({ lines: [expect.stringContaining(warning)], work: {} });
});

it("releases a Service of another type, and says that its address goes", async () => {
  const { lines, work } = await preview({ ...served("gateway"), spec: { type: "NodePort" } });
  expect(lines).toEqual([
    "status: from 198.18.0.1 to no address",
    "annotation: removed",
    "annotation: removed",
    "finalizer: removed",
    expect.stringContaining("LOSES ITS ADDRESS 198.18.0.1"),
  ]);
  expect(work).toMatchObject({ gateway: { ensure: [], release: [{ leaving: true }] } });
});

it("gives both sides of a move the handover, and only the old side a move that is refused", async () => {
  const moving = served("gateway", { [BACKEND]: "octavia" });
  const handovers = new Map([["default/web", handover]]);
  expect(await preview(moving)).toMatchObject({
    lines: ["annotation: removed", "annotation: it moves from the gateway back end to octavia"],
    work: { gateway: { release: [{}], handovers }, octavia: { ensure: [{ movingFrom: "gateway" }], handovers } },
  });
  const gateway = { handOver: () => Promise.reject(new RefusedError("MoveRefused", "it is shared")) };
  const { lines, work } = await preview(moving, { gateway });
  expect([lines, Object.keys(work)]).toEqual([[expect.stringMatching(/^MoveRefused.*it is shared/)], ["gateway"]]);
});

it("is incomplete if a back end has no preview, even one that has no Service", async () => {
  const parts = { setting: { clusterID: "c1", backends: ["octavia"] }, loadBalancers: new Map([["octavia", {}]]) };
  expect(await previewServices([], parts, signal)).toMatchObject([{ incomplete: true }]);
  const [own] = await previewServices(
    [service("web", served("octavia"))].map((one) => ({ ...one, status: {} })),
    parts,
    signal,
  );
  expect(own).toMatchObject({ subject: { name: "web" }, incomplete: true });
});

it("gives no answer if a back end cannot be asked", async () => {
  const gateway = { recognizes: () => Promise.reject(new Error("Neutron is down")) };
  await expect(preview({ ingress }, { gateway })).rejects.toThrow("Neutron is down");
});
