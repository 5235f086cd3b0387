import { isDeepStrictEqual } from "node:util";
import type { InterfacePolicy } from "../../../apis/interface-policy.ts";
import { interfacePolicies, interfacesFinalizer } from "../../../apis/resources.ts";
import type { Informer } from "../../../kube/informer.ts";
import type { ControllerContext } from "../../controller.ts";
import { hasFinalizer } from "../finalizer.ts";
import type { Census } from "./census.ts";
import { type Finding, shownOn, statusOf } from "./status.ts";

export type WriterContext = Pick<ControllerContext, "kube" | "clock" | "events" | "log">;

/** Every write to a policy. None is sent if it would change nothing, and each names the version that it was planned on. */
export class PolicyWriter {
  readonly #context: WriterContext;
  readonly #cache: Informer<InterfacePolicy>;

  constructor(context: WriterContext, cache: Informer<InterfacePolicy>) {
    this.#context = context;
    this.#cache = cache;
  }

  async addFinalizer(policy: InterfacePolicy, signal: AbortSignal): Promise<void> {
    if (hasFinalizer(policy)) return;
    const finalizers = [...(policy.metadata.finalizers ?? []), interfacesFinalizer];
    this.#cache.observe(await this.#setFinalizers(policy, finalizers, signal));
  }

  /** The reply is not cached, as it may show an object that the write has just ended. */
  async removeFinalizer(policy: InterfacePolicy, signal: AbortSignal): Promise<void> {
    const finalizers = policy.metadata.finalizers?.filter((name) => name !== interfacesFinalizer) ?? [];
    await this.#setFinalizers(policy, finalizers, signal);
    this.#context.log.info("Released every port of a deleted policy", { policy: policy.metadata.name });
  }

  async setStatus(
    policy: InterfacePolicy,
    findings: readonly Finding[],
    census: Census,
    signal: AbortSignal,
  ): Promise<void> {
    const { kube, clock } = this.#context;
    const status = statusOf(policy, findings, census, new Date(clock.now()).toISOString());
    if (isDeepStrictEqual(status, policy.status)) return;
    const body = { metadata: { resourceVersion: policy.metadata.resourceVersion }, status };
    const patch = { type: "merge", subresource: "status", body } as const;
    this.#cache.observe(await kube.patch(interfacePolicies, policy.metadata, patch, signal));
    for (const finding of findings) this.#announce(policy, finding);
  }

  /** `before` is the policy as it was before the finding was written. */
  #announce(before: InterfacePolicy, { type, status, reason, message, alarming }: Finding): void {
    const { events, log } = this.#context;
    const shown = shownOn(before, type);
    if (shown?.reason === reason && shown.observedGeneration === before.metadata.generation) return;
    if (alarming) {
      events.warning(before, reason, message);
      log.warn("A policy needs attention", { policy: before.metadata.name, reason, because: message });
    } else if (status === "True" && shown?.reason !== reason) {
      events.normal(before, reason, message);
    }
  }

  #setFinalizers(policy: InterfacePolicy, finalizers: string[], signal: AbortSignal): Promise<InterfacePolicy> {
    const body = { metadata: { resourceVersion: policy.metadata.resourceVersion, finalizers } };
    return this.#context.kube.patch(interfacePolicies, policy.metadata, { type: "merge", body }, signal);
  }
}
