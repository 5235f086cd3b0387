import { z } from "zod";
import { canonicalAddress, canonicalCIDR } from "../net/address.ts";
import { canonical } from "./messages.ts";

/** ch-k8s-lbaas's protocol: each POST is one JWT, whose claim `LBAAS_CLAIM` replaces all that the agent holds. */
export const LBAAS_PATH = "/v1/apply";
export const LBAAS_MEDIA_TYPE = "application/jwt";
export const LBAAS_CLAIM = "load-balancer-config";
/** The largest request that a ch-k8s-lbaas agent takes. */
export const LBAAS_MAX_BODY_BYTES = 2 ** 20;

/** Go writes an empty list as `null`. */
const list = <T>(item: z.ZodType<T>) =>
  z
    .array(item)
    .nullish()
    .transform((items): readonly T[] => items ?? []);

const address = canonical(canonicalAddress, "an IP address");
const cidr = canonical(canonicalCIDR, "a CIDR");
const protocol = z.enum(["TCP", "UDP", "SCTP"]);
/** A ch-k8s-lbaas controller writes 0 for a missing node port, and for a policy's named port. */
const port = z.int().min(0).max(65_535);
/** Any text: it is not safe to use as a chain's name. */
const policyName = z.string().min(1);

const forward = z.object({
  protocol,
  "inbound-port": port,
  "destination-addresses": list(address),
  "destination-port": port,
});

const portFilter = z
  .object({ protocol, port: port.nullish(), "end-port": port.nullish() })
  .refine((filter) => (filter["end-port"] ?? Infinity) >= (filter.port ?? Infinity), {
    error: "end-port needs a port that is not above it",
  });

/** No blocks: any source. No port filters: any protocol and port. A filter without a port: all of that protocol. */
const rule = z.object({
  "ipblock-filters": list(z.object({ allow: cidr, block: list(cidr) })),
  "port-filters": list(portFilter),
});

/**
 * The claim's value, with unknown fields dropped and every list present. It also reads what a ch-k8s-lbaas controller
 * sends and its own agent refuses: SCTP, `null` for no destinations, and an `end-port` equal to `port`.
 */
export const lbaasConfigSchema = z.object({
  ingress: list(z.object({ address, ports: list(forward) })),
  "network-policies": list(z.object({ name: policyName, "allowed-ingresses": list(rule) })),
  /** An address that is listed accepts what any of its policies allows, and nothing else. Others accept everything. */
  "policy-assignments": list(z.object({ address, "network-policies": list(policyName) })),
});

export type LbaasConfig = Readonly<z.infer<typeof lbaasConfigSchema>>;
export type LbaasForward = Readonly<z.infer<typeof forward>>;
export type LbaasRule = Readonly<z.infer<typeof rule>>;
