import { expect, test } from "vitest";
import { frontend } from "../../../test/support/agent-fixtures.ts";
import type { Frontend, Table } from "../../wire/table.ts";
import { AddressUse } from "../address-use.ts";
import type { Change } from "../dataplane.ts";
import { disjointRanges, overlap } from "../../net/ranges.ts";
import * as scripts from "./scripts.ts";

const replaceScript = (name: string, table: Table) => scripts.replaceScript(name, table, true);
const updateScript = (table: Table, change: Change) =>
  scripts.updateScript("berth", table, change, new AddressUse(table).plan(table, change));
const to = (...addresses: string[]) =>
  frontend(80, { backends: { kind: "endpoints", endpoints: addresses.map((address) => ({ address, port: 8080 })) } });
const servicesOf = (one: Frontend) => new Map([["a/web", [one]]]);

test("replacing one backend touches one element, however large the table", () => {
  const services = servicesOf(to("10.2.0.1", "10.2.0.2"));
  for (let port = 1000; port < 2000; port++) services.set(`a/s${port}`, [frontend(port)]);
  const change = { services: servicesOf(to("10.2.0.1", "10.2.0.3")) };
  expect(updateScript({ nodes: ["10.2.0.9"], services }, change)).toBe(
    "delete element inet berth backend4 { 10.100.0.1 . tcp . 80 . 65537 }\n" +
      "add element inet berth backend4 { 10.100.0.1 . tcp . 80 . 65537 : 10.2.0.3 . 8080 }\n",
  );
});

test("a new node touches no frontend", () => {
  const present = { nodes: ["10.2.0.1"], services: servicesOf(frontend(80)) };
  const script = updateScript(present, { nodes: ["10.2.0.1", "10.2.0.2"], services: new Map() });
  expect(script.match(/.* element .*/g)).toEqual(["add element inet berth node4 { 65537 : 10.2.0.2 }"]);
});

test("a policy that all backends share is stored once, and a change to it touches only the range that differs", () => {
  const admitting = (...allowed: string[]) => {
    const endpoints = ["10.2.0.1", "10.2.0.2"].map((address) => ({ address, port: 8080, allowed }));
    return servicesOf(frontend(80, { backends: { kind: "endpoints", endpoints } }));
  };
  const change = { services: admitting("10.1.0.0/24", "10.9.0.0/16") };
  expect(updateScript({ nodes: [], services: admitting("10.1.0.0/24") }, change)).toBe(
    "add element inet berth port_ranges4 { 10.100.0.1 . tcp . 80 . 10.9.128.0 }\n",
  );
});

test("no text becomes a command, even if it got past the wire", () => {
  const text = "10.0.0.1\nflush ruleset";
  const empty = { nodes: [], services: new Map() };
  expect(() => replaceScript(text, empty)).toThrow(/is not a table's name/);
  expect(() => replaceScript("berth", { ...empty, nodes: [text] })).toThrow(/is not an IP address/);
  const backends = { kind: "endpoints", endpoints: [{ address: "10.2.0.1", port: 80, allowed: [text] }] };
  for (const fields of [
    { backends },
    { address: text },
    { protocol: text },
    { port: text },
    { sourceRanges: [text] },
    to(text),
  ]) {
    const services = servicesOf(frontend(80, fields as Partial<Frontend>));
    expect(() => replaceScript("berth", { nodes: [], services })).toThrow(/is not a/);
  }
});

test("ranges inside others and of the other family are dropped, and neighbours stay", () => {
  const ranges = ["10.1.0.7/32", "fd00::/8", "10.1.1.0/24", "10.1.0.0/25", "10.1.0.0/24", "10.1.0.0/24", "9.0.0.0/8"];
  expect(disjointRanges(ranges, "IPv4")).toEqual(["9.0.0.0/8", "10.1.0.0/24", "10.1.1.0/24"]);
});

test("the overlap of two lists is what both hold", () => {
  const ranges = overlap(["10.0.0.0/8", "192.0.2.7/32", "fd00::/8"], ["10.1.0.0/16", "192.0.2.0/24", "11.0.0.0/8"]);
  expect(ranges.sort()).toEqual(["10.1.0.0/16", "192.0.2.7/32"]);
});
