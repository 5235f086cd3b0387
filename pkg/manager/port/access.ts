import { OptionalRight } from "../../kube/rights.ts";
import type { AccessRequest, Guard, Verdict } from "../../observability/secure-port.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { Authorities } from "./authorities.ts";
import { certifiedUser, type User } from "./identity.ts";
import type { AccessReviewer, TokenReviewer } from "./reviews.ts";

export interface GuardParts {
  /** Each may end in `*`. */
  readonly openPaths: readonly string[];
  readonly authorities: () => Authorities;
  /** A reviewer is absent when berth has no credentials for it. */
  readonly reviewToken: TokenReviewer | undefined;
  readonly reviewAccess: AccessReviewer | undefined;
}

const ANONYMOUS: User = { username: "system:anonymous", groups: ["system:unauthenticated"] };
const RIGHT = "create on tokenreviews and subjectaccessreviews, as in the ClusterRole system:auth-delegator";

/** Lets Kubernetes say who a caller is and what they may read, as its own components do. */
export function delegatedGuard(parts: GuardParts, { log, clock }: Environment): Guard {
  const { openPaths, reviewToken, reviewAccess } = parts;
  const right = new OptionalRight(log, { right: RIGHT, cost: "only system:masters' certificates can read /metrics" });

  /** Undefined if the caller showed something, and none of it holds. */
  async function identify(request: AccessRequest): Promise<User | undefined> {
    const authorities = parts.authorities();
    const certified = certifiedUser(request, authorities, clock.now());
    if (certified) return certified;
    const token = /^bearer +(\S+)$/i.exec(request.headers.authorization?.[0] ?? "")?.[1];
    if (token !== undefined && reviewToken) return reviewToken(token);
    return request.peer && (authorities.clientCA ?? authorities.proxy) ? undefined : ANONYMOUS;
  }

  async function decide(request: AccessRequest): Promise<Verdict> {
    const { path, verb } = request;
    const user = await identify(request);
    if (!user) return { kind: "unauthenticated" };
    if (user.groups?.includes("system:masters") || (await reviewAccess?.(user, { path, verb })))
      return { kind: "allowed" };
    const fix =
      reviewToken && reviewAccess
        ? `Send the credentials of an account that has "${verb}" on the nonResourceURL ${path}`
        : "Outside a Pod, berth-ccm needs --authentication-kubeconfig and --authorization-kubeconfig to check callers";
    return { kind: "forbidden", reason: `${user.username} may not read this. ${fix}` };
  }

  return async (request) => {
    const { path } = request;
    if (openPaths.some((open) => (open.endsWith("*") ? path.startsWith(open.slice(0, -1)) : path === open)))
      return { kind: "allowed" };
    try {
      return await decide(request);
    } catch (error) {
      if (!right.explains(error)) throw error;
      return { kind: "undecided", reason: `To check callers, berth-ccm's role needs ${RIGHT}` };
    }
  };
}
