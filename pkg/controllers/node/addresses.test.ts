import { expect, test } from "vitest";
import { cachedNode } from "../../../test/support/node-object.ts";
import type { NodeAddress } from "../../kube/objects.ts";
import { PROVIDED_NODE_IP, planAddresses } from "./addresses.ts";

const A: NodeAddress = { type: "InternalIP", address: "10.0.0.1" };
const B: NodeAddress = { type: "InternalIP", address: "10.0.0.2" };
const SIX: NodeAddress = { type: "InternalIP", address: "fd00::1" };
const OUT: NodeAddress = { type: "ExternalIP", address: "192.0.2.1" };
const HOST: NodeAddress = { type: "Hostname", address: "kubelet" };
const NAMED: NodeAddress = { type: "Hostname", address: "cloud" };

function plan(addresses: NodeAddress[], cloud: NodeAddress[], nodeIP?: string) {
  const annotations = nodeIP === undefined ? undefined : { [PROVIDED_NODE_IP]: nodeIP };
  return planAddresses(cachedNode({ annotations }, { addresses }), cloud);
}

test.each<[string, ReturnType<typeof plan>, NodeAddress[]]>([
  ["the kubelet's hostname is kept", plan([HOST], [A]), [A, HOST]],
  ["the cloud's hostname replaces it", plan([A, HOST], [A, NAMED]), [A, NAMED]],
  ["a new order is a change", plan([A, OUT], [OUT, A]), [OUT, A]],
  ["--node-ip hides the others of its type", plan([HOST], [A, B, OUT], "10.0.0.2"), [B, OUT, HOST]],
  ["--node-ip may be external", plan([], [A, B, OUT], "192.0.2.1"), [OUT, A, B]],
  ["two node IPs keep their order, however they are spelt", plan([], [A, B, SIX], "FD00:0::1, 10.0.0.2"), [SIX, B]],
])("%s", (_, planned, addresses) => expect(planned).toEqual({ kind: "set", addresses }));

test("two InternalIPs that are unchanged, or an empty answer, cause no write", () => {
  expect(plan([A, B, HOST], [A, B])).toEqual({ kind: "keep" });
  expect(plan([A, HOST], [])).toEqual({ kind: "keep" });
});

test.each(["", "worker", "10.0.0.1,", "10.0.0.1,10.0.0.2", "10.0.0.1,fd00::1,10.0.0.2", "10.0.0.01", "10.0.0.3"])(
  "the node IP %j is refused by name",
  (nodeIP) =>
    expect(plan([], [A, B, SIX], nodeIP)).toMatchObject({
      kind: "invalid",
      problem: { message: expect.stringContaining(nodeIP || '""') },
    }),
);
