import { expect, test } from "vitest";
import { stringify } from "yaml";
import { among, problemsOf } from "../../../test/support/config-files.ts";
import { newSecret } from "../../../test/support/receiver.ts";
import { selects } from "../../kube/selector.ts";
import { labelSelector } from "../label-selector.ts";
import { loadConfig } from "../load.ts";

const ops = { name: "ops", url: "https://hooks.example.test/k8s?token=s3cret", secretFile: "./key" };

function load(...sinks: object[]) {
  const files = { "b.yaml": stringify({ notifications: { sinks } }), key: newSecret(), weak: "whsec_s3cretAA" };
  return among(files, () => loadConfig({ configFile: "b.yaml" }, {}));
}

test("a sink takes every Node event by default, and a type may have its prefix", async () => {
  const { config } = await load(ops, { ...ops, name: "pager", events: ["dev.berth-ccm.node.down"] });
  const events = ["node.initialized", "node.ready", "node.down", "node.shutdown", "node.deleted"];
  expect(config.notifications).toMatchObject({
    downAfterMs: 30_000,
    loadIntervalMs: 180_000,
    sinks: [{ ...ops, events, timeoutMs: 15_000 }, { events: ["node.down"] }],
  });
});

test.each([
  [{ name: "ops" }, /name: is used twice/],
  [{ name: "Ops Team" }, /name: expected a name/],
  [{ url: "ftp://hooks.example.test/s3cret" }, /url: expected a URL/],
  [{ url: "https://me:s3cret@hooks.example.test" }, /url: expected a URL/],
  [{ secretFile: "./weak" }, /secretFile: .*openssl rand/],
  [{ secretFile: "whsec_s3cret" }, /secretFile: .*no such file/],
  [{ caFile: "./key" }, /caFile: holds no certificate/],
  [{ events: ["node.up"] }, /events\[0\]: expected node.initialized or/],
  [{ events: [] }, /events: is empty/],
  [{ nodeSelector: { pool: "gpu" } }, /nodeSelector: expected a label selector/],
  [{ nodeSelector: "pool: gpu" }, /nodeSelector: expected a label selector/],
])("a sink with %j is refused, and no secret is repeated", async (change, problem) => {
  const problems = await problemsOf(load(ops, { ...ops, name: "second", ...change }));
  expect(problems).toEqual([expect.stringMatching(problem)]);
  expect(problems[0]).not.toContain("s3cret");
});

test.each([
  ["pool=gpu", true],
  ["pool == cpu", false],
  ["pool!=gpu", false],
  ["zone!=a", true],
  ["pool in (cpu, gpu), !spot", true],
  ["pool notin (cpu,gpu)", false],
  ["example.com/role=,pool", true],
  ["pool,constructor", false],
])("the selector %s gives %s", (text, expected) => {
  const selector = labelSelector.read(text);
  expect(selector).toBeDefined();
  expect(selects(selector, { pool: "gpu", "example.com/role": "" })).toBe(expected);
});
