import { type Kind, kinds, type Schema } from "./crds.ts";
import { code, page, table } from "./markdown.ts";

interface Field {
  readonly path: string;
  readonly schema: Schema;
  readonly required: boolean;
}

/** Every field below a schema, each before its own fields. */
function fieldsOf(parent: Schema, prefix = ""): Field[] {
  return Object.entries(parent.properties ?? {}).flatMap(([name, schema]) => {
    const path = `${prefix}${name}${schema.items ? "[]" : ""}`;
    const field = { path, schema, required: parent.required?.includes(name) ?? false };
    return [field, ...fieldsOf(schema.items ?? schema, `${path}.`)];
  });
}

function valuesOf({ type, enum: choices, items, maxItems, minimum, maximum }: Schema): string {
  if (choices) return choices.map(code).join(", ");
  if (items) return `up to ${maxItems} ${items.type}s`;
  return maximum === undefined ? type : `${minimum} to ${maximum}`;
}

function defaultOf({ schema, required }: Field): string {
  if (required) return "required";
  return code(typeof schema.default === "string" ? schema.default : (JSON.stringify(schema.default) ?? ""));
}

function section({ resource, schema: root, shortName }: Kind): string[] {
  const fields = fieldsOf(root);
  const refusals = [{ path: "metadata.name", schema: root }, ...fields].flatMap(({ path, schema }) =>
    ((schema.items ?? schema)["x-kubernetes-validations"] ?? []).map(({ message }) => [code(path), message]),
  );
  return [
    `## ${resource.kind}`,
    `${root.description} Short name: ${code(shortName)}.`,
    table(
      ["Field", "Values", "Default", "Meaning"],
      fields.map((field) => [
        code(field.path),
        valuesOf(field.schema),
        defaultOf(field),
        field.schema.description ?? "",
      ]),
    ),
    ...(refusals.length > 0 ? [table(["Field", "Rule that the API server enforces"], refusals)] : []),
  ];
}

export const crdsPage = () =>
  page(
    "pkg/apis",
    "# Custom resources",
    "These kinds are in `berth-ccm.dev/v1alpha1` and have no namespace. `kubectl get berth` lists them all, and [Secondary interfaces](../interfaces.md) shows their use.",
    ...kinds.flatMap(section),
  );
