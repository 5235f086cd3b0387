import type { Forecast } from "../../../../cloudprovider/forecast.ts";
import type { LoadBalancedService } from "../../../../cloudprovider/loadbalancer.ts";
import { lossText, serviceEdit, shownBy, statusEdits } from "../../../../cloudprovider/service-forecast.ts";
import { publishedBy } from "../floating/ownership.ts";
import { RECORD } from "../record.ts";
import { isNew } from "./draft.ts";

/** A host name can stay while the address behind it goes. */
const reachedAt = (service: LoadBalancedService): string[] => [
  ...new Set([...publishedBy(service), ...shownBy(service)]),
];

function annotationDetail(name: string, old: string | undefined, now: string | undefined): string {
  if (now === undefined) return "removed";
  if (name === RECORD) return "records its load balancer";
  const value = isNew(now) ? "the new load balancer's ID" : now;
  return old === undefined ? `set to ${value}` : `from ${old} to ${value}`;
}

/** What its clients and its readers would see. */
export function serviceChanges(
  before: LoadBalancedService,
  after: LoadBalancedService,
): Pick<Forecast, "changes" | "warnings"> {
  const annotations = Object.keys({ ...before.annotations, ...after.annotations }).flatMap((name) => {
    const [old, now] = [before.annotations[name], after.annotations[name]];
    return old === now ? [] : serviceEdit("annotation", name, annotationDetail(name, old, now));
  });
  const reached = reachedAt(after);
  const lost = reachedAt(before).filter((address) => !reached.includes(address));
  return {
    changes: [...annotations, ...statusEdits(shownBy(before), shownBy(after))],
    warnings: lost.map((address) => lossText(address, `clients must use ${reached.join(" or ")} instead`)),
  };
}
