import { expect, it } from "vitest";
import { service } from "../../../test/support/objects.ts";
import { BACKEND, claimOf, FINALIZER } from "./claim.ts";
import { SERVED_BY, servedBy } from "./record.ts";

const setting = { clusterID: "c1", defaultBackend: "gateway", backends: ["gateway", "octavia"], finalizes: true };
const ingress = [{ ip: "198.18.0.1" }];
const recorded = (backend, cluster = "c1") => ({ [SERVED_BY]: servedBy(backend, cluster) });

function claim({ ingress = [], deleted = false, ...options }) {
  const built = service("web", options);
  const metadata = { ...built.metadata, deletionTimestamp: deleted ? "2026-01-01T00:00:00Z" : undefined };
  return claimOf({ ...built, metadata, status: { loadBalancer: { ingress } } }, setting);
}

const OPT_OUT = { "cah-loadbalancer.k8s.cloudandheat.com/managed": "false" };
const moving = { [SERVED_BY]: servedBy("octavia", "c1", "gateway") };
const serve = (backend) => ({ kind: "serve", backend });
const release = (...backends) => ({ kind: "release", backends });
const move = (from, backend, begun) => ({ kind: "move", from, backend, begun });
const unrecorded = (fallback?) => ({ kind: "unrecorded", fallback });
const none = { kind: "none" };

it.each([
  ["a new Service takes the default", {}, serve("gateway")],
  ["an annotation chooses", { annotations: { [BACKEND]: "octavia" } }, serve("octavia")],
  ["a class chooses", { spec: { loadBalancerClass: "berth-ccm.dev/octavia" } }, serve("octavia")],
  ["the record outranks the default", { annotations: recorded("octavia") }, serve("octavia")],
  ["an address from elsewhere gets no default", { ingress }, unrecorded()],
  ["a predecessor's finalizer falls to the cloud", { finalizers: [FINALIZER] }, unrecorded("octavia")],
  ["also on deletion", { finalizers: [FINALIZER], deleted: true }, unrecorded("octavia")],
  ["another class is left alone", { spec: { loadBalancerClass: "example.com/lb" } }, none],
  [
    "another class keeps the common finalizer",
    { spec: { loadBalancerClass: "example.com/lb" }, finalizers: [FINALIZER], deleted: true },
    none,
  ],
  ["deletion releases", { annotations: recorded("gateway"), deleted: true }, release("gateway")],
  ["another type releases", { annotations: recorded("gateway"), spec: { type: "NodePort" } }, release("gateway")],
  ["an opt-out keeps the gateways away", { annotations: OPT_OUT }, none],
  [
    "an opt-out releases from the gateways",
    { annotations: { ...OPT_OUT, ...recorded("gateway") } },
    release("gateway"),
  ],
  ["an opt-out means nothing to Octavia", { annotations: { ...OPT_OUT, ...recorded("octavia") } }, serve("octavia")],
  [
    "an edit moves",
    { annotations: { ...recorded("gateway"), [BACKEND]: "octavia" } },
    move("gateway", "octavia", false),
  ],
  ["a recorded move goes on", { annotations: moving }, move("gateway", "octavia", true)],
  ["a move can be taken back", { annotations: { ...moving, [BACKEND]: "gateway" } }, move("octavia", "gateway", true)],
  ["deletion in a move releases both", { annotations: moving, deleted: true }, release("gateway", "octavia")],
])("%s", (_, options, expected) => {
  expect(claim(options)).toEqual(expected);
});

it.each([
  ["ClusterIDMismatch", { annotations: recorded("gateway", "old"), deleted: true }, "--cluster-id=old"],
  ["UnknownBackend", { annotations: { [BACKEND]: "gatway" } }, '"gatway"'],
  ["InvalidAnnotation", { annotations: { [SERVED_BY]: '{"v":2}' } }, "newer berth"],
])("refuses with %s and names the fix", (reason, options, words) => {
  expect(claim(options)).toEqual({ kind: "refuse", reason, message: expect.stringContaining(words) });
});
