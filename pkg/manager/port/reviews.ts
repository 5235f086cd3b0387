import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import type { KubeClient } from "../../kube/client.ts";
import type { Draft, KubeObject } from "../../kube/objects.ts";
import type { Resource } from "../../kube/resources.ts";
import type { User } from "./identity.ts";

interface TokenReview extends KubeObject {
  readonly spec: { readonly token: string };
  readonly status?: { readonly authenticated?: boolean; readonly user?: User };
}

interface Action {
  readonly path: string;
  readonly verb: string;
}

interface AccessReview extends KubeObject {
  readonly spec: Omit<User, "username"> & { readonly user: string; readonly nonResourceAttributes: Action };
  readonly status?: { readonly allowed: boolean };
}

const tokenReviews: Resource<TokenReview> = {
  apiVersion: "authentication.k8s.io/v1",
  kind: "TokenReview",
  plural: "tokenreviews",
};
const accessReviews: Resource<AccessReview> = {
  apiVersion: "authorization.k8s.io/v1",
  kind: "SubjectAccessReview",
  plural: "subjectaccessreviews",
};

/** A review is answered and not stored, so it has no name. */
const metadata = { name: "" };
const MOST_ANSWERS = 1000;
/** Anyone who reaches the port can cause a review, and that must not use up the controllers' share of the API. */
const REVIEWS = { atOnce: 2, waiting: 50 };

/** Resolves to undefined for a token that Kubernetes does not accept. */
export type TokenReviewer = (token: string) => Promise<User | undefined>;
export type AccessReviewer = (user: User, action: Action) => Promise<boolean>;

export function tokenReviewer(kube: KubeClient, keepMs: number, signal: AbortSignal): TokenReviewer {
  const review = reviewer(kube, tokenReviews, () => keepMs, signal);
  return async (token) => {
    const status = await review({ metadata, spec: { token } });
    return status?.authenticated === true ? status.user : undefined;
  };
}

export function accessReviewer(
  kube: KubeClient,
  keepMs: { readonly allowed: number; readonly refused: number },
  signal: AbortSignal,
): AccessReviewer {
  const review = reviewer(kube, accessReviews, (status) => (status?.allowed ? keepMs.allowed : keepMs.refused), signal);
  return async ({ username, ...identity }, nonResourceAttributes) =>
    (await review({ metadata, spec: { ...identity, user: username, nonResourceAttributes } }))?.allowed === true;
}

/** Remembers answers under a hash of the question, so that no token is kept. */
function reviewer<T extends TokenReview | AccessReview>(
  kube: KubeClient,
  resource: Resource<T>,
  keepMs: (status: T["status"]) => number,
  signal: AbortSignal,
): (question: Draft<T>) => Promise<T["status"]> {
  const limit = pLimit(REVIEWS.atOnce);
  const answers = new LRUCache<string, { readonly status: T["status"] }, { readonly question: Draft<T> }>({
    max: MOST_ANSWERS,
    async fetchMethod(_key, _stale, { context, options }) {
      if (limit.pendingCount >= REVIEWS.waiting) throw new Error("too many callers are waiting for a review");
      const { status } = await limit(() => kube.create(resource, context.question, signal));
      // To the cache, 0 means for ever.
      options.ttl = Math.max(Math.ceil(keepMs(status)), 1);
      return { status };
    },
  });
  return async (question) => {
    const key = createHash("sha256").update(JSON.stringify(question)).digest("hex");
    return (await answers.forceFetch(key, { context: { question } })).status;
  };
}
