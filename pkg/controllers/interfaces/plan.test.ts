import { expect, test } from "vitest";
import { fc } from "../../../test/support/seeded.ts";
import type { InterfacePort } from "../../cloudprovider/interfaces.ts";
import { entryFor } from "./entry.ts";
import { planInterfaces } from "./plan.ts";
import type { WantedSlot } from "./policy/wanted.ts";
import { type Decision, isWork, type Situation } from "./situation.ts";
import { planSweep } from "./sweep.ts";

const [SERVER, SLOT, NOW] = ["cloud:///1", "p/data/0", Date.parse("2030-01-01T00:00:00Z")];
const device = { kind: "RDMA", resourceName: "example.com/rdma", shares: 200 } as const;

function want(entry: object = {}, slot = SLOT): WantedSlot {
  const defaults = { vnicType: "normal", source: "Create", addressing: "Static", deletionPolicy: "Delete" } as const;
  const resolved = { networkID: "net", subnetID: "sub", mtu: 1500, portSecurity: true, securityGroupIDs: ["g"] };
  return { slot, policy: "p", entry: { name: "data", count: 1, ...defaults, ...entry }, resolved, mtu: 1500 };
}

const at = (address: string, subnetID = "sub") => ({ addresses: [{ address, prefixLength: 24, subnetID }] });

const port = (id: string, fields: Partial<InterfacePort> = {}): InterfacePort => ({
  id,
  mac: "fa:16:3e:00:00:01",
  networkID: "net",
  ...at("10.0.0.9"),
  vnicType: "normal",
  portSecurity: true,
  securityGroupIDs: ["g"],
  tags: [],
  createdAt: 0,
  attachedTo: SERVER,
  mark: { kind: "own", providerID: SERVER, slot: SLOT },
  ...fields,
});
const free = (id: string, fields = {}) => port(id, { attachedTo: undefined, ...fields });
const taken = (id: string) => port(id, { attachedTo: "cloud:///2" });
const unmarked = (id: string, fields = {}) => port(id, { mark: { kind: "none" }, ...fields });
const primary = unmarked("0", at("10.0.0.2"));

const entry = (fields = {}) => ({ ...entryFor(want(), port("a")), ...fields });
const releasing = (seconds: number, fields = {}) =>
  entry({ state: "Releasing", releasingSince: new Date(NOW - seconds * 1000).toISOString(), ...fields });
const link = (phase: string, fields = {}) => ({ slot: SLOT, portID: "a", phase, ...fields });
const others = (slots: string[], portIDs: string[], frozen: string[] = []) => ({
  slots: new Set(slots),
  portIDs: new Set(portIDs),
  frozen: new Set(frozen),
});

/** Unless the case says otherwise, the slot is wanted, and records the attached port `a`. */
function plan({ slots = [want()], frozen = [], ports = [port("a")], gone = false, ...rest }) {
  const { primaryAddress, ...situation } = { primaryAddress: "10.0.0.2", ...rest };
  const pools: string[] = rest.pools ?? slots.filter((one) => one.entry.podIPs).map(({ slot }) => slot);
  const node = { kind: "present", wanted: { slots, frozen: new Set<string>(frozen), pools }, primaryAddress } as const;
  const usual: Situation = {
    now: NOW,
    providerID: SERVER,
    node,
    server: { gone, ports },
    entries: [entry()],
    links: [],
    elsewhere: others([], []),
  };
  return planInterfaces({ ...usual, ...situation });
}

/** What is done or awaited, and in brackets what the set records until then. */
function told(decision: Decision): string {
  const words = (): unknown[] => {
    switch (decision.kind) {
      case "hold":
        return ["hold"];
      case "rest":
        return [decision.standing.reason ?? decision.standing.phase, decision.recheckMs];
      case "down":
        return [decision.detach && "detach", decision.disposal, decision.portID];
      case "up":
        return [
          !decision.port && "create",
          decision.update && "update",
          decision.attach && "attach",
          decision.port?.id,
        ];
    }
  };
  const recorded = decision.entry && `[${decision.entry.state} ${decision.entry.portID}]`;
  return [...words(), recorded].filter(Boolean).join(" ");
}

const cases = (table: Record<string, [object, ...string[]]>) =>
  Object.entries(table).map(([name, [given, ...expected]]) => ({ name, given, expected }));
const check = ({ given, expected }) => expect(plan(given).map(told)).toEqual(expected);

const fresh = { entries: [] };
const unwanted = { slots: [] };

