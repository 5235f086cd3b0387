import { expect, it } from "vitest";
import { service } from "../../../test/support/objects.ts";
import { BACKEND, claimOf, FINALIZER, SERVED_BY, servedBy } from "./claim.ts";

const setting = { clusterID: "c1", defaultBackend: "gateway", backends: ["gateway", "octavia"] };
const ingress = [{ ip: "198.18.0.1" }];
const recorded = (backend, cluster = "c1") => ({ [SERVED_BY]: servedBy(backend, cluster) });

function claim({ ingress = [], deleted = false, ...options }) {
  const built = service("web", options);
  const metadata = { ...built.metadata, deletionTimestamp: deleted ? "2026-01-01T00:00:00Z" : undefined };
  return claimOf({ ...built, metadata, status: { loadBalancer: { ingress } } }, setting);
}

it.each([
  ["a new Service takes the default", {}, "serve", "gateway"],
  ["an annotation chooses", { annotations: { [BACKEND]: "octavia" } }, "serve", "octavia"],
  ["a class chooses", { spec: { loadBalancerClass: "berth-ccm.dev/octavia" } }, "serve", "octavia"],
  ["the record outranks the default", { annotations: recorded("octavia") }, "serve", "octavia"],
  ["an address from elsewhere gets no default", { ingress }, "unrecorded", undefined],
  ["another class is left alone", { spec: { loadBalancerClass: "example.com/lb" } }, "none", undefined],
  [
    "another class keeps the common finalizer",
    { spec: { loadBalancerClass: "example.com/lb" }, finalizers: [FINALIZER], deleted: true },
    "none",
    undefined,
  ],
  ["deletion releases", { annotations: recorded("gateway"), deleted: true }, "release", "gateway"],
  ["another type releases", { annotations: recorded("gateway"), spec: { type: "NodePort" } }, "release", "gateway"],
  ["a finalizer alone is looked into", { finalizers: [FINALIZER], deleted: true }, "abandoned", undefined],
])("%s", (_, options, kind, backend) => {
  expect(claim(options)).toEqual({ kind, backend });
});

it.each([
  ["ClusterIDMismatch", { annotations: recorded("gateway", "old"), deleted: true }, "--cluster-id=old"],
  ["UnknownBackend", { annotations: { [BACKEND]: "gatway" } }, '"gatway"'],
  ["InvalidAnnotation", { annotations: { [SERVED_BY]: '{"v":2}' } }, "newer berth"],
])("refuses with %s and names the fix", (reason, options, words) => {
  expect(claim(options)).toEqual({ kind: "refuse", reason, message: expect.stringContaining(words) });
});
