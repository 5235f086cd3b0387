import { afterEach, expect, test, vi } from "vitest";
import { Gateways } from "../../pkg/loadbalancer/agents/gateways.ts";
import { GatewayLoadBalancer } from "../../pkg/loadbalancer/gateway.ts";
import { GatewayMarks } from "../../pkg/providers/openstack/l3/marks.ts";
import { NeutronL3Ports } from "../../pkg/providers/openstack/l3/ports.ts";
import { localPlayer } from "./players.ts";
import { parsePoint } from "./points.ts";
import type { ReplayOptions } from "./replay.ts";
import type { Scenario, Step } from "./scenario.ts";
import { gatewaySite } from "./scenarios/gateway-site.ts";

// Each test plays a run with berth as it is, replaces one of its safeguards in this process, and plays the run again.

const play = localPlayer();

afterEach(() => void vi.restoreAllMocks());

type Site = Awaited<ReturnType<typeof gatewaySite>>;

/** The Service `web` is created on a gateway, and then these steps follow. */
const afterCreating = (steps: (site: Site) => Step[]): Scenario => ({
  name: "sabotage",
  async arrange(stage) {
    const site = await gatewaySite(stage);
    return { berth: site.berth, steps: [site.create("web"), ...steps(site)] };
  },
});

async function brokenRules(scenario: Scenario, options?: ReplayOptions): Promise<string[]> {
  const { failures, struck } = await play(scenario, options);
  expect(struck).toBe(options?.point !== undefined);
  return [...new Set(failures.map((failure) => failure.split(":")[0]))].sort();
}

test("without the barrier, a new leader is caught taking a live Service's address and forwards", async () => {
  const restart = afterCreating(({ isServed }) => [{ name: "restart", whileDown: true, until: () => isServed("web") }]);
  expect(await brokenRules(restart)).toEqual([]);

  const { run } = GatewayLoadBalancer.prototype as { run: GatewayLoadBalancer["run"] };
  const hasty = vi.spyOn(GatewayLoadBalancer.prototype, "run").mockImplementation(function (host, signal) {
    // It sets to work before it has heard of any Service.
    const services = vi.fn(() => host.services());
    return run.call(this, { ...host, services: services.mockReturnValueOnce([]).mockReturnValueOnce([]) }, signal);
  });
  expect(await brokenRules(restart)).toEqual(expect.arrayContaining(["address-changed", "live-address-removed"]));
  hasty.mockRestore();

  const { run: push } = Gateways.prototype as { run: Gateways["run"] };
  vi.spyOn(Gateways.prototype, "run").mockImplementation(function (signal) {
    // It starts to push while the table is not whole.
    this.setService("default/web", undefined);
    return push.call(this, signal);
  });
  const { failures } = await play(restart);
  expect(failures[0]).toMatch(
    /^table-lacks-service: berth gave gateway-1 a table without TCP\/80 of Service\/default\/web/,
  );
});

test("if it does not write the ownership mark, berth is caught leaking; if it does not read it, deleting another's", async () => {
  const createAndDelete = afterCreating(({ remove }) => [remove("web")]);
  expect(await brokenRules(createAndDelete)).toEqual([]);

  const unmarked = vi.spyOn(GatewayMarks.prototype, "description", "get").mockReturnValue("Managed by berth");
  expect(await brokenRules(createAndDelete)).toContain("leaked");
  unmarked.mockRestore();

  vi.spyOn(GatewayMarks.prototype, "ownership").mockReturnValue("owned");
  expect(await brokenRules(createAndDelete)).toEqual(["foreign-touched"]);
});

test("if it does not look for what a lost reply made, berth passes a clean run and is caught at that point", async () => {
  const create = afterCreating(() => []);
  const point = parsePoint("sabotage:1:neutron:POST:/ports:1:lost-reply");
  const { state: clean } = await play(create);
  expect(await brokenRules(create, { point, clean })).toEqual([]);

  const { listPorts } = NeutronL3Ports.prototype as { listPorts: NeutronL3Ports["listPorts"] };
  vi.spyOn(NeutronL3Ports.prototype, "listPorts").mockImplementation(async function (known, signal) {
    return (await listPorts.call(this, known, signal)).filter(({ id }) => known.includes(id));
  });
  expect(await brokenRules(create, { clean })).toEqual([]);
  expect(await brokenRules(create, { point, clean })).toEqual(["differs-from-clean-run", "leaked"]);
});
