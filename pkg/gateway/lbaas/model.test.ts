import { expect, test } from "vitest";
import { fc } from "../../../test/support/seeded.ts";
import { forward, policy, rule, state } from "../../../test/support/lbaas-requests.ts";
import { lbaasConfigSchema } from "../../wire/lbaas.ts";
import { modelOf } from "./model.ts";
import { renderRules } from "./ruleset.ts";
import { spell } from "./sources.ts";

const [VIP, POD] = ["192.0.2.1", "10.2.0.10"];
const ALL = ["0.0.0.0-255.255.255.255"];
const settings = {
  filter: { table: "filter", family: "inet", forwardChain: "forward" },
  nat: { table: "nat", preroutingChain: "prerouting", postroutingChain: "postrouting" },
  policyPrefix: "",
  partialReload: false,
  snat: true,
  fwmark: { bits: 1, mask: 1 },
};
const model = (config) => modelOf(lbaasConfigSchema.parse(config));
const guarded = (policies, names = policies.map(({ name }) => name)) =>
  model(state({ [VIP]: [forward(80, [POD])] }, policies, { [POD]: names }));
const denied = ({ guards }) => spell(guards[0]?.denials[0].sources ?? []);
const tcp = (port?, end?) => ({ protocol: "TCP", port, "end-port": end });

test.each([
  ["no rules", [], ALL],
  ["an empty rule", [rule([])], []],
  ["the pod's port", [rule([], tcp(8080))], []],
  ["the Service's port", [rule([], tcp(80))], ALL],
  ["a whole protocol", [rule([], tcp())], []],
  ["another protocol", [rule([], { protocol: "SCTP" })], ALL],
  ["a range of one port", [rule([], tcp(8080, 8080))], []],
  ["ranges on both sides", [rule([], tcp(1, 8079), tcp(8081, 9000))], ALL],
  ["a named port, sent as 0", [rule([], tcp(0))], ALL],
  ["only an IPv6 block", [rule([["::/0"]])], ALL],
  ["a block", [rule([["128.0.0.0/2"], ["::/0"]])], ["0.0.0.0-127.255.255.255", "192.0.0.0-255.255.255.255"]],
  ["exceptions", [rule([["0.0.0.0/0", "10.0.0.0/8", "1.1.1.1/32"]])], ["1.1.1.1", "10.0.0.0-10.255.255.255"]],
  [
    "an exception that another block covers",
    [rule([["0.0.0.0/0", "10.0.0.0/8"], ["10.0.0.0/9"]])],
    ["10.128.0.0-10.255.255.255"],
  ],
])("a policy with %s keeps out the right clients", (_, rules, expected) => {
  expect(denied(guarded([policy("p", ...rules)]))).toEqual(expected);
});

test("policies add up, but those that share a name allow only what all of them allow", () => {
  const [half, open] = [rule([["0.0.0.0/1"]]), rule([])];
  expect(denied(guarded([policy("a", half), policy("b", open)]))).toEqual([]);
  const clashing = guarded([policy("a", half), policy("a", open)]);
  expect(denied(clashing)).toEqual(["128.0.0.0-255.255.255.255"]);
  expect(clashing.warnings).toEqual([expect.stringContaining("2 policies are named a")]);
});

test("an assignment of an absent policy, or of none, allows nothing", () => {
  expect([denied(guarded([], ["gone"])), denied(guarded([], []))]).toEqual([ALL, ALL]);
});

test("neither a policy's name nor a pod that nothing is forwarded to shows in the rules", () => {
  const plain = renderRules(guarded([policy("p")]), settings);
  expect(plain).toContain("drop");
  for (const name of ["1-web", "drop", "forward", "x".repeat(253), "a }\nflush ruleset", "__proto__"]) {
    const config = state({ [VIP]: [forward(80, [POD])] }, [policy(name)], { [POD]: [name], "10.2.0.99": [name] });
    expect(renderRules(model(config), settings)).toBe(plain);
  }
});

test("an entry that cannot be served harms only itself, and draws a warning", () => {
  const ports = [forward(80, [POD, "fd02::10"]), forward(81, [POD], 0), forward(0, [POD]), forward(80, ["10.2.0.11"])];
  const { addresses, forwards, warnings } = model(state({ [VIP]: ports, "fd64::1": [forward(80, ["fd02::10"])] }));
  expect(addresses).toEqual([VIP]);
  expect(forwards.map(({ port, destinations }) => [port, destinations])).toEqual([
    [80, [POD]],
    [81, []],
  ]);
  expect(warnings).toHaveLength(5);
});

test("the same state in any order gives the same rules and addresses", () => {
  const pods = [POD, "10.2.0.9", "10.2.0.11"];
  const config = state(
    {
      [VIP]: [
        forward(53, pods, 53),
        forward(53, pods, 53, "UDP"),
        forward(80, [POD]),
        forward(80, pods),
        forward(1, []),
      ],
      "192.0.2.2": [forward(80, pods.slice(1)), forward(2, null)],
    },
    [
      policy("a", rule([["10.0.0.0/8", "10.1.0.0/16", "10.3.0.0/16"], ["1.0.0.0/8"]], tcp(53), tcp(8080))),
      policy("b"),
      policy("b", rule([])),
    ],
    { [POD]: ["a", "b"], "10.2.0.9": ["b"], "10.2.0.11": ["b", "a"] },
  );
  const shuffled = (value) => {
    if (Array.isArray(value)) {
      return fc.tuple(...value.map(shuffled)).chain((all) => fc.shuffledSubarray(all, { minLength: all.length }));
    }
    if (value === null || typeof value !== "object") return fc.constant(value);
    return fc.record(Object.fromEntries(Object.entries(value).map(([key, one]) => [key, shuffled(one)])));
  };
  const result = (one) => [renderRules(model(one), settings), model(one).addresses];
  fc.assert(
    fc.property(shuffled(config), (other) => {
      expect(result(other)).toEqual(result(config));
    }),
  );
});

test("forwards to the same nodes list them once", () => {
  const nodes = ["10.2.0.10", "10.2.0.11"];
  const ports = Array.from({ length: 50 }, (_, index) => forward(1 + index, nodes, 30_000 + index));
  expect(renderRules(model(state({ [VIP]: ports })), settings).match(/10\.2\.0\.11/g)).toHaveLength(1);
});
