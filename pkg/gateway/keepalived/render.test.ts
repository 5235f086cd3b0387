import { expect, test } from "vitest";
import { renderVRRPv2, renderVRRPv3, servedAddresses } from "./render.ts";

const member = { interface: "ens3", routerID: 10, priority: 150 };
const inherited = { ...member, password: "useless" };
const own = { ...member, intervalMs: 100, advertisedAddress: "169.254.112.10" };
const oneLine = (text) => text.replaceAll(/\s+/g, " ").trim();

test("VRRPv2 advertises every address once, sorted as strings, with the old agents' interval and password", () => {
  expect(oneLine(renderVRRPv2(inherited, ["10.0.0.9", "10.0.0.10", "10.0.0.9"]))).toBe(
    "vrrp_instance LBaaS_VIPs { state BACKUP interface ens3 virtual_router_id 10 priority 150 advert_int 1 " +
      "authentication { auth_type PASS auth_pass useless } " +
      "virtual_ipaddress { 10.0.0.10/32 dev ens3 10.0.0.9/32 dev ens3 } }",
  );
  expect(() => renderVRRPv2(inherited, ["fd00::1"])).toThrow("not an IPv4 address");
});

test("VRRPv3 advertises only the fixed address, and its Services' addresses can be read back", () => {
  const text = renderVRRPv3(own, ["fd00::1", "10.0.0.9", own.advertisedAddress]);
  expect(oneLine(text)).toContain(
    "version 3 advert_int 0.1 nopreempt higher_prio_send_advert true " +
      "virtual_ipaddress { 169.254.112.10/32 dev ens3 scope link } " +
      "virtual_ipaddress_excluded { 10.0.0.9/32 dev ens3 fd00::1/128 dev ens3 }",
  );
  expect(servedAddresses(text)).toEqual(new Set(["10.0.0.9", "fd00::1"]));
});

test("with no address there is no instance", () => {
  expect([renderVRRPv2(inherited, []), renderVRRPv3(own, [])]).toEqual(["", ""]);
});

test("text that is not what it should be is refused", () => {
  for (const render of [renderVRRPv2, renderVRRPv3]) {
    const group = { ...inherited, ...own };
    for (const address of ["10.0.0.1\n}", "10.0.0.1/8", "fe80::1%lo", ""]) {
      expect(() => render(group, [address])).toThrow("not an IP address");
    }
    for (const bad of [{ interface: "ens3\n}" }, { routerID: 256 }, { priority: 1.5 }]) {
      expect(() => render({ ...group, ...bad }, ["10.0.0.1"])).toThrow("is not a");
    }
  }
  expect(() => renderVRRPv2({ ...inherited, password: "one\ntwo" }, ["10.0.0.1"])).toThrow(/^the VRRP password is not/);
});
