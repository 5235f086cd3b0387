import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { stringify } from "yaml";
import { filesUnder, manual } from "../../hack/manual/files.ts";
import { blocksIn } from "../../hack/manual/markdown.ts";
import { managerSchema } from "../../pkg/config/berth/manager.ts";
import { loadConfig } from "../../pkg/config/load.ts";
import { loadAgentConfig } from "../../pkg/config/load-agent.ts";
import { controllers } from "../../pkg/controllers/all.ts";
import { divideControllers } from "../../pkg/manager/migration.ts";
import { certificate } from "../support/certificates.ts";
import { documents, render } from "../support/chart.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { installInterfaceAPI } from "../support/interface-api.ts";
import { repository } from "../support/paths.ts";
import { tempDir, tempFile } from "../support/process.ts";

interface Example {
  readonly language: string;
  readonly body: string;
}

const examples = [
  ...[...manual()].flatMap(([page, text]) =>
    blocksIn(text).map((block) => ({ ...block, place: `${page}:${block.line}` })),
  ),
  ...filesUnder("examples", /\.ya?ml$/).map((place) => ({
    place,
    language: "yaml",
    body: readFileSync(repository(place), "utf8"),
  })),
].filter(({ language }) => ["yaml", "yml", "ini", "toml"].includes(language));

/** What an example that shows only a part of the configuration may take for granted. */
const CLOUD_CONF = `[Global]
auth-url = https://keystone.example.test/v3
application-credential-id = id
application-credential-secret = secret
[LoadBalancer]
subnet-id = 5c1f0a52-7d3e-4b6a-9f10-0000000000a1
`;

let cluster: Cluster;
let pair: { cert: string; key: string };

beforeAll(async () => {
  [cluster, pair] = await Promise.all([startCluster(), certificate("CN=example")]);
  await installInterfaceAPI(cluster);
});

/** Makes the files that a text names in /etc/berth, elsewhere, and saves the text with their paths. */
function saved(name: string, text: string): string {
  const folder = tempDir();
  const moved = text.replace(/\/etc\/berth\/([\w.-]+)/g, (_, file: string) => {
    const content = { crt: pair.cert, key: pair.key }[file.split(".").at(-1)] ?? Buffer.alloc(32, 7).toString("base64");
    writeFileSync(join(folder, file), content);
    return join(folder, file);
  });
  return tempFile(name, moved);
}

async function withoutWarnings(loading: Promise<{ warnings: string[] }>) {
  const { warnings } = await loading;
  if (warnings.length > 0) throw new Error(warnings.join("\n"));
}

const load = (cloudConf: string, configFile?: string) =>
  withoutWarnings(loadConfig({ cloudConfigFile: saved("cloud.conf", cloudConf), configFile }, {}));

const dryRun = (...args: string[]) => cluster.kubectl(...args, "--dry-run=server");

async function checkObject(object) {
  const file = saved("example.yaml", stringify(object));
  if (object.kind === "LeaderMigrationConfiguration")
    return divideControllers({ all: controllers, selected: controllers }, { file, mainLease: "main" });
  // Multus's CRD is not here.
  if (object.kind === "NetworkAttachmentDefinition") return JSON.parse(object.spec.config);
  if (object.kind) return dryRun("create", "--validate=strict", "-f", file);
  if (object.secretFile) return withoutWarnings(loadAgentConfig(file));
  if (Object.keys(object).some((key) => key in managerSchema.shape)) return load(CLOUD_CONF, file);
  // The guide's own ID is invalid on purpose, so that nobody copies it.
  if (object.clusterID)
    return Promise.all([render({ ...object, clusterID: "example" }), object.config && checkObject(object.config)]);
  if (object.spec?.template) return checkObject(wholeDeployment(object.spec));
  throw new Error("this is no example that the test knows: give it apiVersion and kind, or teach the test");
}

/** The migration guides show only the fields of a Deployment that change. */
function wholeDeployment({ template, ...spec }) {
  const labels = { app: "example" };
  const containers = template.spec.containers.map((container) => ({ name: "example", ...container }));
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "example" },
    spec: {
      selector: { matchLabels: labels },
      ...spec,
      template: { metadata: { labels }, ...template, spec: { ...template.spec, containers } },
    },
  };
}

async function check({ language, body }: Example): Promise<void> {
  if (language === "toml") await load(CLOUD_CONF, saved("example.toml", body));
  else if (language === "ini") await load(body.includes("[Global]") ? body : CLOUD_CONF + body);
  else for (const object of documents(body)) await checkObject(object);
}

it("finds the manual's examples", () => {
  expect(examples.map(({ place }) => place.split(":")[0])).toEqual(
    expect.arrayContaining(["docs/configuration.md", "docs/interfaces.md", "docs/install.md"]),
  );
});

it.each(examples)("accepts the example at $place", async (example) => {
  await expect(check(example)).resolves.toBeUndefined();
});

it.each([
  ["yaml", "{ apiVersion: v1, kind: ConfigMap, metadata: { name: a }, date: {} }", /unknown field "date"/],
  [
    "yaml",
    "{ apiVersion: berth-ccm.dev/v1alpha1, kind: InterfacePolicy, metadata: { name: a }, spec: {} }",
    /Required value/,
  ],
  ["yaml", "nodeLifecycle: { deleteNode: false }", /did you mean deleteNodes/],
  ["yaml", "{ secretFile: /etc/berth/secret, masquerade: perhaps }", /expected true or false/],
  ["yaml", "{ clusterID: a, replica: 1 }", /replica/],
  ["yaml", "ingress: []", /no example that the test knows/],
  ["ini", "[Route]\nrouter = a\n", /router/],
])("refuses the %s example %j", async (language, body, reason) => {
  await expect(check({ language, body })).rejects.toThrow(reason);
});
