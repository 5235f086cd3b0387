import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import type { KubeClient } from "../kube/client.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Resource } from "../kube/resources.ts";
import type { AccessRequest, Guard, Verdict } from "../observability/secure-port.ts";

interface User {
  readonly username: string;
  readonly uid?: string;
  readonly groups?: readonly string[];
  readonly extra?: Readonly<Record<string, readonly string[]>>;
}

interface TokenReview extends KubeObject {
  readonly spec: { readonly token: string };
  readonly status?: { readonly authenticated?: boolean; readonly user?: User };
}

interface AccessReview extends KubeObject {
  readonly spec: Omit<User, "username"> & {
    readonly user: string;
    readonly nonResourceAttributes: { readonly path: string; readonly verb: string };
  };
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

const ANONYMOUS: User = { username: "system:anonymous", groups: ["system:unauthenticated"] };
/** A review is answered and not stored, so it has no name. */
const metadata = { name: "" };
const VERDICTS = { max: 1000, ttl: 10_000 };
/** Anyone who reaches the port can cause a review, and that must not use up the controllers' share of the API. */
const REVIEWS = { atOnce: 2, waiting: 50 };

/** Lets Kubernetes decide who may read a path, unless it is one of `openPaths`, each of which may end in `*`. */
export function delegatedGuard(kube: KubeClient, openPaths: readonly string[], signal: AbortSignal): Guard {
  const limit = pLimit(REVIEWS.atOnce);
  const verdicts = new LRUCache<string, Verdict, AccessRequest>({
    ...VERDICTS,
    fetchMethod(_key, _stale, { context }) {
      if (limit.pendingCount >= REVIEWS.waiting) throw new Error("too many callers are waiting for a review");
      return limit(() => review(kube, context, signal));
    },
  });
  return async (request) => {
    const { token = "", path } = request;
    if (openPaths.some((open) => (open.endsWith("*") ? path.startsWith(open.slice(0, -1)) : path === open)))
      return { kind: "allowed" };
    return verdicts.forceFetch(`${createHash("sha256").update(token).digest("hex")} ${path}`, { context: request });
  };
}

async function review(kube: KubeClient, { token, path }: AccessRequest, signal: AbortSignal): Promise<Verdict> {
  const user = token === undefined ? ANONYMOUS : await authenticate(kube, token, signal);
  if (user === undefined) return { kind: "unauthenticated" };
  const { username, ...identity } = user;
  const spec = { ...identity, user: username, nonResourceAttributes: { path, verb: "get" } };
  const { status } = await kube.create(accessReviews, { metadata, spec }, signal);
  return status?.allowed === true ? { kind: "allowed" } : { kind: "forbidden", user: username };
}

async function authenticate(kube: KubeClient, token: string, signal: AbortSignal): Promise<User | undefined> {
  const { status } = await kube.create(tokenReviews, { metadata, spec: { token } }, signal);
  return status?.authenticated === true ? status.user : undefined;
}
