import { type Annotation, annotations, PREFIX } from "../../pkg/providers/openstack/octavia/model/annotations.ts";
import { code, page, table } from "./markdown.ts";
import { ownNames } from "./own-names.ts";

function fallbackOf({ key, fallback, class: preset }: Annotation<unknown>) {
  if (key === undefined) return code(JSON.stringify(fallback) ?? "");
  return `${preset === "yields" ? "the class, then " : ""}key ${code(key)}`;
}

function row(annotation: Annotation<unknown>) {
  const { name, kind, meaning, once, emptyCancels, class: preset } = annotation;
  const notes = [
    preset === "wins" && "The class wins over it",
    emptyCancels && "Empty cancels the key",
    once && "**Once**",
  ];
  const sentences = [meaning, ...notes].filter(Boolean).join(". ");
  return [code(name.replace(PREFIX, "")), kind.expected, fallbackOf(annotation), sentences];
}

export const annotationsPage = () =>
  page(
    "pkg/providers/openstack/octavia/model/annotations.ts and hack/reference/own-names.ts",
    "# Annotations and labels",
    ...ownNames(),
    "## Octavia Services",
    `A name without a slash has the prefix \`${PREFIX}\`. Keys are those of [\`[LoadBalancer]\`](cloud-conf.md#loadbalancer),
and the class is the \`[LoadBalancerClass]\` that \`class\` names. An empty value counts as absent, unless the table says otherwise.
**Once** means that a change after the load balancer was made has no effect.`,
    table(["Annotation", "Value", "Without it", "Meaning"], Object.values(annotations).map(row)),
    `The three \`floating-subnet\` settings come together from the first that has any of them: the class, the annotations, or
\`[LoadBalancer]\`. There, an ID wins over a name and tags. A glob knows \`*\`, \`?\`, \`[a-z]\` and \`{a,b}\`.`,
    "### HTTP on some ports only",
    "This adds `X-Forwarded-For` on port 80, and passes TLS through on 443:",
    `\`\`\`yaml
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    ${annotations.forwardedFor.name}: "true"
    ${annotations.httpPorts.name}: "80"
spec:
  type: LoadBalancer
  ports:
    - { name: http, port: 80 }
    - { name: https, port: 443 }
\`\`\``,
    "### Mistakes",
    `A bad value gets a Warning event and a condition that name it and what is accepted, and the load balancer stays as it was.
That includes \`"True"\` and \`"yes"\`, which openstack-cloud-controller-manager takes for the default without a word.
An unknown name is ignored, with a Warning that gives the nearest known one.`,
  );
