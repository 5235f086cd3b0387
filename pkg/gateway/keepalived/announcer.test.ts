import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { frontend } from "../../../test/support/agent-fixtures.ts";
import { testEnvironment } from "../../../test/support/environment.ts";
import { tempDir } from "../../../test/support/process.ts";
import { systemClock } from "../../runtime/clock.ts";
import { withFailover } from "./announcer.ts";

const [A, B, C] = ["192.0.2.1", "192.0.2.2", "192.0.2.3"];
const on = (address, port = 80) => [frontend(port, { address })];
const tableOf = (services) => ({ nodes: [], services: new Map(Object.entries(services)) });
const changeOf = (services) => ({ services: tableOf(services).services });

/** A backup whose rules and reload command write what they are given to one journal. */
async function scene({ folder = tempDir(), clock = systemClock, settings = {} } = {}) {
  const path = (name) => join(folder, name);
  const note = async (what, { services }) => {
    if (existsSync(path("no-rules"))) throw new Error("the rules were refused");
    appendFileSync(path("journal"), `${what} ${[...services.keys()].join(" ")}\n`);
  };
  const rules = {
    replace: (table) => note("replace", table),
    update: (_table, change) => note("update", change),
    verify: async () => {},
  };
  const reload = `cd "$0"; echo reload $(grep -o '192[0-9.]*' file) >> journal
    if [ -e hang ]; then exec sleep 600; fi; [ ! -e no-reload ]`;
  const config = {
    interface: "lo",
    routerID: 1,
    priority: 100,
    intervalMs: 100,
    advertisedAddress: "198.51.100.1",
    configFile: path("file"),
    reloadCommand: ["sh", "-c", reload, folder],
    ...settings,
  };
  const plane = await withFailover(rules, config, testEnvironment(clock));
  return {
    folder,
    plane,
    set: (fault) => writeFileSync(path(fault), ""),
    clear: (name) => rmSync(path(name)),
    /** What has happened since the last call. */
    steps: () => {
      const lines = readFileSync(path("journal"), "utf8").split("\n").filter(Boolean);
      writeFileSync(path("journal"), "");
      return lines;
    },
  };
}

const table = tableOf({ a: on(A), b: on(B) });
const swap = changeOf({ b: on(C) });

async function serving(options = {}) {
  const made = await scene(options);
  await made.plane.replace(table);
  expect(made.steps()).toEqual(["replace a b", `reload ${A} ${B}`]);
  return made;
}

test("an address is withdrawn before its rules go, and announced after they have come", async () => {
  const { plane, steps } = await serving();
  await plane.update(table, swap);
  expect(steps()).toEqual([`reload ${A}`, "update b", `reload ${A} ${C}`]);
});

test("keepalived is reloaded only when the set of addresses changes, and once for many", async () => {
  const { plane, steps } = await serving();
  await plane.update(table, { nodes: ["10.0.0.1"], ...changeOf({ a: on(A, 81), c: on(B, 82) }) });
  await plane.update(tableOf({ a: on(A, 81), b: on(B), c: on(B, 82) }), changeOf({ b: [] }));
  await plane.replace(tableOf({ b: on(B), a: on(A) }));
  expect(steps()).toEqual(["update a c", "update b", "replace b a"]);
  await plane.update(table, changeOf({ a: [], b: [] }));
  await plane.update(tableOf({}), changeOf({ a: on(A), c: on(C) }));
  expect(steps()).toEqual(["reload", "update a b", "update a c", `reload ${A} ${C}`]);
});

test("when the rules are refused, a withdrawn address comes back and no new one is announced", async () => {
  const { plane, steps, set } = await serving();
  set("no-rules");
  await expect(plane.update(table, swap)).rejects.toThrow("the rules were refused");
  expect(steps()).toEqual([`reload ${A}`, `reload ${A} ${B}`]);
});

test("when keepalived fails, its file and the rules go back, and the next attempt reloads", async () => {
  const { plane, steps, set, clear } = await serving();
  await plane.update(table, changeOf({ c: on(A, 81) }));
  const present = tableOf({ a: on(A), b: on(B), c: on(A, 81) });
  set("no-reload");
  await expect(plane.update(present, changeOf({ d: on(C) }))).rejects.toThrow("sh failed (1)");
  expect(steps()).toEqual(["update c", "update d", `reload ${A} ${B} ${C}`, `reload ${A} ${B}`, "replace a b c"]);
  clear("no-reload");
  await plane.replace(present);
  expect(steps()).toEqual(["replace a b c", `reload ${A} ${B}`]);
});

test("a reload command that hangs times out, and the rules of the address stay", async () => {
  let longestMs = Number.POSITIVE_INFINITY;
  const clock = { ...systemClock, after: (ms, callback) => systemClock.after(Math.min(ms, longestMs), callback) };
  const { plane, steps, set } = await serving({ clock });
  set("hang");
  longestMs = 200;
  await expect(plane.update(table, swap)).rejects.toThrow("sh did not finish within");
  expect(steps()).not.toContain("update b");
});

test("a new process first withdraws what its predecessor announced and its own table lacks", async () => {
  const { folder } = await serving();
  const { plane, steps } = await scene({ folder });
  await plane.replace(tableOf({ a: on(A) }));
  expect(steps()).toEqual([`reload ${A}`, "replace a"]);
});

test("a file that something else has removed is noticed", async () => {
  const { plane, clear } = await serving();
  await plane.verify();
  clear("file");
  await expect(plane.verify()).rejects.toThrow("is not as it was written");
});

test("an interface that the host lacks is named at the start", async () => {
  await expect(scene({ settings: { interface: "absent0" } })).rejects.toThrow("failover.interface: absent0");
});
