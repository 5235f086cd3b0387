import { z } from "zod";
import type { KubeObject } from "../kube/objects.ts";
import { addressing, deletionPolicy, deviceKind, scalerFields, vnicType } from "./interface-fields.ts";
import { labelSelector } from "./label-selector.ts";
import { defaultRdmaShares } from "./resources.ts";
import { conditions, keyedBy, list, observedGeneration, type Rule, rules, text } from "./schema.ts";

/** Also refuses to add or remove the field. CEL's shorter `self.?field` has no size, and so exceeds the cost budget. */
function immutable(path: string): Rule {
  const [field] = path.split(".");
  return {
    rule: `has(self.${field}) ? has(oldSelf.${field}) && self.${path} == oldSelf.${path} : !has(oldSelf.${field})`,
    message: `${path} cannot be changed; to replace the NIC, give the entry a new name`,
    fieldPath: `.${path}`,
  };
}

const reference = z
  .object({
    id: text(64).optional().describe("Its ID in the cloud."),
    name: text(255).optional().describe("Its name in the cloud. No match, or several, makes the policy invalid."),
  })
  .readonly()
  .meta(rules({ rule: "has(self.id) != has(self.name)", message: "set exactly one of id and name" }));

const resourceName = text(253).meta(
  rules(
    {
      rule: "self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')",
      message: "must be a domain, a slash and a name of at most 63 characters, such as example.com/rdma",
    },
    {
      rule: "!self.contains('kubernetes.io/') && !self.startsWith('requests.')",
      message: "Kubernetes reserves kubernetes.io/ and the prefix requests.; use a domain of your own",
    },
  ),
);

const device = z
  .object({
    kind: deviceKind,
    resourceName: resourceName.describe("The extended resource that pods ask for, such as `berth-ccm.dev/rdma`."),
    shares: z
      .int()
      .min(1)
      .max(1000)
      .optional()
      .describe(
        `How many containers may use each device at once: ${defaultRdmaShares} for RDMA if unset, always 1 for VFIO.`,
      ),
  })
  .readonly()
  .meta(
    rules({
      rule: "self.kind != 'VFIO' || !has(self.shares) || self.shares == 1",
      message: "a VFIO device cannot be shared; remove shares, or raise count for more devices",
      fieldPath: ".shares",
    }),
  );

const podIPs = z
  .object({
    mode: scalerFields.mode.default("Dynamic"),
    batchSize: scalerFields.batchSize.default(16),
    minFreePercent: scalerFields.minFreePercent.default(50),
    maxIPs: scalerFields.maxIPs.default(250),
  })
  .readonly()
  .meta(
    rules({
      rule: "oldSelf.mode != 'Static' || self.maxIPs == oldSelf.maxIPs",
      message: "a Static pool is never resized; to replace it, give the entry a new name",
      fieldPath: ".maxIPs",
    }),
  );

const poolNeeds = (condition: string, field: string, message: string): Rule => ({
  rule: `!has(self.podIPs) || ${condition}`,
  message,
  fieldPath: `.${field}`,
});

const entryName = text(63).meta(
  rules({
    rule: "self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",
    message: "must be lower-case letters, digits and hyphens, and start and end with a letter or digit",
  }),
);

