import { writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { fc } from "../../test/support/seeded.ts";
import { among, problemsOf, sample } from "../../test/support/config-files.ts";
import { loadAgentConfig } from "./load-agent.ts";
import { loadConfig } from "./load.ts";

const loaders = {
  "01-password.conf": (cloudConfigFile) => loadConfig({ cloudConfigFile }, {}),
  "07-clouds.yaml": () => loadConfig({ cloudConfigFile: "07-use-clouds.conf" }, {}),
  "berth.yaml": (configFile) => loadConfig({ configFile }, {}),
  "controller.toml": (configFile) => loadConfig({ configFile }, {}),
  "agent.yaml": loadAgentConfig,
  "agent.toml": loadAgentConfig,
};
const clean = (name) => sample(name).replace("/etc/config/", "");
const load = (name, content) => among({ [name]: content }, () => loaders[name](name));

const savings = {
  "CRLF and a byte-order mark": (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`,
  "UTF-16": (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  "trailing blanks and no last newline": (text) => text.replaceAll("\n", " \t\n").trimEnd(),
  "upper-case keys": (text) => text.replaceAll(/^[ -]*[\w-]+(?= ?=|: )/gm, (key) => key.toUpperCase()),
  "no-break spaces": (text) => text.replaceAll(/^ *[\w-]+( ?= ?|: )/gm, (lead) => lead.replaceAll(" ", "\u00a0")),
};

describe.each(Object.keys(loaders))("%s", (name) => {
  it.each(Object.keys(savings))("reads the same with %s", async (saving) => {
    expect(await load(name, savings[saving](clean(name)))).toEqual(await load(name, clean(name)));
  });

  it("gives a result or a ConfigError, and shows no secret, however it is damaged", async () => {
    const text = clean(name);
    const damage = fc.tuple(fc.nat(text.length), fc.nat(3), fc.constantFrom("", ..."\"'\\[]{}:=#*&!|\t\n".split("")));
    await among({}, () =>
      fc.assert(
        fc.asyncProperty(damage, async ([at, cut, inserted]) => {
          writeFileSync(name, text.slice(0, at) + inserted + text.slice(at + cut));
          const said = await loaders[name](name).then(
            ({ warnings }) => warnings,
            (error) => error.problems ?? Promise.reject(error),
          );
          expect(said.join()).not.toMatch(/plainSample|00123456|staging-sample|toml-Sample|c2FtcGxl/);
        }),
        { numRuns: 200 },
      ),
    );
  }, 120_000);
});

describe("a secret in a bad line", () => {
  const secret = "Zq8xK2vT9mW4";
  it.each([
    ...["*", "!", "|", "@", '"\\q', "a: ", "["].map((lead) => [
      "07-clouds.yaml",
      `clouds:\n  production:\n    auth:\n      password: ${lead}${secret}`,
    ]),
    ["01-password.conf", `[Global]\npassword=abc\n${secret}==\n${secret}`],
    ["01-password.conf", `[Global]\npassword ${secret}\npassword: ${secret}\npassword="${secret}`],
    ["01-password.conf", `[Global]\nauth-url=https://u:${secret}@k.example.test`],
    ["berth.yaml", `gateway:\n  secretFile: ${secret}\n  secret: ${secret}\n  ${secret}:`],
    ["berth.yaml", secret],
    ["controller.toml", `[openstack.auth]\npassword = ${secret}`],
    ["controller.toml", `[openstack.auth]\npassword = "${secret}"\nusername = "open`],
    ["agent.toml", `shared-secret = "${secret}!"`],
  ])("is not repeated from %s: %j", async (name, text) => {
    expect((await problemsOf(load(name, text))).join().toLowerCase()).not.toContain(secret.slice(1).toLowerCase());
  });
});
