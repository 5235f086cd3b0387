import { describe, expect, it } from "vitest";
import { fc } from "../../test/support/seeded.ts";
import { PortMapper } from "./mapper.ts";

const want = (key, listeners, scope = "shop", group?) => ({ key, family: "IPv4", scope, listeners, terms: { group } });
const always = { established: () => true, suits: () => true };

function mapperWith(holdings) {
  const mapper = new PortMapper();
  for (const [handle, one] of holdings) mapper.hold(handle, one);
  return mapper;
}

describe("choosing an address", () => {
  const web = ["a", want("web", ["TCP/80"])];

  it.each([
    ["shares when the listeners differ", want("tls", ["TCP/443"]), "a"],
    ["shares one number between TCP and UDP", want("dns", ["UDP/80"]), "a"],
    ["needs a new address when one listener is taken", want("other", ["TCP/443", "TCP/80"]), undefined],
    ["never shares across scopes", want("tls", ["TCP/443"], "bank"), undefined],
    ["stays when its own listeners change", want("web", ["TCP/81"]), "a"],
    ["stays when it is alone and its scope changes", want("web", ["TCP/80"], "bank"), "a"],
  ])("%s", (_, wanted, handle) => {
    expect(mapperWith([web]).choose(wanted, always)).toBe(handle);
  });

  it("moves the Service whose edit causes a conflict, which keeps what is still free meanwhile", () => {
    const mapper = mapperWith([web, ["a", want("tls", ["TCP/443"])]]);
    const edited = want("tls", ["TCP/443", "TCP/80"]);
    expect(mapper.choose(edited, always)).toBeUndefined();
    mapper.hold("a", edited);
    expect(mapper.share("tls", "a").listeners).toEqual(["TCP/443"]);
    expect(mapper.choose(want("web", ["TCP/80"]), always)).toBe("a");
  });

  it("leaves an address that is still being made for one that works", () => {
    const mapper = mapperWith([web, ["pending", want("tls", ["TCP/443"])]]);
    expect(mapper.choose(want("tls", ["TCP/443"]), { ...always, established: (handle) => handle === "a" })).toBe("a");
  });

  it("stays on an address that no longer suits, but does not join one", () => {
    const judge = { ...always, suits: () => false };
    expect(mapperWith([web]).choose(web[1], judge)).toBe("a");
    expect(mapperWith([web]).choose(want("tls", ["TCP/443"]), judge)).toBeUndefined();
  });

  it("leaves an address that does not suit only when its own terms have changed", () => {
    const internal = { ...web[1], terms: { internal: true } };
    expect(mapperWith([web]).choose(internal, { ...always, suits: () => false })).toBeUndefined();
    expect(mapperWith([web]).choose(internal, always)).toBe("a");
  });

  it("gives up its own address to join a named group", () => {
    const mapper = mapperWith([web, ["b", want("tls", ["TCP/443"], "shop/front", "front")]]);
    expect(mapper.choose(want("web", ["TCP/80"], "shop/front", "front"), always)).toBe("b");
  });
});

it("never gives a listener twice, mixes scopes or moves an unchanged Service", () => {
  const listeners = fc.uniqueArray(fc.constantFrom("TCP/80", "TCP/443", "UDP/80", "TCP/53"), { minLength: 1 });
  const edit = fc.tuple(fc.constantFrom("a", "b", "c", "d", "e", "f"), fc.option(listeners), fc.constantFrom("x", "y"));
  const property = fc.property(fc.array(edit, { maxLength: 40 }), (edits) => {
    const mapper = new PortMapper();
    const placed = new Map();
    for (const [index, [key, wanted, scope]] of edits.entries()) {
      const one = wanted && want(key, wanted, scope);
      const target = one && (mapper.choose(one, always) ?? `address-${index}`);
      if (one) mapper.hold(target, one);
      for (const handle of mapper.addressesOf(key)) if (handle !== target) mapper.drop(key, handle);
      if (one) placed.set(key, { ...one, target });
      else placed.delete(key);

      const all = [...placed.values()];
      const slots = all.flatMap(({ target, listeners }) => listeners.map((listener) => `${target} ${listener}`));
      expect(new Set(slots).size).toBe(slots.length);
      expect(mapper.services().sort()).toEqual([...placed.keys()].sort());
      for (const service of all) {
        expect(mapper.share(service.key, service.target).listeners).toEqual(service.listeners);
        expect(mapper.choose(service, always)).toBe(service.target);
        expect(all.filter(({ target, scope }) => target === service.target && scope !== service.scope)).toEqual([]);
      }
    }
  });
  fc.assert(property, { numRuns: 100 });
});
