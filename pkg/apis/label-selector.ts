import { z } from "zod";
import { list, rules, text } from "./schema.ts";

const labelValue = z.string().max(63);

const requirement = z
  .object({
    key: text(317).describe("The label's key."),
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]).describe("How the label relates to `values`."),
    values: list(labelValue, 256).exactOptional().describe("At least one for `In` and `NotIn`, otherwise none."),
  })
  .readonly()
  .meta(
    rules({
      rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      message: "In and NotIn need values; Exists and DoesNotExist take none",
    }),
  );

export const labelSelector = z
  .object({
    matchLabels: z
      .record(z.string(), labelValue)
      .readonly()
      .meta({ maxProperties: 32 })
      .exactOptional()
      .describe("Labels that must all be present, with these values."),
    matchExpressions: list(requirement, 32).exactOptional().describe("Requirements that must all be met."),
  })
  .readonly()
  .meta({
    "x-kubernetes-map-type": "atomic",
    // Were unknown fields dropped, as is usual, a mistyped selector would become `{}` and select every Node.
    "x-kubernetes-preserve-unknown-fields": true,
    ...rules({
      rule: "size(dyn(self)) == (has(self.matchLabels) ? 1 : 0) + (has(self.matchExpressions) ? 1 : 0)",
      message: "takes only matchLabels and matchExpressions; put labels under matchLabels",
    }),
  });