// biome-ignore format: a table
test.each(cases({
  "a new slot gets a port": [{ ...fresh, ports: [] }, "create attach"],
  "a served slot needs nothing": [{}, "Attached [Present a]"],
  "a port that a crash left unattached is used": [{ ...fresh, ports: [free("a")] }, "attach a"],
  "a port that a crash left unrecorded is recorded": [fresh, "Attached [Present a]"],
  "of duplicates the attached one stays": [{ ...fresh, ports: [free("a"), port("b", { createdAt: 9 })] }, "Attached [Present b]", "delete a"],
  "of free duplicates the oldest stays": [{ ...fresh, ports: [free("a", { createdAt: 9 }), free("b")] }, "attach b", "delete a"],
  "a leftover on another network is replaced": [{ ...fresh, ports: [free("a", { networkID: "old" })] }, "create attach", "delete a"],
  "a port detached by hand is attached again": [{ ports: [free("a")] }, "attach a [Present a]"],
  "a port deleted by hand is replaced": [{ ports: [] }, "create attach [Present a]"],
  "a port on another server is left alone": [{ ports: [taken("a")] }, "PortInUse [Present a]"],
  "security groups are kept in sync": [{ ports: [port("a", { securityGroupIDs: [] })] }, "update a [Present a]"],
  "port security is kept in sync": [{ slots: [want({ portSecurity: false })] }, "update a [Present a]"],
  "a port that has lost its mark is not changed": [{ ports: [unmarked("a", { securityGroupIDs: [] })] }, "PortNotOwned [Present a]"],
  "a name that now means another network replaces nothing": [{ ports: [port("a", { networkID: "old" })] }, "PortMismatch [Present a]"],
  "an agent cannot release a wanted port": [{ links: [link("Released")] }, "Attached [Present a]"],
  "a frozen policy's drift is not repaired": [{ ...unwanted, frozen: ["p"], ports: [free("a"), free("b")] }, "hold [Present a]", "hold"],
}))("up: $name", check);

const adopting = (fields = {}) => ({ ...fresh, slots: [want({ source: "Adopt", ...fields })] });
const adopted = { origin: "Adopted" };

// biome-ignore format: a table
test.each(cases({
  "takes the first port but the primary one": [{ ...adopting(), ports: [primary, unmarked("a"), unmarked("b")] }, "Attached [Present a]"],
  "gives no port to two slots": [{ ...fresh, slots: [want({ source: "Adopt" }), want({ source: "AdoptOrCreate" }, "p/data/1")], ports: [primary, unmarked("a")] }, "Attached [Present a]", "create attach"],
  "wants every tag": [{ ...adopting({ adoptTags: ["x", "y"] }), ports: [primary, unmarked("a", { tags: ["x"] }), unmarked("b", { tags: ["y", "x"] })] }, "Attached [Present b]"],
  "passes over what does not fit or is marked": [{ ...adopting(), ports: [primary, unmarked("a", { networkID: "x" }), unmarked("b", { vnicType: "direct" }), unmarked("c", at("10.1.0.9", "x")), port("d", { mark: { kind: "other" } })] }, "NoPortToAdopt"],
  "waits until the primary port is known": [{ ...adopting({ source: "AdoptOrCreate" }), primaryAddress: undefined, ports: [primary] }, "PrimaryPortUnknown"],
  "is not tried for source Create": [{ ...fresh, ports: [primary, unmarked("a")] }, "create attach"],
  "keeps its choice, and leaves the port's groups": [{ ...adopting(), entries: [entry(adopted)], ports: [primary, unmarked("1"), unmarked("a", { securityGroupIDs: [] })] }, "Attached [Present a]"],
  "does not attach a port again": [{ ...adopting(), entries: [entry(adopted)], ports: [primary] }, "NoPortToAdopt"],
  "waits for the port of a renamed entry": [{ slots: [want({ source: "AdoptOrCreate" }, "p/new/0")], entries: [entry(adopted)], ports: [primary, unmarked("a")] }, "WaitingForAgent 120000 [Releasing a]", "WaitingForRelease"],
  "ends with the agent's part": [{ ...unwanted, entries: [releasing(1, adopted)], ports: [unmarked("a")], links: [link("Released")] }],
}))("adoption $name", check);

const going = (seconds: number, fields = {}) => ({ ...unwanted, entries: [releasing(seconds, fields)] });

