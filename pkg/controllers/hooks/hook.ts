import { randomUUID } from "node:crypto";
import type { HookConfig, HookPoint } from "../../config/berth/hooks.ts";
import { type Backoff, backoffDelay } from "../../runtime/backoff.ts";
import { ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import type { WebhookClient } from "../../webhook/client.ts";
import { cloudEvent } from "../../webhook/event.ts";
import type { ControllerContext } from "../controller.ts";
import type { Hold } from "./condition.ts";
import { type HookMetrics, hookMetrics } from "./metrics.ts";
import {
  type Additions,
  type Answer,
  EVENT_TYPES,
  parseAnswer,
  printable,
  RETRY_AFTER,
  requestData,
  type Subject,
} from "./protocol.ts";

export type HookContext = Pick<ControllerContext, "log" | "clock" | "metrics" | "events" | "cluster">;

/** Where a Node stands with one hook. A Node has no `hold` until the first call has ended or turned out slow. */
export type Standing =
  | { readonly kind: "unasked"; readonly hold?: undefined }
  | { readonly kind: "calling" | "resting" | "due"; readonly hold: Hold | undefined }
  | { readonly kind: "allowed"; readonly additions: Additions; readonly hold?: undefined };

/** All the calls about one Node and one server, until the hook allows it or the case is closed. */
interface Inquiry {
  subject: Subject;
  standing: Standing;
  attempts: number;
  failures: number;
  /** The reasons of the events that the Node has had. */
  readonly told: Set<string>;
  cancelTimer?: () => void;
}

export interface HookParts {
  readonly point: HookPoint;
  readonly config: HookConfig;
  readonly client: Pick<WebhookClient, "send" | "close">;
  /** Is given the name of a Node whose standing has changed. */
  readonly wake: (node: string) => void;
}

const MOST_CALLS = 16;
/** A hook that answers sooner costs its Nodes no write. */
const SLOW_AFTER_MS = 1000;
const RETRY: Backoff = { initialMs: 1000, maxMs: 300_000 };

/**
 * One hook, with workers of its own. It never repeats a call by itself: it wakes the controller when one is due, so
 * that every call follows the controller's own checks.
 */
export class Hook {
  readonly config: HookConfig;
  readonly #parts: HookParts;
  readonly #context: HookContext;
  readonly #metrics: HookMetrics;
  readonly #calls: ReconcileLoop;
  /** By the Node's UID. */
  readonly #inquiries = new Map<string, Inquiry>();

  constructor(parts: HookParts, context: HookContext) {
    this.config = parts.config;
    this.#parts = parts;
    this.#context = context;
    this.#metrics = hookMetrics(context.metrics, parts.point, parts.config.name);
    const queue = { name: `${parts.point}/${parts.config.name}`, workers: MOST_CALLS };
    this.#calls = new ReconcileLoop({ ...queue, reconcile: (uid, signal) => this.#call(uid, signal) }, context);
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#calls.run(signal);
    for (const uid of this.#inquiries.keys()) this.forget(uid);
    this.#parts.client.close();
  }

  standing(subject: Subject): Standing {
    return this.#inquiryOn(subject)?.standing ?? { kind: "unasked" };
  }

  /** Queues a call, unless one is under way, it is too early for the next, or the hook has allowed the Node. */
  ask(subject: Subject): void {
    const { kind, hold } = this.standing(subject);
    if (kind !== "unasked" && kind !== "due") return;
    const inquiry = this.#inquiryOn(subject) ?? this.#open(subject);
    inquiry.subject = subject;
    inquiry.standing = { kind: "calling", hold };
    if (!hold) {
      const pending: Hold = { reason: "HookPending", message: `${this.#title} has not answered yet` };
      this.#later(inquiry, SLOW_AFTER_MS, { kind: "calling", hold: pending });
    }
    this.#calls.add(subject.node.metadata.uid);
  }

  /** Closes the case: an allowance lapses, a queued call is dropped, and an answer on its way is ignored. */
  forget(uid: string): void {
    const inquiry = this.#inquiries.get(uid);
    if (!inquiry) return;
    inquiry.cancelTimer?.();
    if (inquiry.standing.kind !== "allowed") this.#metrics.held.dec();
    this.#inquiries.delete(uid);
  }

  get #title(): string {
    return `The ${this.#parts.point} hook "${this.config.name}"`;
  }

  #inquiryOn({ node, providerID }: Subject): Inquiry | undefined {
    const inquiry = this.#inquiries.get(node.metadata.uid);
    return inquiry?.subject.providerID === providerID ? inquiry : undefined;
  }

  #open(subject: Subject): Inquiry {
    const { uid } = subject.node.metadata;
    const inquiry: Inquiry = { subject, standing: { kind: "unasked" }, attempts: 0, failures: 0, told: new Set() };
    this.forget(uid);
    this.#inquiries.set(uid, inquiry);
    this.#metrics.held.inc();
    return inquiry;
  }

  async #call(uid: string, signal: AbortSignal): Promise<Outcome> {
    const inquiry = this.#inquiries.get(uid);
    if (inquiry?.standing.kind !== "calling") return done;
    const { clock } = this.#context;
    const began = clock.monotonic();
    const answer = await this.#exchange(inquiry.subject, ++inquiry.attempts, signal);
    this.#metrics.called(answer.kind, (clock.monotonic() - began) / 1000);
    if (this.#inquiries.get(uid) !== inquiry) return done;
    inquiry.cancelTimer?.();
    this.#follow(inquiry, answer);
    this.#parts.wake(inquiry.subject.node.metadata.name);
    return done;
  }

  async #exchange(subject: Subject, attempt: number, signal: AbortSignal): Promise<Answer> {
    const { point, client } = this.#parts;
    const event = cloudEvent({
      // Each call is a new question, which a receiver that drops repeated IDs must not take for an old one.
      id: randomUUID(),
      cluster: this.#context.cluster.name,
      type: EVENT_TYPES[point],
      subject: subject.node.metadata.name,
      timeMs: this.#context.clock.now(),
      data: requestData(this.config.name, attempt, subject),
    });
    const delivery = await client.send(event, signal);
    if (delivery.kind === "accepted") return parseAnswer(point, delivery.body);
    if (delivery.kind === "gone") return { kind: "error", reason: "the answer was HTTP 410" };
    return { kind: "error", reason: delivery.reason, retryAfterMs: delivery.retryAfterMs };
  }

  #follow(inquiry: Inquiry, answer: Answer): void {
    if (answer.kind === "allow") return this.#allow(inquiry, answer.additions);
    if (answer.kind === "defer") {
      inquiry.failures = 0;
      const message = `${this.#title} holds the Node: ${printable(answer.reason, this.config.url)}`;
      return this.#rest(inquiry, { reason: "HookDeferred", message }, answer.retryAfterMs);
    }
    if (this.config.failurePolicy === "Ignore") {
      this.#tell(inquiry, "HookIgnored", `${this.#title} failed, and its failurePolicy is Ignore: ${answer.reason}`);
      return this.#allow(inquiry, { labels: {}, taints: [] });
    }
    const message = `${this.#title} failed, so the Node is held and berth keeps trying: ${answer.reason}`;
    const wishedMs = Math.min(answer.retryAfterMs ?? 0, RETRY_AFTER.maxMs);
    this.#rest(inquiry, { reason: "HookFailed", message }, Math.max(backoffDelay(RETRY, ++inquiry.failures), wishedMs));
  }

  #allow(inquiry: Inquiry, additions: Additions): void {
    inquiry.standing = { kind: "allowed", additions };
    this.#metrics.held.dec();
    this.#context.log.info(`${this.#title} lets the Node pass`, { node: inquiry.subject.node.metadata.name });
  }

  #rest(inquiry: Inquiry, hold: Hold, ms: number): void {
    inquiry.standing = { kind: "resting", hold };
    this.#tell(inquiry, hold.reason, hold.message);
    this.#later(inquiry, ms, { kind: "due", hold });
  }

  #later(inquiry: Inquiry, ms: number, standing: Standing): void {
    inquiry.cancelTimer = this.#context.clock.after(ms, () => {
      inquiry.standing = standing;
      this.#parts.wake(inquiry.subject.node.metadata.name);
    });
  }

  /** Once for each reason, since a hook's text may differ with every call. The condition has the latest. */
  #tell({ subject: { node }, told }: Inquiry, reason: Hold["reason"] | "HookIgnored", message: string): void {
    if (told.has(reason)) return;
    told.add(reason);
    const { events, log } = this.#context;
    const expected = reason === "HookDeferred";
    events[expected ? "normal" : "warning"](node, reason, message);
    log[expected ? "info" : "warn"](message, { node: node.metadata.name, reason });
  }
}
