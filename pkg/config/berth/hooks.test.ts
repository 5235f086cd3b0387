import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { among, problemsOf } from "../../../test/support/config-files.ts";
import { repository } from "../../../test/support/paths.ts";
import { newSecret } from "../../../test/support/receiver.ts";
import { loadConfig } from "../load.ts";

const load = (yaml: string) =>
  among({ "b.yaml": yaml, secret: newSecret() }, () => loadConfig({ configFile: "b.yaml" }, {}));

test("the manual's example loads, with the defaults that it names", async () => {
  const [, example = ""] = /```yaml\n(.*?)```/s.exec(readFileSync(repository("docs/hooks.md"), "utf8")) ?? [];
  const { config } = await load(example.replace(/\/etc\/berth\/\S+/g, "secret"));
  expect(config.hooks).toMatchObject({
    beforeInitialize: [{ name: "inventory", timeoutMs: 10_000, failurePolicy: "Fail" }],
    beforeDelete: [{ name: "licences", timeoutMs: 30_000, failurePolicy: "Ignore" }],
  });
});

test("every mistake is listed, and no URL with it", async () => {
  const problems = await problemsOf(
    load(`hooks:
  beforeInitialise: []
  beforeDelete:
    - { name: a, url: "ftp://hooks.example.test/private", secretFile: secret, failurePolicy: Skip }
    - { name: a, url: "https://hooks.example.test/private", secretFile: absent, timout: 1s }
`),
  );
  const all = problems.join("\n");
  for (const part of ["beforeInitialize?", "[0].url", "[0].failurePolicy", "used twice", "no such file", "timeout?"]) {
    expect(all).toContain(part);
  }
  expect(all).not.toContain("private");
});
