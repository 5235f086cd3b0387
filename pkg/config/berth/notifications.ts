import { field, list, section } from "../document/schema.ts";
import { choice, duration, matching } from "../kinds.ts";
import { type NodeWebhook, webhookFields } from "./webhook.ts";

export const NODE_EVENTS = ["node.initialized", "node.ready", "node.down", "node.shutdown", "node.deleted"] as const;

export type NodeEventType = (typeof NODE_EVENTS)[number];

export interface SinkConfig extends NodeWebhook {
  readonly events: readonly (NodeEventType | "cluster.load")[];
}

export interface NotificationsConfig {
  readonly sinks: readonly SinkConfig[];
  readonly downAfterMs: number;
  readonly loadIntervalMs: number;
  readonly ledgerNamespace: string;
}

const shortType = choice(...NODE_EVENTS, "cluster.load");

/** People copy the type from an event, where it has a prefix. */
const eventType = { ...shortType, read: (value: string) => shortType.read(value.replace(/^dev\.berth-ccm\./, "")) };

const sink = section({
  ...webhookFields(15_000),
  events: list(field(eventType), "[node.down, node.ready]")
    .min(1, "is empty; list an event type, or remove the key")
    .default([...NODE_EVENTS]),
}).transform(({ timeout, ...rest }): SinkConfig => ({ ...rest, timeoutMs: timeout }));

export const notifications = section({
  sinks: list(sink, '[{ name: ops, url: "https://hooks.example.test/k8s", secretFile: /etc/berth/ops-secret }]'),
  downAfter: field(duration("0s")).default(30_000),
  loadInterval: field(duration("100ms")).default(180_000),
  ledgerNamespace: field(matching(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/, "a namespace's name")).default("berth-ccm"),
}).transform(
  ({ downAfter, loadInterval, ...rest }): NotificationsConfig => ({
    ...rest,
    downAfterMs: downAfter,
    loadIntervalMs: loadInterval,
  }),
);
