import { Document } from "yaml";
import { z } from "zod";
import { interfacePolicySchema } from "../../pkg/apis/interface-policy.ts";
import { nodeInterfaceSetSchema } from "../../pkg/apis/node-interface-set.ts";
import { nodeNetworkConfigSchema } from "../../pkg/apis/node-network-config.ts";
import { interfacePolicies, nodeInterfaceSets, nodeNetworkConfigs } from "../../pkg/apis/resources.ts";
import type { Rule } from "../../pkg/apis/schema.ts";
import type { KubeObject } from "../../pkg/kube/objects.ts";
import type { Resource } from "../../pkg/kube/resources.ts";

/** The part of a CRD's OpenAPI schema that the reference page shows. */
export interface Schema {
  readonly type: string;
  readonly description?: string;
  readonly enum?: readonly string[];
  readonly default?: unknown;
  readonly minimum?: number;
  readonly maximum?: number;
  readonly maxItems?: number;
  readonly required?: readonly string[];
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly items?: Schema;
  readonly "x-kubernetes-validations"?: readonly Rule[];
}

export interface Kind {
  readonly resource: Resource<KubeObject>;
  readonly schema: Schema;
  readonly shortName: string;
  /** What `kubectl get` prints. Those with priority 1 need `-o wide`. */
  readonly columns: readonly { name: string; type: string; jsonPath: string; priority?: 1 }[];
}

function openAPI(source: z.ZodType): Schema {
  // As input, a field with a default is optional.
  return z.toJSONSchema(source, {
    target: "openapi-3.0",
    io: "input",
    override({ jsonSchema }) {
      // A CRD has no such keyword.
      delete jsonSchema.readOnly;
      // These bounds are the number type's, and would only clutter `kubectl explain`.
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  }) as Schema;
}

const ofCondition = (type: string, field: string) => `.status.conditions[?(@.type=="${type}")].${field}`;
const ready = { name: "Ready", type: "string", jsonPath: ofCondition("Ready", "status") };
const reason = { name: "Reason", type: "string", jsonPath: ofCondition("Ready", "reason") };
const message = { name: "Message", type: "string", jsonPath: ofCondition("Ready", "message"), priority: 1 } as const;
const age = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };

export const kinds: readonly Kind[] = [
  {
    resource: interfacePolicies,
    schema: openAPI(interfacePolicySchema),
    shortName: "ifpolicy",
    columns: [
      { name: "Valid", type: "string", jsonPath: ofCondition("Valid", "status") },
      ready,
      { name: "Nodes", type: "integer", jsonPath: ".status.matchedNodes" },
      { name: "Ready-Nodes", type: "integer", jsonPath: ".status.readyNodes" },
      reason,
      age,
      message,
    ],
  },
  {
    resource: nodeInterfaceSets,
    schema: openAPI(nodeInterfaceSetSchema),
    shortName: "ifset",
    columns: [
      ready,
      reason,
      age,
      { name: "Server", type: "string", jsonPath: ".spec.providerID", priority: 1 },
      message,
    ],
  },
  {
    resource: nodeNetworkConfigs,
    schema: openAPI(nodeNetworkConfigSchema),
    shortName: "nnc",
    columns: [
      ready,
      { name: "Requested", type: "integer", jsonPath: ".spec.requestedIPCount" },
      { name: "Assigned", type: "integer", jsonPath: ".status.assignedIPCount" },
      reason,
      age,
      { name: "Subnet", type: "string", jsonPath: ".status.subnet.cidr", priority: 1 },
      { name: "Port", type: "string", jsonPath: ".status.portID", priority: 1 },
      message,
    ],
  },
];

export function crdManifest({ resource: { apiVersion, kind, plural }, schema, shortName, columns }: Kind): string {
  const [group, version] = apiVersion.split("/");
  const properties = {
    apiVersion: { type: "string", description: `\`${apiVersion}\`.` },
    kind: { type: "string", description: `\`${kind}\`.` },
    metadata: { type: "object" },
    ...schema.properties,
  };
  const definition = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Cluster",
      names: { kind, plural, singular: kind.toLowerCase(), shortNames: [shortName], categories: ["berth"] },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: columns,
          schema: { openAPIV3Schema: { ...schema, properties } },
        },
      ],
    },
  };
  // kubectl reads YAML 1.1, in which more bare words are booleans.
  const document = new Document(definition, { aliasDuplicateObjects: false, compat: "yaml-1.1" });
  document.commentBefore = " Written by `npm run generate` from pkg/apis. Do not edit.";
  return document.toString({ lineWidth: 120 });
}
