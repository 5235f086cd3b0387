import { describe, expect, test } from "vitest";
import { useFloatingScene } from "../../../../../test/support/floating-scene.ts";
import { takeFloatingIP } from "../../handover.ts";

const s = useFloatingScene();
const reasons = ({ warnings }) => warnings.map(({ reason }) => reason);
const ask = (requestedAddress, key = "shop/web") => s.service(key, { requestedAddress });

describe("a Service's life", () => {
  test("its floating IP is marked as it is made, and released without knowing its network", async () => {
    const { address, warnings } = await s.ensure();
    expect(warnings).toEqual([]);
    expect(await s.find(address)).toMatchObject({ port_id: s.vip.portID, description: s.described() });
    s.restart();
    await s.release();
    expect(await s.marked()).toEqual([]);
  });

  test("ten new Services cost one list and ten creates, and a restart one list", async () => {
    const vips = await Promise.all(Array.from({ length: 10 }, () => s.port()));
    const pass = () => Promise.all(vips.map((vip, index) => s.ensure({ key: `shop/s${index}`, vip })));
    const first = await pass();
    await pass();
    expect(s.calls()).toEqual(["GET floatingips", ...Array(10).fill("POST floatingips")]);
    s.restart();
    expect(await pass()).toEqual(first);
    expect(s.calls()).toEqual(["GET floatingips"]);
  });

  test("turning internal deletes the floating IP, and turning back allocates one", async () => {
    await s.ensure();
    expect(await s.ensure({ internal: true })).toEqual({ address: s.vip.address, warnings: [] });
    expect(await s.marked()).toEqual([]);
    const again = await s.ensure();
    expect([again.warnings, await s.marked()]).toEqual([[], [again.address]]);
  });

  test("an IPv6 VIP is published as it is, at no cost", async () => {
    const result = await s.ensure({ vip: { portID: "any", address: "fd00::5" } });
    expect([result.address, reasons(result), s.calls()]).toEqual(["fd00::5", ["LoadBalancerFloatingIPSkipped"], []]);
  });

  test("a kept address outlives its Service, and a later one that does not say to keep it", async () => {
    const { address } = await s.ensure();
    await s.release({ keep: true });
    await s.resync();
    ask(address);
    expect((await s.ensure()).address).toBe(address);
    await s.release();
    expect(await s.find(address)).toMatchObject({ port_id: null, description: s.described("kept") });
  });

  test("the floating IP is released when the load balancer is already gone", async () => {
    await s.ensure();
    await s.cloud.must("neutron", "DELETE", `/ports/${s.vip.portID}`);
    await s.release({ vipPortID: undefined });
    expect(await s.marked()).toEqual([]);
  });

  test("a create whose reply is lost leaves one floating IP", async () => {
    s.cloud.fault({ method: "POST", path: /floatingips/, times: 1 }, "lose-reply");
    await expect(s.ensure()).rejects.toThrow();
    const { address } = await s.ensure();
    expect(await s.marked()).toEqual([address]);
  });

  test("one that was attached after the last list is used", async () => {
    await s.resync();
    const address = await s.allocate({ port_id: s.vip.portID });
    expect([(await s.ensure()).address, await s.marked()]).toEqual([address, []]);
  });
});

describe("spec.loadBalancerIP", () => {
  test("the user's address is never marked, and is left detached for the next Service", async () => {
    const mine = await s.allocate({ description: "in DNS" });
    ask(mine);
    expect((await s.ensure({ keep: true })).address).toBe(mine);
    await s.release();
    expect(await s.find(mine)).toMatchObject({ port_id: null, description: "in DNS" });
    ask(mine, "shop/next");
    expect((await s.ensure({ key: "shop/next" })).address).toBe(mine);
  });

  test("edits on a live Service move the address and leak nothing", async () => {
    await s.ensure();
    const [one, two] = [await s.allocate(), await s.allocate()];
    for (const address of [one, two, one]) {
      ask(address);
      expect(await s.ensure()).toEqual({ address, warnings: [] });
    }
    ask(undefined);
    expect((await s.ensure()).address).toBe(one);
    expect([await s.marked(), (await s.find(two)).port_id]).toEqual([[], null]);
  });

  test("an address that is missing, in use or foreign is refused, and a live Service keeps serving", async () => {
    const used = await s.allocate({ port_id: (await s.port()).portID });
    const foreign = await s.allocate({ description: "[berth-ccm.dev/v1 octavia another]" });
    const bad = ["192.0.2.77", used, foreign];
    for (const address of bad) {
      ask(address);
      await expect(s.ensure()).rejects.toMatchObject({
        reason: "AddressUnavailable",
        message: expect.stringContaining(address),
      });
    }
    ask(undefined);
    const { address } = await s.ensure();
    for (const other of bad) {
      ask(other);
      const result = await s.ensure();
      expect([result.address, reasons(result)]).toEqual([address, ["AddressUnavailable"]]);
    }
  });

  test("an address that someone takes at the last moment stays with them, and the old one comes back", async () => {
    const { address } = await s.ensure();
    const [wanted, rival] = [await s.allocate(), await s.port()];
    const { id } = await s.find(wanted);
    s.cloud.fault({ method: "PUT", path: new RegExp(id), times: 1 }, { before: () => s.move(wanted, rival.portID) });
    ask(wanted);
    expect((await s.ensure()).address).toBe(address);
    expect([(await s.find(wanted)).port_id, (await s.find(address)).port_id]).toEqual([rival.portID, s.vip.portID]);
  });

  test("an address that another Service waits for passes to it", async () => {
    const { address } = await s.ensure();
    ask(address, "shop/next");
    await s.release();
    await s.resync();
    await s.ensure({ key: "shop/next", vip: await s.port() });
    expect((await s.find(address)).description).toBe(s.described("octavia", "shop/next"));
  });

  test("another Service's address is not taken while it is detached", async () => {
    const { address } = await s.ensure();
    await s.move(address, null);
    ask(address, "shop/other");
    await expect(s.ensure({ key: "shop/other", vip: await s.port() })).rejects.toThrow("the Service shop/web");
  });
});

