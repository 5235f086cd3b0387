import { describeError, type Logger } from "../observability/logger.ts";
import type { KubeClient } from "./client.ts";
import { isForbidden } from "./errors.ts";
import type { KubeObject } from "./objects.ts";
import type { Resource } from "./resources.ts";
import type { Right } from "./roles.ts";

/** A right that one feature needs and an inherited role may lack. The log says so once, however often it is refused. */
export class OptionalRight {
  readonly #log: Logger;
  readonly #fields: { readonly right: string; readonly cost: string };
  #said = false;

  /** `cost` says what does not work without it. */
  constructor(log: Logger, fields: { readonly right: string; readonly cost: string }) {
    this.#log = log;
    this.#fields = fields;
  }

  /** Whether the error is a refusal, which then needs no other report. */
  explains(error: unknown): boolean {
    if (!isForbidden(error)) return false;
    if (!this.#said) this.#log.warn("The role lacks a right", { ...this.#fields, error: describeError(error) });
    this.#said = true;
    return true;
  }
}

interface Action {
  readonly verb: string;
  readonly resource: string;
  readonly subresource?: string;
  readonly namespace?: string | undefined;
  readonly name?: string;
}

interface SelfReview extends KubeObject {
  readonly spec: { readonly resourceAttributes: Action };
  readonly status?: { readonly allowed: boolean };
}

const selfReviews: Resource<SelfReview> = {
  apiVersion: "authorization.k8s.io/v1",
  kind: "SelfSubjectAccessReview",
  plural: "selfsubjectaccessreviews",
  review: true,
};

/** Admission policies answer 403 too. This tells their refusals from the role's, and any account may ask it. */
export async function roleAllows(kube: KubeClient, resourceAttributes: Action, signal: AbortSignal): Promise<boolean> {
  const { status } = await kube.create(selfReviews, { metadata: { name: "" }, spec: { resourceAttributes } }, signal);
  return status?.allowed === true;
}

export interface Account {
  readonly namespace: string;
  readonly name: string;
}

interface AccountReview extends SelfReview {
  readonly spec: SelfReview["spec"] & { readonly user: string; readonly groups: readonly string[] };
}

const accountReviews: Resource<AccountReview> = {
  apiVersion: "authorization.k8s.io/v1",
  kind: "SubjectAccessReview",
  plural: "subjectaccessreviews",
  review: true,
};

/** Whether a ServiceAccount has a right, by its own bindings or its groups'. */
export async function accountMay(
  kube: KubeClient,
  { namespace, name }: Account,
  right: Right,
  signal: AbortSignal,
): Promise<boolean> {
  const user = `system:serviceaccount:${namespace}:${name}`;
  const groups = ["system:serviceaccounts", `system:serviceaccounts:${namespace}`, "system:authenticated"];
  const draft = { metadata: { name: "" }, spec: { user, groups, resourceAttributes: right } };
  return (await kube.create(accountReviews, draft, signal)).status?.allowed === true;
}