const entry = z
  .object({
    name: entryName.describe("Names the entry's slots: `<policy>/<name>/<n>`, from 0. A new name replaces the NICs."),
    count: z.int().min(1).max(16).default(1).describe("How many such NICs each Node gets."),
    network: reference.optional().describe("The network of the ports. Set this or `subnet`."),
    subnet: reference.optional().describe("The subnet that gives each port its address. Set this or `network`."),
    securityGroups: list(reference, 16)
      .optional()
      .describe("Kept in sync on created ports. The project's default group if unset."),
    portSecurity: z
      .boolean()
      .optional()
      .describe(
        "Whether the cloud filters the ports' traffic; as the network does if unset. `false` excludes `securityGroups`.",
      ),
    vnicType: vnicType.default("normal"),
    source: z
      .enum(["Create", "Adopt", "AdoptOrCreate"])
      .default("Create")
      .describe("Whether to create ports, to use those that the server already has, or to create only what it lacks."),
    adoptTags: list(text(255), 16).optional().describe("Only a port with all of these tags is adopted."),
    mtu: z
      .int()
      .min(68)
      .max(65_535)
      .optional()
      .describe("The link's MTU; the network's if unset. More than the network's makes the policy invalid."),
    addressing: addressing.default("Static"),
    device: device.optional().describe("Offers each NIC to pods through the kubelet."),
    podIPs: podIPs.optional().describe("Gives the Node's pods addresses of this NIC's subnet, which must be IPv4."),
    deletionPolicy: deletionPolicy.default("Delete"),
  })
  .readonly()
  .meta(
    rules(
      { rule: "has(self.network) != has(self.subnet)", message: "set exactly one of network and subnet" },
      {
        rule: "!has(self.portSecurity) || self.portSecurity || !has(self.securityGroups) || size(self.securityGroups) == 0",
        message: "security groups need port security; remove securityGroups or portSecurity: false",
        fieldPath: ".securityGroups",
      },
      {
        rule: "self.source != 'Create' || !has(self.adoptTags) || size(self.adoptTags) == 0",
        message: "adoptTags has no effect with source Create; set source to Adopt or AdoptOrCreate",
        fieldPath: ".adoptTags",
      },
      poolNeeds("has(self.subnet)", "subnet", "podIPs needs a subnet; name one in place of the network"),
      poolNeeds("self.source == 'Create'", "source", "podIPs changes the port, so source must be Create"),
      poolNeeds("self.count == 1", "count", "a Node has one pool, so podIPs needs count 1"),
      poolNeeds("!has(self.device)", "device", "a pool's NIC cannot be a device too; give each its own entry"),
      poolNeeds(
        "self.addressing == 'Static'",
        "addressing",
        "the Node routes for its pods, so podIPs needs addressing Static",
      ),
      ...["network", "subnet", "vnicType", "source", "device.kind", "podIPs.mode"].map(immutable),
    ),
  );

const spec = z
  .object({
    nodeSelector: labelSelector.describe("The Nodes that get the interfaces. `{}` selects every Node."),
    interfaces: list(entry, 16)
      .meta({
        ...keyedBy("name"),
        ...rules({
          rule: "size(self.filter(entry, has(entry.podIPs))) <= 1",
          message: "a Node has one pool, so only one entry may have podIPs",
        }),
      })
      .describe(
        "The NICs of each selected Node. An entry's `network`, `subnet`, `vnicType`, `source`, `device.kind` and `podIPs.mode` cannot be changed.",
      ),
  })
  .readonly();

const status = z
  .object({
    observedGeneration,
    matchedNodes: z.int().min(0).optional().describe("How many Nodes the selector matches."),
    readyNodes: z.int().min(0).optional().describe("How many of them have all of this policy's interfaces ready."),
    conditions: conditions.describe(
      "`Valid`: the policy fits the cloud; while it does not, nothing changes on Nodes. `Ready`: every matched Node is ready.",
    ),
  })
  .readonly();

export const interfacePolicySchema = z
  .object({
    spec: spec.describe("Which Nodes get which interfaces."),
    status: status.optional().describe("Written by the controller."),
  })
  .readonly()
  .meta({
    description: "Gives the selected Nodes secondary network interfaces. Policies add up.",
    ...rules({
      rule: "size(self.metadata.name) <= 63",
      message: "a policy's name has at most 63 characters, as it is part of each port's name",
    }),
  });

/** As the API server sends it, with the defaults filled in. */
export type InterfacePolicy = KubeObject & z.infer<typeof interfacePolicySchema>;
export type InterfaceEntry = z.infer<typeof entry>;
