import { expect, test } from "vitest";
import { among, problemsOf } from "../../../test/support/config-files.ts";
import { loadConfig } from "../load.ts";
import { nodeSync } from "./node-sync.ts";

const complaints = (section: object) => nodeSync.safeParse(section).error?.issues.map(({ message }) => message);

test.each([
  "kubernetes.io",
  "node-restriction.kubernetes.io",
  "*.kubernetes.io",
  "*.a.k8s.io",
  "cluster.x-k8s.io",
  "berth-ccm.dev",
  "tag.berth-ccm.dev",
  "*.io",
  "*.dev",
])("the prefix %s is reserved", (prefix) => {
  expect(complaints({ allowedPrefixes: [prefix] })).toEqual([expect.stringContaining("a domain of your own")]);
});

test.each(["*", "", "Example.com", "example.com/", "*example.com", "a.*.com"])("%j is no prefix", (prefix) => {
  expect(complaints({ allowedPrefixes: [prefix] })).toEqual([expect.stringContaining("expected a domain")]);
});

test.each(["control-plane", "master", "Master"])("the role %s is reserved", (role) => {
  expect(complaints({ allowedRoles: [role] })).toEqual([expect.stringContaining("control plane")]);
});

test("domains that only resemble reserved ones are allowed", () => {
  const allowedPrefixes = ["notkubernetes.io", "*.myk8s.io", "k8s.io.example.com"];
  expect(nodeSync.parse({ allowedPrefixes, interval: "5s" })).toMatchObject({ allowedPrefixes, intervalMs: 5000 });
});

test("a file that opens reserved keys is refused line by line, even with sync off", async () => {
  const text = "nodeSync:\n  allowedPrefixes: [example.com, k8s.io]\n  allowedRoles: [master]\n";
  expect(await problemsOf(among({ "b.yaml": text }, () => loadConfig({ configFile: "b.yaml" }, {})))).toEqual([
    expect.stringMatching(/^b.yaml:2: nodeSync.allowedPrefixes\[1\]: covers keys/),
    expect.stringMatching(/^b.yaml:3: nodeSync.allowedRoles\[0\]: would let/),
  ]);
});
