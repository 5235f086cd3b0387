import { z } from "zod";
import { ApiError, type ServiceName } from "./errors.ts";

export interface Fault {
  readonly kind: string | undefined;
  readonly message: string;
}

/** Neutron, Nova and Keystone all wrap a message in one key. */
const wrapped = z.record(z.string(), z.object({ message: z.string(), type: z.string().optional() }));
const octaviaFault = z.object({ faultcode: z.string(), faultstring: z.string() });
const barbicanFault = z.object({ description: z.string() });

/** Only the text tells Octavia's errors apart, so this is the one place that reads it. The first match counts. */
const OCTAVIA_KINDS: readonly (readonly [status: number, text: RegExp, kind: string])[] = [
  [400, /pagination marker/, "InvalidMarker"],
  [403, /Quota has been met/, "OverQuota"],
  [403, /Policy does not allow/, "PolicyForbidden"],
  [404, /. not found\.$/, "NotFound"],
  [409, /is immutable|Invalid state PENDING_/, "Busy"],
  [409, /^Another |already has/, "Duplicate"],
  [500, /No more IP addresses available/, "IpAddressGenerationFailure"],
  [500, /already allocated/, "IpAddressAlreadyAllocated"],
  [501, /does not support/, "ProviderUnsupported"],
  [503, /Project busy/, "Busy"],
];

/** Nova, too, gives this no kind of its own. */
const NO_FREE_FUNCTION = /^Failed to claim PCI device/;

/** What a service's own error body says. A proxy's says nothing. */
export function faultIn(service: ServiceName, status: number, body: unknown): Fault | undefined {
  const octavia = octaviaFault.safeParse(body).data;
  if (octavia) {
    const known = OCTAVIA_KINDS.find(([code, text]) => code === status && text.test(octavia.faultstring));
    return { kind: known?.[2] ?? `${octavia.faultcode}Fault`, message: octavia.faultstring };
  }
  const barbican = service === "barbican" ? barbicanFault.safeParse(body).data : undefined;
  if (barbican) {
    const missing = status === 404 && /secret|container/i.test(barbican.description);
    return { kind: missing ? "NotFound" : undefined, message: barbican.description };
  }
  const [key, inner] = Object.entries(wrapped.safeParse(body).data ?? {})[0] ?? [];
  if (!inner) return undefined;
  if (key === "badRequest" && NO_FREE_FUNCTION.test(inner.message))
    return { kind: "PciClaimFailed", message: inner.message };
  return { kind: key === "NeutronError" ? inner.type : key === "error" ? undefined : key, message: inner.message };
}

/**
 * Whether Octavia refused a write because another is under way. A load balancer in `ERROR` refuses changes to its
 * children in the same words, so look at it again before the next try.
 */
export function isBusy(error: unknown): boolean {
  return error instanceof ApiError && error.kind === "Busy";
}
