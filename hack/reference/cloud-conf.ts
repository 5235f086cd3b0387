import type { Key } from "../../pkg/config/cloud/key-types.ts";
import { cloudKeys, foreignSections, inTreeKeys } from "../../pkg/config/cloud/keys.ts";
import { code, page, table } from "./markdown.ts";

const NOTES = {
  Global: "[Configuration](../configuration.md#cloudconf) says which keys make a login.",
  LoadBalancer: "Defaults for Octavia Services. [Annotations](annotations.md) override many of them.",
  LoadBalancerClass:
    "A preset that a Service picks with the `class` annotation. It is unrelated to `spec.loadBalancerClass`.",
  Networking: "See [Nodes](../nodes.md). Repeat a list's key for each item.",
};

function section([name, keys]: [string, Record<string, Key<unknown>>]) {
  const rows = Object.entries(keys).map(([key, { type, choices, default: fallback, meaning }]) => [
    code(key),
    choices?.map(code).join(", ") ?? type,
    code(fallback),
    meaning,
  ]);
  const heading = `## [${name === "LoadBalancerClass" ? `${name} "name"` : name}]`;
  return [heading, NOTES[name] ?? [], table(["Key", "Value", "Default", "Meaning"], rows)].flat();
}

export const cloudConfPage = () =>
  page(
    "pkg/config/cloud/keys.ts",
    "# cloud.conf keys",
    "[Configuration](../configuration.md#cloudconf) describes the syntax. An empty text unsets a key, default and all.",
    ...Object.entries(cloudKeys).flatMap(section),
    "## Keys of the in-tree provider",
    table(
      ["Section", "Key", "What berth does"],
      Object.entries(inTreeKeys).flatMap(([name, keys]) =>
        Object.entries(keys).map(([key, effect]) => [code(`[${name}]`), code(key), effect]),
      ),
    ),
    `Other plugins share the file, so ${foreignSections.map((name) => code(`[${name}]`)).join(", ")} and \`[Global "name"]\` draw no warning.`,
    `Unlike the in-tree provider, berth serves load balancers without a \`[LoadBalancer]\` section, and asks for the \`amphora\`
provider unless \`lb-provider\` is set or empty.`,
  );
