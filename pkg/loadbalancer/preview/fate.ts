import { RefusedError } from "../../cloudprovider/errors.ts";
import type { Change, Forecast } from "../../cloudprovider/forecast.ts";
import type { LoadBalancedService, Served } from "../../cloudprovider/loadbalancer.ts";
import {
  lossText,
  noticeText,
  refusalText,
  serviceEdit,
  shownBy,
  statusEdits,
} from "../../cloudprovider/service-forecast.ts";
import { describeError } from "../../observability/logger.ts";
import type { Outcome } from "../../runtime/outcome.ts";
import { some } from "../../runtime/some.ts";
import { inheritedPort } from "../lbaas.ts";
import { PLACEMENT, readRecord } from "../record.ts";
import { publishedBy } from "../restore.ts";
import type { Seat, Seating } from "../seating.ts";

/** How a Service has fared in a rehearsal. */
export interface Fate {
  /** As it was found. */
  readonly service: LoadBalancedService;
  /** With the status that it has been given since. Absent if the back end is asked nothing about it. */
  now?: LoadBalancedService;
  readonly annotations: Record<string, string | null>;
  /** Of the last pass. */
  outcome?: Served | Outcome | { readonly kind: "failed"; readonly error: unknown };
}

/** A thousand can be on one address. */
const SHARERS_NAMED = 3;

/** What would be different about the Service itself, and what its owner must know. */
export function tell(fate: Fate, seating: Seating): Omit<Forecast, "subject"> {
  const { service, outcome } = fate;
  const before = publishedBy(service);
  if (outcome?.kind !== "served") {
    const warnings = [...droppedForwards(service, seating.seatsOf(service.key)), ...obstacles(outcome)];
    return { changes: annotationEdits(fate, seating), warnings };
  }
  const after = outcome.ingress.flatMap(({ ip }) => ip ?? []);
  const why = `its status would show ${after.join(", ")} instead, so clients and DNS records must follow`;
  const shown = shownBy(service);
  return {
    changes: [...annotationEdits(fate, seating), ...statusEdits(shown, after)],
    warnings: [
      ...before.filter((ip) => !after.includes(ip)).map((ip) => lossText(ip, why)),
      ...newlyEnforced(service),
      ...outcome.warnings.map(noticeText),
    ],
  };
}

function obstacles(outcome: Fate["outcome"]): string[] {
  if (outcome?.kind === "wait") return [`Waits: ${outcome.reason}`];
  if (outcome?.kind !== "failed") return [];
  const { error } = outcome;
  return [error instanceof RefusedError ? refusalText(error) : `Fails: ${describeError(error)}`];
}

/** berth leaves the status of a Service that it cannot serve as it is, but a gateway drops what its table lacks. */
function droppedForwards(service: LoadBalancedService, seats: readonly Seat[]): string[] {
  const wasOnGateways = inheritedPort(service) !== undefined || readRecord(service) !== undefined;
  if (service.leaving || !wasOnGateways) return [];
  const why =
    "berth cannot serve it there, so its status would still show the address, but no gateway would forward it";
  return publishedBy(service)
    .filter((ip) => !seats.some(({ address }) => address.public === ip))
    .map((ip) => lossText(ip, why));
}

function newlyEnforced(service: LoadBalancedService): string[] {
  const { sourceRanges } = service;
  if (!sourceRanges || inheritedPort(service) === undefined || readRecord(service)) return [];
  return [
    `SHUTS CLIENTS OUT: ch-k8s-lbaas ignored its source ranges, and berth admits only ${sourceRanges.join(", ")}`,
  ];
}

function annotationEdits({ service, annotations }: Fate, seating: Seating): Change[] {
  return Object.entries(annotations)
    .filter(([name, value]) => service.annotations[name] !== value)
    .map(([name]) => {
      const seats = name === PLACEMENT ? seating.seatsOf(service.key) : [];
      const places = seats.map((seat) => describeSeat(service, seat, seating));
      return serviceEdit("annotation", name, places.join("; ") || "set, so that ch-k8s-lbaas could take over again");
    });
}

function describeSeat(service: LoadBalancedService, { address, share }: Seat, { mapper }: Seating): string {
  const ip = address.public ?? "an address that is not whole";
  const others = mapper.holdersOf(address.handle).filter((key) => key !== service.key);
  const sharers = others.length > 0 ? `, shared with ${some(others, SHARERS_NAMED)}` : "";
  return `${publishedBy(service).includes(ip) ? "stays on" : "goes on"} ${ip} with ${share.listeners.join(", ")}${sharers}`;
}
