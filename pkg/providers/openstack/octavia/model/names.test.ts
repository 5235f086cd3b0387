import { expect, it } from "vitest";
import { childName, legacyName, loadBalancerName, parseServiceName } from "./names.ts";

const service = { namespace: "shop", name: "web" };

it("derives the in-tree provider's name from the UID", () => {
  expect(legacyName({ uid: "01234567-89ab-cdef-0123-456789abcdef" })).toBe("a0123456789abcdef0123456789abcde");
});

it.each(["prod", "my_own_cluster", ""])("reads back a name made for cluster %j", (cluster) => {
  expect(parseServiceName(loadBalancerName(service, { name: cluster }))).toEqual({ cluster, ...service });
});

it.each(["", "kube_service_shop_web", "my_kube_service_prod_shop_web"])("sees no Service in %j", (name) => {
  expect(parseServiceName(name)).toBeUndefined();
});

it("cuts names at 255 bytes, and never inside a character", () => {
  const name = loadBalancerName(service, { name: "x".repeat(300) });
  expect([name.length, childName("listener", 0, name).length]).toEqual([255, 255]);
  expect(loadBalancerName(service, { name: "€".repeat(100) })).toBe(`kube_service_${"€".repeat(80)}`);
});
