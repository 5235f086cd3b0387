import type { Document } from "../document/document.ts";
import { field, list, section } from "../document/schema.ts";
import type { Findings } from "../findings.ts";
import { choice } from "../kinds.ts";
import { checkWebhooks, type NodeWebhook, webhookFields } from "./webhook.ts";

const POINTS = ["beforeInitialize", "beforeDelete"] as const;

export type HookPoint = (typeof POINTS)[number];

export interface HookConfig extends NodeWebhook {
  /** Whether a call that fails holds the Node or counts as an allowance. */
  readonly failurePolicy: "Fail" | "Ignore";
}

/** The hooks of each point, in the order in which they are asked. */
export type HooksConfig = Readonly<Record<HookPoint, readonly HookConfig[]>>;

const hookList = list(
  section({ ...webhookFields(10_000), failurePolicy: field(choice("Fail", "Ignore")).default("Fail") }).transform(
    ({ timeout, ...hook }): HookConfig => ({ ...hook, timeoutMs: timeout }),
  ),
  '[{ name: cmdb, url: "https://hooks.example.test/nodes", secretFile: /etc/berth/cmdb-secret }]',
).default([]);

export const hooks = section({ beforeInitialize: hookList, beforeDelete: hookList });

export async function checkHooks(document: Document, findings: Findings): Promise<void> {
  for (const point of POINTS) await checkWebhooks(document, ["hooks", point], findings);
}
