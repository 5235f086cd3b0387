import { beforeAll, expect, test } from "vitest";
import { gatewayConfig } from "../support/ccm.ts";
import { nameOf } from "./calls.ts";
import { localPlayer } from "./players.ts";
import { formatPoint, parsePoint, pointsOf, sample } from "./points.ts";
import type { Outcome } from "./replay.ts";
import type { Scenario, Step } from "./scenario.ts";

const oneService = (step: Partial<Step> = {}): Scenario => ({
  name: "one-service",
  async arrange(stage) {
    const { cloud, kube } = stage;
    await kube.createNode("n1", { initialized: true, internalIP: "10.0.200.1" });
    return {
      berth: { flags: ["--controllers=service"], config: gatewayConfig(cloud, [await stage.gateway()]) },
      steps: [{ name: "create", act: () => kube.createService("web"), until: () => kube.addressOf("web"), ...step }],
    };
  },
});

const CREATE_PORT = "1:neutron:POST:/ports:1";
const NEW_SERVICE = "1:kube:ADDED:/services:1";

const play = localPlayer();
const strike = (call: string, fault: string) =>
  play(oneService(), { point: parsePoint(`one-service:${call}:${fault}`) });
let clean: Outcome;

/** The journal's lines from the fault on, each with its time in seconds. */
const aftermath = ({ journal }: Outcome) =>
  journal
    .slice(journal.findIndex((line) => line.includes("FAULT")))
    .map((line) => ({ at: Number.parseFloat(line), line }));
const first = (outcome: Outcome, pattern: RegExp) => aftermath(outcome).find(({ line }) => pattern.test(line));

beforeAll(async () => {
  clean = await play(oneService());
});

test("a replay makes the same calls and the same resources each time", async () => {
  const [one, other] = [await strike(CREATE_PORT, "lost-reply"), await strike(CREATE_PORT, "lost-reply")];
  expect(one.struck).toBe(true);
  expect(other.calls.map(nameOf)).toEqual(one.calls.map(nameOf));
  expect(other.state.cloud.ports.map(({ id }) => id)).toEqual(one.state.cloud.ports.map(({ id }) => id));
});

test("a fault whose call never comes has not struck", async () => {
  expect(await strike("1:neutron:POST:/ports:9", "503")).toMatchObject({ struck: false, failures: [] });
});

test("a step that never ends fails the replay", async () => {
  expect((await play(oneService({ until: () => false }))).failures).toEqual(['stuck: the step "create" does not end']);
});

test.each([
  ["crash-before", undefined],
  ["crash-after", expect.anything()],
])("after a %s, nothing more is heard of the instance", async (fault, heard) => {
  const outcome = await strike(CREATE_PORT, fault);
  expect(first(outcome, /berth-1 .*POST:\/ports:1 -> 201/)).toEqual(heard);
  expect(aftermath(outcome).findLast(({ line }) => line.includes("berth-1")).line).toMatch(/is killed$/);
  expect(first(outcome, /berth-2 .*Serving \{/)).toBeDefined();
});

test("a late write lands after berth has given up on it", async () => {
  const outcome = await strike(CREATE_PORT, "late-write");
  const gaveUp = first(outcome, /did not finish within/);
  expect(first(outcome, /POST:\/ports:1 -> 201/).at).toBeGreaterThan(gaveUp.at);
});

test("an expired token makes berth log in again", async () => {
  const outcome = await strike(CREATE_PORT, "expired-token");
  expect(aftermath(outcome)[1].line).toContain("keystone:POST:/auth/tokens:1 -> 201");
});

test("a stale watch hides a change for over a minute, and a broken one forces a list", async () => {
  expect(first(await strike(NEW_SERVICE, "stale-watch"), /POST:\/ports/).at).toBeGreaterThan(60);
  expect(first(await strike(NEW_SERVICE, "broken-watch"), /1:kube:GET:\/services:1 -> 200/)).toBeDefined();
});

test("a deposed leader writes while its successor leads, until the election ends it", async () => {
  const outcome = await strike(CREATE_PORT, "deposed");
  const moments = [/berth-2 .*Became the leader/, /berth-1 .*POST:\/ports.* -> 201/, /berth-1 +exits: lost the Lease/];
  const [tookOver, wrote, exited] = moments.map((pattern) => first(outcome, pattern).at);
  expect(wrote).toBeGreaterThan(tookOver);
  expect(exited).toBeGreaterThan(wrote);
  expect(exited - wrote).toBeLessThan(10);
});

test("a point reads back from its printed form, and a sample follows from its seed", () => {
  const points = pointsOf("one-service", clean.calls);
  expect(points.map(formatPoint)).toContain(`one-service:${CREATE_PORT}:crash-after`);
  expect(points.map(formatPoint).map(parsePoint)).toEqual(points);
  expect(sample(points, 20, "a")).toEqual(sample(points, 20, "a"));
  expect(sample(points, 20, "a")).not.toEqual(sample(points, 20, "b"));
  expect(sample(points, 10_000, "a")).toHaveLength(points.length);
  expect(() => parsePoint("one-service:1:neutron:POST:/ports:1:fire")).toThrow(/is no point/);
});