// biome-ignore format: a table
test.each(cases({
  "the agent is asked first": [unwanted, "WaitingForAgent 120000 [Releasing a]"],
  "a released port is detached and deleted": [{ ...going(1), links: [link("Released")] }, "detach delete a [Releasing a]"],
  "Retain unmarks instead": [going(120, { deletionPolicy: "Retain" }), "detach disown a [Releasing a]"],
  "a report on another port does not count": [{ ...going(119), links: [link("Released", { portID: "b" })] }, "WaitingForAgent 1000 [Releasing a]"],
  "an agent cannot hold a plain NIC": [{ ...going(120), links: [link("Configured", { reason: "InUse" })] }, "detach delete a [Releasing a]"],
  "a start in the future counts as now": [going(-9999), "WaitingForAgent 120000 [Releasing a]"],
  "a device waits for a silent agent": [going(9999, { device }), "WaitingForAgent [Releasing a]"],
  "a device waits for its pod": [{ ...going(9999, { device }), links: [link("Configured", { reason: "InUse" })] }, "InUse [Releasing a]"],
  "a device whose Node is gone does not": [{ ...going(120, { device }), node: { kind: "gone" } }, "detach delete a [Releasing a]"],
  "a Node that may return keeps all": [{ ...going(9999), node: { kind: "away" } }, "hold [Releasing a]"],
  "a slot that is wanted again in time stays": [{ entries: [releasing(1)] }, "Attached [Present a]"],
  "a release that may have detached runs to its end": [{ entries: [releasing(120)] }, "detach delete a [Releasing a]"],
  "a port on another server is left alone": [{ ...going(120), ports: [taken("a")] }, "PortInUse [Releasing a]"],
  "a port without the mark is only forgotten": [{ ...going(120), ports: [unmarked("a")] }],
  "a port that no set records goes at once": [{ ...unwanted, ...fresh, ports: [port("a"), taken("b")] }, "detach delete a"],
  "a gone server needs no agent and no detach": [{ gone: true, entries: [entry({ device })] }, "delete a [Releasing a]"],
  "a gone server ends the wait for its Node": [{ gone: true, node: { kind: "away" } }, "delete a [Releasing a]"],
  "a gone server gets no new port": [{ ...fresh, gone: true, ports: [] }, "ServerNotFound"],
  "another project's credentials take no link down": [{ gone: true, ports: [] }, "ServerNotFound [Present a]"],
  "a port that the server's new name wants stays": [{ node: { kind: "gone" }, elsewhere: others([SLOT], []) }],
  "a port that the server's new name may want stays recorded": [{ ...going(120), node: { kind: "gone" }, elsewhere: others([], [], ["p"]) }, "hold [Releasing a]"],
  "another policy's trouble keeps no port for the new name": [{ ...going(120), node: { kind: "gone" }, elsewhere: others([], [], ["q"]) }, "detach delete a [Releasing a]"],
  "a port that the server's old name records stays": [{ ...unwanted, ...fresh, elsewhere: others([], ["a"]) }],
}))("down: $name", check);

const podIPs = { mode: "Dynamic", batchSize: 16, minFreePercent: 50, maxIPs: 250 } as const;
const fixed = { ...podIPs, mode: "Static" };
const OLDER = "older/pods/0";
const rivals = { slots: [want({ podIPs }, OLDER), want({ podIPs })] };
const pooled = { entries: [entry({ podIPs })] };

// biome-ignore format: a table
test.each(cases({
  "the oldest policy's is made": [{ ...rivals, ...fresh, ports: [] }, "create attach", "Conflict"],
  "the one that the Node has stays": [{ ...rivals, ...pooled }, "Attached [Present a]", "Conflict"],
  "the attached one stays when the set is lost": [{ ...rivals, ...fresh }, "Conflict", "Attached [Present a]"],
  "a port that never reached the server gives no claim": [{ ...rivals, ...fresh, ports: [free("a")] }, "create attach", "Conflict", "delete a"],
  "an older policy keeps its place while it is not resolved": [{ ...fresh, slots: [want({ podIPs })], pools: [OLDER, SLOT], frozen: ["older"], ports: [] }, "Conflict"],
  "a frozen one is not replaced": [{ ...pooled, slots: [want({ podIPs }, OLDER)], frozen: ["p"] }, "hold [Present a]", "Conflict"],
  "a plain NIC is no rival": [{ ...pooled, slots: [want({ podIPs }), want({}, OLDER)] }, "Attached [Present a]", "create attach"],
  "a successor waits for the release": [{ ...pooled, slots: [want({ podIPs }, "p/new/0")] }, "WaitingForAgent [Releasing a]", "WaitingForRelease"],
  "new sizes keep the port": [{ ...pooled, slots: [want({ podIPs: { ...podIPs, maxIPs: 8 } })] }, "Attached [Present a]"],
  "an entry that returns as a plain NIC waits for the pods": [pooled, "WaitingForAgent [Releasing a]"],
  "an entry that returns in another mode is replaced": [{ ...pooled, slots: [want({ podIPs: fixed })] }, "WaitingForAgent [Releasing a]"],
  "a Static entry that returns in another size is replaced": [{ entries: [entry({ podIPs: fixed })], slots: [want({ podIPs: { ...fixed, maxIPs: 8 } })] }, "WaitingForAgent [Releasing a]"],
  "a release waits for a silent agent": [going(9999, { podIPs }), "WaitingForAgent [Releasing a]"],
  "a release waits for the pods": [{ ...going(9999, { podIPs }), links: [link("Configured", { reason: "InUse" })] }, "InUse [Releasing a]"],
  "a release ends on the agent's word": [{ ...going(1, { podIPs }), links: [link("Released")] }, "detach delete a [Releasing a]"],
  "a release does not wait for a Node that is gone": [{ ...going(120, { podIPs }), node: { kind: "gone" } }, "detach delete a [Releasing a]"],
}))("pool: $name", check);

