import { RefusedError } from "../../cloudprovider/errors.ts";
import type { Handover, LoadBalancedService, LoadBalancer, Notice } from "../../cloudprovider/loadbalancer.ts";
import type { Claim } from "./claim.ts";

export type Move = Extract<Claim, { kind: "move" }>;

const refusal = (message: string): RefusedError => new RefusedError("MoveRefused", message);

/** For a Service that stays where it is, since its move was refused before it began. */
export const moveRefused = ({ backend }: Move, { message }: RefusedError): Notice => ({
  reason: "MoveRefused",
  message: `it is not moved to the ${backend} back end: ${message}`,
});

/** Has the old back end give up the address, unless the move would publish a private Service or drop a public address. */
export async function handOver(
  service: LoadBalancedService,
  { begun }: Move,
  old: LoadBalancer,
  next: LoadBalancer,
  signal: AbortSignal,
): Promise<Handover | undefined> {
  if (!(old.handOver && old.floats && next.handOver && next.floats)) {
    throw refusal("one of the two cannot hand addresses over; delete the Service and create it anew");
  }
  if (!begun && service.ingress.length > 0) {
    const [has, gets] = [await old.floats(service, signal), await next.floats(service, signal)];
    if (has !== gets) {
      const effect = has ? "lose its floating IP" : "get a floating IP, and it has none";
      throw refusal(`it would ${effect}; to move it without one, annotate it as internal`);
    }
  }
  return old.handOver(service, signal);
}
