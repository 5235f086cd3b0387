import { z } from "zod";
import { FLOATING_NETWORK, INTERNAL, KEEP_FLOATING_IP } from "../cloudprovider/annotations.ts";
import type { IPFamily } from "../cloudprovider/l3ports.ts";
import type { LoadBalancedService, Notice } from "../cloudprovider/loadbalancer.ts";
import { canonicalAddress, familyOf } from "../net/address.ts";

export const ADDRESS_GROUP = "berth-ccm.dev/address-group";

export const termsSchema = z.object({
  group: z.string().optional(),
  internal: z.literal(true).optional(),
  network: z.string().optional(),
  requested: z.string().optional(),
  keep: z.literal(true).optional(),
});

/** What a Service says about its address of one family. berth's own settings are no part of it. */
export type Terms = Readonly<z.infer<typeof termsSchema>>;

const annotation = (service: LoadBalancedService, name: string): string | undefined =>
  service.annotations[name]?.trim() || undefined;

/** As it is written, since every back end must read it alike. */
const flag = ({ annotations }: LoadBalancedService, name: string): string =>
  annotations[name]?.trim() ? annotations[name] : "false";

/** Anything but `false` counts as set: a slip must neither publish an address nor delete one. */
const isSet = (service: LoadBalancedService, name: string): true | undefined =>
  flag(service, name) === "false" ? undefined : true;

export function termsOf(service: LoadBalancedService, family: IPFamily): Terms {
  const address = canonicalAddress(service.requestedAddress?.trim() ?? "");
  const group = annotation(service, ADDRESS_GROUP);
  const requested = address !== undefined && familyOf(address) === family ? address : undefined;
  // The rest is about floating IPs, which are IPv4.
  if (family === "IPv6") return { group, requested };
  const network = annotation(service, FLOATING_NETWORK);
  return { group, internal: isSet(service, INTERNAL), network, requested, keep: isSet(service, KEEP_FLOATING_IP) };
}

/** What must be put right before the Service gets an address or is moved. */
export function mistakesOf(service: LoadBalancedService, served: readonly IPFamily[]): Notice[] {
  const mistakes = [INTERNAL, KEEP_FLOATING_IP].flatMap((name) => {
    const value = flag(service, name);
    const message = `annotation ${name} is ${JSON.stringify(value)}; set it to "true" or "false"`;
    return value === "true" || value === "false" ? [] : { reason: "InvalidAnnotation", message };
  });
  const families = service.families.filter((family) => served.includes(family));
  if (families.length === 0) return [...mistakes, ...unservedFamilies(service, served)];
  if (service.requestedAddress && !families.some((family) => termsOf(service, family).requested)) {
    const message = `spec.loadBalancerIP is ${JSON.stringify(service.requestedAddress)}; give an ${families.join(" or ")} address`;
    mistakes.push({ reason: "InvalidLoadBalancerIP", message });
  }
  return mistakes;
}

export function unservedFamilies(service: LoadBalancedService, served: readonly IPFamily[]): Notice[] {
  return service.families
    .filter((family) => !served.includes(family))
    .map((family) => ({
      reason: "UnsupportedIPFamily",
      message: `the gateways have no ${family} addresses; configure some, or take ${family} out of spec.ipFamilies`,
    }));
}