test("an entry follows the policy, with the device's shares filled in", () => {
  const shares = (kind: string) => plan({ slots: [want({ device: { kind } })] })[0]?.entry?.device?.shares;
  expect([shares("RDMA"), shares("VFIO")]).toEqual([200, 1]);
});

test("the sweep takes only old, free ports that no pass looks after and no policy retains", () => {
  const young = [NOW - 599_000, Infinity].map((createdAt) => free("young", { createdAt }));
  const own = [free("old"), port("attached"), taken("taken"), ...young];
  const swept = (served: boolean, alive: boolean, retained = new Set()) =>
    Object.values(planSweep({ own, hasServer: () => alive }, { isServed: () => served, retained }, NOW)).map((all) =>
      all.map(({ id }) => id),
    );
  expect(swept(false, true)).toEqual([["old"], ["attached", "taken"]]);
  expect(swept(false, false)).toEqual([["old", "attached"], ["taken"]]);
  expect(swept(true, true)).toEqual([[], []]);
  expect(swept(false, false, new Set(own.map(({ mark }) => mark.slot)))).toEqual([[], ["taken"]]);
});

test("in any situation, work touches only berth's own ports on this server, and none that is wanted or frozen", () => {
  const SLOTS = ["p/data/0", "p/data/1", "q/data/0"];
  const [slot, id] = [fc.constantFrom(...SLOTS), fc.constantFrom("a", "b", "c", "d")];
  const server = fc.constantFrom(SERVER, SERVER, "cloud:///2");
  const own = fc.record({ kind: fc.constant("own"), providerID: server, slot });
  const mark = fc.oneof(own, own, fc.constantFrom({ kind: "none" }, { kind: "other" }));
  const ports = fc.uniqueArray(fc.record({ id, mark, attachedTo: fc.option(server, { nil: undefined }) }), {
    selector: (one) => one.id,
  });
  const recorded = fc.record({
    slot,
    portID: id,
    origin: fc.constantFrom("Created", "Adopted"),
    state: fc.constantFrom("Present", "Releasing"),
    releasingSince: fc.constant(new Date(0).toISOString()),
  });
  const entries = fc
    .uniqueArray(recorded, { selector: (one) => one.slot })
    .filter((all) => new Set(all.map(({ portID }) => portID)).size === all.length);
  const source = fc.constantFrom("Create", "Adopt", "AdoptOrCreate");
  const situations = fc.record({ ports, entries, source, slots: fc.subarray(SLOTS), frozen: fc.subarray(["q"]) });

  const kinds = new Set();
  fc.assert(
    fc.property(situations, (given) => {
      const decisions = plan({
        slots: given.slots.map((name) => want({ source: given.source }, name)),
        frozen: given.frozen,
        ports: [primary, ...given.ports.map((one) => port(one.id, one))],
        entries: given.entries.map(entry),
      });
      const filled = decisions.flatMap((one) => one.entry?.portID ?? []);
      expect(filled).toEqual([...new Set(filled)]);
      expect(filled).not.toContain(primary.id);
      for (const work of decisions.filter(isWork)) {
        kinds.add(work.kind);
        expect(given.frozen).not.toContain(work.slot[0]);
        const portID = work.kind === "down" ? work.portID : work.port?.id;
        if (portID === undefined) continue;
        const touched = given.ports.find((one) => one.id === portID);
        expect(touched.mark).toMatchObject({ kind: "own", providerID: SERVER });
        expect([SERVER, undefined]).toContain(touched.attachedTo);
        const before = given.entries.find((one) => one.portID === portID);
        expect(before?.origin).not.toBe("Adopted");
        if (work.kind === "down") expect(before?.state).not.toBe("Present");
      }
    }),
    { numRuns: 500 },
  );
  expect(kinds).toEqual(new Set(["up", "down"]));
});
