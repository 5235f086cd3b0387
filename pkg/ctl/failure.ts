import { KubeError, NoAnswerError } from "../kube/errors.ts";
import { describeError } from "../observability/logger.ts";
import { ApiError, type ServiceName, UnreachableError } from "../openstack/errors.ts";
import { DeadlineError } from "../runtime/signals.ts";

export interface Failure {
  readonly problem: string;
  /** Absent if there is no usual one, or the problem's own words hold it. */
  readonly fix: string | undefined;
}

/** Why the cluster or the cloud gave no answer. */
export function diagnose(error: unknown): Failure {
  const chain = chainOf(error);
  // What wraps a client's error mostly tells what berth-ccm would do next, and several calls may have met one cause.
  const root = chain.find((one) => CLIENT_ERRORS.some((kind) => one instanceof kind));
  return {
    problem: describeError(root ?? error)
      .replace(/\s+/g, " ")
      .trim(),
    fix: fixFor(root ?? chain[0]),
  };
}

/** The same on one line. */
export function explainFailure(error: unknown): string {
  const { problem, fix } = diagnose(error);
  return fix === undefined ? problem : `${problem.replace(/\.$/, "")}; ${fix}`;
}

const CLIENT_ERRORS = [KubeError, NoAnswerError, ApiError, UnreachableError];

function chainOf(error: unknown): Error[] {
  if (!(error instanceof Error)) return [];
  const inner: readonly unknown[] = error instanceof AggregateError ? error.errors : [error.cause];
  return [error, ...inner.flatMap(chainOf)];
}

function fixFor(error: Error | undefined): string | undefined {
  if (error instanceof NoAnswerError) return fixForSilence(error);
  if (error instanceof KubeError) return fixForKubernetes(error);
  if (error instanceof ApiError) return fixForOpenStack(error);
  if (error instanceof UnreachableError) return error.untrusted ? undefined : reach(error.service);
  return error instanceof DeadlineError ? "check the server and the way to it" : undefined;
}

function fixForSilence(error: NoAnswerError): string {
  const codes = chainOf(error).map((one) => ("code" in one ? String(one.code) : ""));
  const has = (pattern: RegExp) => codes.some((code) => pattern.test(code));
  if (has(/ALTNAME/)) return "use a name that the server's certificate has, or set tls-server-name in the kubeconfig";
  if (has(/CERT_HAS_EXPIRED|CERT_NOT_YET_VALID/)) return "check this host's clock, or renew the server's certificate";
  if (has(/ALERT/)) return "the server refuses the client certificate, so get a new kubeconfig";
  if (has(/CERT|SIGNATURE/)) return "set the kubeconfig's certificate-authority to this cluster's CA";
  if (has(/EPROTO|ERR_SSL/)) return "that port does not speak TLS, so correct the kubeconfig's server";
  return "check --context and the kubeconfig's server, and that this host can reach it";
}

function fixForKubernetes({ status, reason }: KubeError): string | undefined {
  if (status === 401) return "the kubeconfig's credentials are wrong or have expired: renew them, or check --context";
  if (reason === undefined) return "the answer is not Kubernetes' own, so check the kubeconfig's server";
  if (status === 403) return "grant your user that right, or pick another with --context";
  return status === 429 || status >= 500 ? "the API server is busy or unwell, so try again" : undefined;
}

function fixForOpenStack({ service, status, kind }: ApiError): string | undefined {
  if (status === 429 || status >= 500) return `${service} is busy or unwell: try again, or tell the cloud's operator`;
  // A refused login is worded with its fix.
  if (service === "keystone") return undefined;
  if (status === 401) return `${service} refuses Keystone's tokens: check region, or tell the cloud's operator`;
  if (status !== 403) return kind === undefined ? reach(service) : undefined;
  return `give the cloud user the role ${service === "octavia" ? "load-balancer_member" : "member"} in the project`;
}

const reach = (service: ServiceName): string =>
  `check ${service === "keystone" ? "auth-url" : "region and os-endpoint-type"}, and that this host can reach that address`;
