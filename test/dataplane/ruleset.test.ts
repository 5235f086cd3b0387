import { beforeAll, expect, test } from "vitest";
import { fc } from "../support/seeded.ts";
import { HeldTable } from "../../pkg/gateway/held-table.ts";
import { Nftables } from "../../pkg/gateway/nftables/nftables.ts";
import { WantedTable } from "../../pkg/loadbalancer/agents/wanted-table.ts";
import { systemClock } from "../../pkg/runtime/clock.ts";
import { frontend, tableEdits } from "../support/agent-fixtures.ts";
import { createNetns, type Netns } from "../support/netns.ts";

let netns: Netns;
beforeAll(async () => {
  netns = await createNetns("rules");
});

const plane = (table: string) =>
  new Nftables(
    { nftables: { command: ["ip", "netns", "exec", netns.name, "nft"], table }, masquerade: true },
    systemClock,
  );

/** What the kernel holds, in one order: every element, and the rules of each chain that is in use. */
async function listing(table: string) {
  const text = await netns.run("nft", "list", "table", "inet", table);
  const blocks = [...text.matchAll(/^\t(map|set|chain) (\S+) \{(.*?)^\t\}/gms)];
  const inUse = blocks.filter(([, , name]) => !/_\d+$/.test(name) || new RegExp(`jump ${name}\\b`).test(text));
  return Object.fromEntries(
    inUse.map(([, kind, name, body]) => {
      const elements = /elements = \{ (.*) \}/s.exec(body)?.[1].split(/,\s+/) ?? [];
      return [name, kind === "chain" ? body : elements.sort()];
    }),
  );
}

test("any run of element updates leaves the kernel with the rules that a replacement gives", async () => {
  const [stepwise, atOnce] = [plane("stepwise"), plane("at_once")];
  let elementsSeen = 0;
  const property = fc.asyncProperty(tableEdits, async (edits) => {
    const [wanted, held] = [new WantedTable(), new HeldTable()];
    await stepwise.replace(held);
    for (const { key, frontends, nodes } of edits) {
      if (nodes) wanted.setNodes(nodes);
      const services = wanted
        .setService(key, frontends)
        .map((key) => ({ key, frontends: wanted.services.get(key) ?? [] }));
      const change = held.plan({ kind: "delta", base: 0, nodes: wanted.nodes, services });
      await stepwise.update(held, change);
      held.commit(change);
    }
    await atOnce.replace(wanted);
    const expected = await listing("at_once");
    expect(await listing("stepwise")).toEqual(expected);
    elementsSeen += expected.service4.length + expected.service6.length;
  });
  await fc.assert(property, { numRuns: 25 });
  expect(elementsSeen).toBeGreaterThan(0);
});

test("a batch that fails changes nothing, and says why", async () => {
  const nftables = plane("failing");
  await nftables.replace({ nodes: [], services: new Map([["a/web", [frontend(80)]]]) });
  const before = await listing("failing");
  const mistaken = { nodes: [], services: new Map([["a/web", [frontend(81)]]]) };
  const change = { nodes: ["10.2.0.1"], services: new Map([["a/web", [frontend(82)]]]) };
  await expect(nftables.update(mistaken, change)).rejects.toThrow(/No such file/);
  expect(await listing("failing")).toEqual(before);
});

test("the check at start loads nothing, and refuses a keyword as the table's name", async () => {
  await plane("checked").check();
  await expect(plane("checked").verify()).rejects.toThrow(/No such file/);
  await expect(plane("drop").check()).rejects.toThrow(/no keyword of nft/);
});