describe("changes by hand", () => {
  test("a swapped address is put back, and the stranger is left allocated", async () => {
    const { address } = await s.ensure();
    await s.move(address, null);
    const stranger = await s.allocate({ port_id: s.vip.portID });
    await s.resync();
    const result = await s.ensure();
    expect([result.address, reasons(result)]).toEqual([address, ["FloatingIPRestored"]]);
    expect([(await s.find(address)).port_id, (await s.find(stranger)).port_id]).toEqual([s.vip.portID, null]);
  });

  test("a detached address is put back, also behind a host name", async () => {
    const { address } = await s.ensure();
    const annotations = { "loadbalancer.openstack.org/load-balancer-address": address };
    s.service("shop/web", { ingress: [{ hostname: "web.example.test" }], annotations });
    await s.move(address, null);
    await s.resync();
    expect((await s.ensure()).address).toBe(address);
  });

  test("a deleted address is replaced", async () => {
    const { address } = await s.ensure();
    await s.cloud.must("neutron", "DELETE", `/floatingips/${(await s.find(address)).id}`);
    await s.resync();
    const result = await s.ensure();
    expect([reasons(result), await s.marked()]).toEqual([["FloatingIPReplaced"], [result.address]]);
  });

  test("an address that was moved to another port is left there, even by a release under way", async () => {
    const { address } = await s.ensure();
    const { portID } = await s.port();
    s.cloud.fault({ method: "DELETE", times: 1 }, { before: () => s.move(address, portID) });
    await s.release();
    expect((await s.find(address)).port_id).toBe(portID);
  });

  test("a resync deletes only this cluster's detached addresses that no Service claims", async () => {
    const own = () => s.allocate({ description: s.described("octavia", "shop/gone") });
    const [left, published, asked] = [await own(), await own(), await own()];
    const others = ["", s.described("kept"), s.described("gateway"), "[berth-ccm.dev/v1 octavia another]"];
    const spared = [published, asked, ...(await Promise.all(others.map((description) => s.allocate({ description }))))];
    s.service("shop/web", { ingress: [{ ip: published }], requestedAddress: asked });
    await s.resync();
    const addresses = (await s.cloud.floatingIPs()).map(({ floating_ip_address }) => floating_ip_address);
    expect(addresses).toEqual(expect.arrayContaining(spared));
    expect(addresses).not.toContain(left);
  });
});

describe("a guest", () => {
  const guest = { key: "shop/guest", role: "guest" };

  test("allocates nothing, and follows the owner's address", async () => {
    await expect(s.ensure(guest)).rejects.toMatchObject({ reason: "NoFloatingIP" });
    for (const address of [await s.allocate(), await s.allocate()]) {
      ask(address);
      await s.ensure();
      expect((await s.ensure(guest)).address).toBe(address);
    }
  });

  test("puts the address back after the owner has left, and releases it as the last to go", async () => {
    const { address } = await s.ensure();
    await s.ensure(guest);
    s.services.delete("shop/web");
    await s.move(address, null);
    await s.resync();
    expect((await s.ensure(guest)).address).toBe(address);
    await s.release(guest);
    expect(await s.marked()).toEqual([]);
  });

  test("never makes an internal load balancer public again", async () => {
    const { address } = await s.ensure({ keep: true });
    await s.ensure(guest);
    await s.ensure({ internal: true });
    await expect(s.ensure(guest)).rejects.toMatchObject({ reason: "NoFloatingIP" });
    expect((await s.find(address)).port_id).toBe(null);
  });
});

describe("a move between back ends", () => {
  test("takes the gateway's address with its mark, even if the reply is lost", async () => {
    const { portID } = await s.port();
    const description = `Managed by berth [berth-ccm.dev/v1 gateway ${s.cluster.id}]`;
    const address = await s.allocate({ port_id: portID, description });
    await s.resync();
    s.cloud.fault({ method: "PUT" }, "lose-reply");
    await expect(s.ensure({ handover: { address, portID } })).rejects.toThrow();
    s.cloud.clearFaults();
    expect((await s.ensure()).address).toBe(address);
    expect(await s.find(address)).toMatchObject({ port_id: s.vip.portID, description: s.described() });
    expect(await s.marked()).toEqual([address]);
  });

  test("gives its address up, and the release leaves it with the gateway", async () => {
    const { address } = await s.ensure();
    const handOver = () => s.berth.handOver(s.service("shop/web"), s.vip.portID, s.signal);
    const { portID, address: fixedAddress } = await s.port();
    const destination = { portID, fixedAddress, description: s.described("gateway") };
    await takeFloatingIP(s.context().cloud.neutron, s.cluster, await handOver(), destination, s.signal);
    expect(await handOver()).toBeUndefined();
    await s.release();
    expect(await s.find(address)).toMatchObject({ port_id: portID, description: destination.description });
  });
});
