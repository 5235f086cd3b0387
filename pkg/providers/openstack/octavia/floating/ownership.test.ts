import { describe, expect, test } from "vitest";
import { useFloatingScene } from "../../../../../test/support/floating-scene.ts";
import { serviceView } from "../../../../../test/support/views.ts";
import { descriptionFor } from "./ownership.ts";

const s = useFloatingScene();
const byOCCM = (key = "shop/web", cluster = "prod") =>
  `Floating IP for Kubernetes external service ${key} from cluster ${cluster}`;

/** What a predecessor left serving. */
async function inherit(description: string, fields = (_address: string) => ({})) {
  const address = await s.allocate({ port_id: s.vip.portID, description });
  s.service("shop/web", { ingress: [{ ip: address }], ...fields(address) });
  return address;
}

const pinned = (requestedAddress) => ({ requestedAddress });
const annotated = (address) => ({ annotations: { "loadbalancer.openstack.org/load-balancer-address": address } });

test.each([
  ["OCCM's", byOCCM(), "owner", undefined, "prod"],
  ["OCCM's, pinned by spec.loadBalancerIP", byOCCM(), "owner", pinned, "prod"],
  ["OCCM's, from before the cluster was renamed", byOCCM("shop/web", "old"), "owner", undefined, "old"],
  ["the in-tree provider's", "", "in-tree", undefined, "prod"],
])("%s is marked in one call, and goes with the Service", async (_, description, role, fields, cluster) => {
  const address = await inherit(description, fields);
  expect(await s.ensure({ role })).toEqual({ address, warnings: [] });
  await s.ensure({ role });
  expect(s.calls()).toEqual(["GET floatingips", "PUT floatingips"]);
  expect(await s.find(address)).toMatchObject({
    port_id: s.vip.portID,
    description: s.described("octavia", "shop/web", cluster),
  });
  await s.release({ role });
  expect(await s.find(address)).toBeUndefined();
});

test.each([
  ["one that OCCM kept from another Service", byOCCM("shop/old"), "owner", pinned],
  ["one brought from another cluster's OCCM", byOCCM("shop/web", "staging"), "owner", pinned],
  ["another cluster's", "[berth-ccm.dev/v1 octavia another]", "owner", undefined],
  ["an unmarked one on OCCM's load balancer", "", "owner", undefined],
  ["one that a user gave the in-tree provider", "", "in-tree", pinned],
  ["a described one on an in-tree load balancer", "in DNS", "in-tree", undefined],
  ["an unmarked one that a later controller has served", "", "in-tree", annotated],
])("%s is used, and never marked or deleted", async (_, description, role, fields) => {
  const address = await inherit(description, fields);
  expect((await s.ensure({ role })).address).toBe(address);
  await s.release({ role });
  expect((await s.find(address)).description).toBe(description);
});

describe("OCCM's floating IP", () => {
  test("that outlived a Service of the same name is not deleted by the next", async () => {
    const address = await s.allocate({ description: byOCCM() });
    s.service("shop/web", pinned(address));
    await s.ensure();
    await s.ensure();
    await s.release();
    expect(await s.find(address)).toMatchObject({ port_id: null, description: s.described("kept") });
  });

  test("goes with the last guest of the load balancer that it was made for, and of no other", async () => {
    const address = await inherit(byOCCM("shop/owner"));
    await s.release({ role: "guest", balancerName: "kube_service_prod_shop_other" });
    await s.move(address, s.vip.portID);
    await s.release({ role: "guest", balancerName: "kube_service_prod_shop_owner" });
    expect(await s.find(address)).toBeUndefined();
  });

  test("is released when its load balancer went before berth came", async () => {
    const address = await inherit(byOCCM());
    await s.move(address, null);
    await s.release({ vipPortID: undefined });
    expect(await s.find(address)).toBeUndefined();
  });
});

test.each([36, 200])(
  "with long names and a cluster name of %i, a description keeps its start and its mark",
  (length) => {
    const cluster = { name: "c".repeat(length), id: s.cluster.id };
    const description = descriptionFor(cluster, serviceView(`${"n".repeat(63)}/${"s".repeat(63)}`), "octavia");
    expect(description).toHaveLength(255);
    expect(description).toMatch(
      /^Floating IP for Kubernetes external service .*\[berth-ccm.dev\/v1 octavia \S+\] from cluster c+$/,
    );
    expect(description.endsWith(cluster.name)).toBe(length === 36);
  },
);
