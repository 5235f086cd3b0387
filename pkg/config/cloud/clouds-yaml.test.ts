import { describe, expect, it } from "vitest";
import { among, problemsOf } from "../../../test/support/config-files.ts";
import { loadConfig } from "../load.ts";

const entry = (more = "", name = "prod") =>
  `clouds:\n  ${name}:\n    auth: { auth_url: "https://k.example.test", user_id: u, password: p, project_id: i }\n    ${more}\n`;

async function load(files, keys = "use-clouds=true", env = {}) {
  const { config, warnings } = await among({ ...files, "c.conf": `[Global]\n${keys}` }, () =>
    loadConfig({ cloudConfigFile: "c.conf" }, env),
  );
  return { ...config.openstack?.auth, warnings };
}

describe("clouds.yaml", () => {
  it("layers the profile, the entry, secure.yaml and cloud.conf, weakest first", async () => {
    const files = {
      "clouds-public.yaml": "public-clouds:\n  acme: { region_name: r, interface: admin, auth: { project_id: weak } }",
      "clouds.yml": entry("profile: acme"),
      "home/.config/openstack/secure.yaml": "clouds:\n  prod:\n    auth: { password: strong, user_id: middling }",
    };
    expect(await load(files, "use-clouds\ncloud=prod\nuser-id=strongest\nregion=", { HOME: "home" })).toMatchObject({
      region: "r",
      interface: "admin",
      scope: { id: "i" },
      identity: { user: { id: "strongest" }, password: "strong" },
      warnings: [],
    });
  });

  it("takes the file and the entry from the environment", async () => {
    const files = { "x.yaml": `${entry()}  other: { auth: { auth_url: "https://o.example.test", token: t } }` };
    expect(await load(files, undefined, { OS_CLIENT_CONFIG_FILE: "x.yaml", OS_CLOUD: "other" })).toMatchObject({
      identity: { token: "t" },
    });
  });

  it("warns when it falls back from a missing file", async () => {
    expect((await load({ "clouds.yaml": entry() }, "use-clouds\nclouds-file=gone.yaml")).warnings).toEqual([
      "c.conf:3: clouds-file: gone.yaml does not exist, so clouds.yaml is used; correct the path",
    ]);
  });

  it("is read when cloud.conf only names a cloud", async () => {
    expect(await load({ "clouds.yaml": entry() }, "cloud=prod")).toMatchObject({ identity: { password: "p" } });
  });

  it.each([
    ["verify: False", { tls: { insecure: true } }],
    ["verify: true", { tls: { insecure: false } }],
    ["regions: [one]", { region: "one" }],
    ["regions: [{ name: one }]", { region: "one" }],
    ["regions: [one, two]", { region: undefined, warnings: [expect.stringMatching(/lists several regions/)] }],
    ["region_name: null", { region: undefined }],
    ["<<: { region_name: merged }", { region: "merged" }],
    ["interface: admin\n    endpoint_type: internalURL", { interface: "internal" }],
    ["network_endpoint_override: https://n.example.test", { endpoints: { network: "https://n.example.test" } }],
  ])("honours %j", async (line, expected) => {
    expect(await load({ "clouds.yaml": entry(line) })).toMatchObject(expected);
  });

  it("names mistakes by its own lines and keys", async () => {
    const text = entry("verify: maybe").replace("project_id", "project_name");
    expect(await problemsOf(load({ "clouds.yaml": text }))).toEqual([
      "clouds.yaml:3: clouds.prod.auth.project_name: needs the project's domain; set project_domain_name or project_domain_id, or use project_id",
      'clouds.yaml:4: clouds.prod.verify: expected true or false, not "maybe"',
    ]);
  });

  it("lists its entries when the one asked for is not among them", async () => {
    expect(await problemsOf(load({ "clouds.yaml": entry("", "OVH-gra7") }, "use-clouds\ncloud=dev"))).toEqual([
      expect.stringMatching(/has no entry "dev".*\(OVH-gra7\)/),
    ]);
  });
});
