// The words in which the service controller and every back end tell what would become of a Service.

import type { Change, Forecast } from "./forecast.ts";
import type { LoadBalancedService, Notice } from "./loadbalancer.ts";

export const serviceForecast = (
  { namespace, name }: Pick<LoadBalancedService, "namespace" | "name">,
  changes: readonly Change[],
  warnings: readonly string[],
): Forecast => ({ subject: { kind: "Service", namespace, name }, changes, warnings });

export const noticeText = ({ reason, message }: Notice): string => `${reason}: ${message}`;

export const refusalText = ({ reason, message }: Notice): string => `Refused (${reason}): ${message}`;

export const lossText = (address: string, why: string): string => `LOSES ITS ADDRESS ${address}: ${why}`;

/** A change to the Service object itself. */
export const serviceEdit = (kind: "annotation" | "finalizer" | "status", name: string, detail: string): Change => ({
  action: "change",
  kind,
  name,
  detail,
});

/** The addresses and host names in its status. */
export const shownBy = ({ ingress }: Pick<LoadBalancedService, "ingress">): string[] =>
  ingress.flatMap(({ ip, hostname }) => ip ?? hostname ?? []);

/** The change to the addresses in its status, if there is one. */
export function statusEdits(before: readonly string[], after: readonly string[]): Change[] {
  const [was, is] = [before, after].map((addresses) => addresses.join(", ") || "no address");
  return was === is ? [] : [serviceEdit("status", "loadBalancer", `from ${was} to ${is}`)];
}
