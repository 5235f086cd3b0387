import type { Cloud } from "../../support/cloud.ts";
import type { Fault, Match } from "../../support/cloud-proxy.ts";
import type { Dice } from "./dice.ts";

const FAULTS: readonly Fault[] = [
  { status: 500, body: "Internal Server Error" },
  { status: 503, body: "Service Unavailable" },
  { status: 429, body: "Too Many Requests", headers: { "retry-after": "1" } },
  { status: 404, body: "Not Found" },
  { status: 401, body: "Unauthorized" },
  "lose-reply",
  "reset",
  "hang",
  { delayMs: 3000 },
];

/** Keeps one random fault at a time in the way of berth's calls to the cloud. */
export class Weather {
  calls = 0;
  /** The calls that met a fault. */
  struck = 0;
  #armed: (Match & { times: number }) | undefined;
  readonly #cloud: Cloud;

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
  }

  change(dice: Dice) {
    this.clear();
    const service = dice.pick(["neutron", "neutron", "octavia", "octavia", "nova"] as const);
    // Long enough to open the circuit breaker.
    const outage = dice.oneIn(15);
    const method = outage ? undefined : dice.pick([undefined, undefined, "POST", "PUT", "DELETE"]);
    this.#armed = { service, method, times: outage ? 8 : 1 + dice.below(3) };
    this.#cloud.fault(this.#armed, outage ? "reset" : dice.pick(FAULTS));
  }

  clear() {
    const { calls } = this.#cloud;
    if (this.#armed) {
      const { service, method, times } = this.#armed;
      const matching = calls.filter((call) => call.service === service && (method ?? call.method) === call.method);
      this.struck += Math.min(times, matching.length);
    }
    this.calls += calls.length;
    this.#armed = undefined;
    this.#cloud.clearFaults();
    this.#cloud.clearCalls();
  }
}
