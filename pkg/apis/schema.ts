/** The parts that every kind's schema is built from. What `.meta()` holds goes into the CRD as it is. */
import { z } from "zod";
import { limits } from "./resources.ts";

/** A CEL expression that the API server enforces, and what it answers if the expression is false. */
export interface Rule {
  readonly rule: string;
  readonly message: string;
  /** The field that the answer names, relative to the value that bears the rule. */
  readonly fieldPath?: string;
}

export const rules = (...all: readonly Rule[]) => ({ "x-kubernetes-validations": all });

/** The API server then refuses duplicates, and matches an item with its old self by this key. */
export const keyedBy = (key: string) => ({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key] });

export const text = (maxLength: number) => z.string().min(1).max(maxLength);

export const list = <Item extends z.ZodType>(item: Item, maxItems: number) => z.array(item).max(maxItems).readonly();

export const timestamp = z.string().meta({ format: "date-time" });

const generation = z.int().min(0).meta({ format: "int64" });

export const observedGeneration = generation
  .optional()
  .describe("The `metadata.generation` that the controller last acted on.");

const condition = z
  .object({
    type: text(316).describe("What the condition is about."),
    status: z.enum(["True", "False", "Unknown"]).describe("Whether it holds."),
    reason: text(limits.reason).exactOptional().describe("The cause, as one word for programs."),
    message: z.string().max(limits.conditionMessage).exactOptional().describe("The cause and the fix, for people."),
    lastTransitionTime: timestamp.exactOptional().describe("When `status` last changed."),
    observedGeneration: generation.exactOptional().describe("The `metadata.generation` that was judged."),
  })
  .readonly();

export const conditions = list(condition, 8).meta(keyedBy("type")).optional();
