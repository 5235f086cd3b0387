import { RefusedError } from "../cloudprovider/errors.ts";
import type { LoadBalancedService, Notice, Pending, Served } from "../cloudprovider/loadbalancer.ts";
import { familyOf } from "../net/address.ts";
import { type Wait, wait } from "../runtime/outcome.ts";
import type { Delivery } from "./agents/gateways.ts";
import { publishedBy } from "./restore.ts";
import type { Seat } from "./seating.ts";
import { unmetTerms } from "./want.ts";

/** The pool and the gateways queue a Service again when there is news, so the delay is only a backstop. */
export const awaiting = (reason: string): Wait => wait(30_000, reason);

/**
 * What a Service can be told of its seats. Throws why it has no address. A second family that fails is only a warning,
 * unless clients already know an address of it.
 */
export function judgeSeats(service: LoadBalancedService, seats: readonly Seat[]): Served | Pending {
  const ips = seats.flatMap(({ address }) => address.public ?? []);
  const shown = publishedBy(service).map(familyOf);
  const warnings: Notice[] = [];
  for (const { address, share } of seats) {
    const { failure, pairProblems, kind } = address;
    if (address.public !== undefined) {
      if (!pairProblems) return awaiting("the gateways' ports are being opened to its address");
      warnings.push(...unmetTerms(address, share.terms));
      warnings.push(...pairProblems.map((message) => ({ reason: "AddressPairRefused", message })));
    } else if (!failure) {
      return awaiting("the cloud is making its address");
    } else if (failure instanceof RefusedError && ips.length > 0 && !shown.includes(kind.family)) {
      warnings.push({ reason: failure.reason, message: `it has no ${kind.family} address: ${failure.message}` });
    } else {
      throw failure;
    }
  }
  return { kind: "served", ingress: ips.map((ip) => ({ ip, ipMode: "VIP" })), warnings };
}

/** Throws if no gateway will forward the Service. One that does is enough, and the rest are warned of. */
export function judgeDelivery({ accepted, agents, problems, warnings }: Delivery): readonly Notice[] | Pending {
  if (agents === 0) throw new RefusedError("NoGateway", "no gateway is configured; add one to berth-ccm's agents");
  if (accepted > 0) return [...warnings, ...problems.map((message) => ({ reason: "GatewayUnavailable", message }))];
  if (problems.length > 0) throw new RefusedError("GatewayUnavailable", problems.join("; "));
  return awaiting("no gateway has accepted its forwards yet");
}
