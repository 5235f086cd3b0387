import { encode, htmlNotFound, type Reply } from "../simulator/http.ts";
import { unauthorized } from "../simulator/keystone/errors.ts";
import { internalError } from "../simulator/neutron/errors.ts";
import { novaError } from "../simulator/nova/errors.ts";
import { octaviaError } from "../simulator/octavia/errors.ts";
import type { Answer, Call, Party } from "./calls.ts";
import type { Fleet } from "./fleet.ts";
import type { Instance } from "./instance.ts";
import type { Watch } from "./watch.ts";

/** After berth has given up on the request, and so after its first look for what the request made. */
const LATE_BY_MS = 10_000;
/** Longer than the two looks that condemn a Node, and than a refresh of the cloud's lists. */
const STALE_FOR_MS = 70_000;
/** How long a successor leads before the deposed leader wakes. */
const HEAD_START_MS = 1000;

/** What every fault can do. */
export interface Strike {
  readonly call: Call;
  readonly instance: Instance;
  readonly fleet: Fleet;
  later(ms: number, action: () => unknown): void;
}

export interface RequestStrike extends Strike {
  /** Lets the other side hear the request. */
  perform(): Promise<Answer>;
  answer(answer: Answer): void;
  hangUp(): void;
  /** Puts the request back, to be carried when the instance next runs. */
  postpone(): void;
  /** Refuses the request's token from now on, with this answer. */
  refuseToken(answer: Answer): void;
  onAbandoned(action: () => void): void;
}

const kubeStatus = (code: number, reason: string): Reply => ({
  status: code,
  body: { kind: "Status", apiVersion: "v1", status: "Failure", code, reason, message: reason },
});

const INTERNAL_ERRORS: Partial<Record<Party, Reply>> = {
  kube: kubeStatus(500, "InternalError"),
  neutron: internalError().reply,
  nova: novaError(500, "Unexpected API Error.").reply,
  octavia: octaviaError(500, "Internal Server Error").reply,
};

async function crash({ fleet, instance }: Strike) {
  await fleet.kill(instance);
  fleet.start(instance.deployment);
}

export const REQUEST_FAULTS = {
  "crash-before": crash,

  async "crash-after"(strike) {
    await strike.perform();
    await crash(strike);
  },

  async "lost-reply"(strike) {
    await strike.perform();
    strike.hangUp();
  },

  /** The work is done all the same. A 503 stands for the failure that does nothing. */
  async "500"(strike) {
    await strike.perform();
    strike.answer(encode(INTERNAL_ERRORS[strike.call.party] ?? { status: 500, body: "Internal Server Error" }));
  },

  "503": (strike) => strike.answer(encode({ status: 503, body: "<h1>503 Service Unavailable</h1>" })),

  "429": (strike) => strike.answer(encode({ status: 429, headers: { "retry-after": "3" }, body: "Too Many Requests" })),

  /** A proxy's. Nova also denies a server in its own words, as it does while the server's cell is away. */
  "false-404"(strike) {
    const ofServer = strike.call.shape.endsWith("nova:GET:/servers/{id}");
    strike.answer(encode((ofServer ? novaError(404, "Instance could not be found.") : htmlNotFound()).reply));
  },

  "expired-token"(strike) {
    const answer = encode(strike.call.party === "kube" ? kubeStatus(401, "Unauthorized") : unauthorized().reply);
    // The kubelet has replaced a Pod's token by the time that berth reads it again.
    if (strike.call.party !== "kube") strike.refuseToken(answer);
    strike.answer(answer);
  },

  /** No answer comes, and the request lands after berth has given up on it. */
  "late-write": (strike) => strike.onAbandoned(() => strike.later(LATE_BY_MS, () => strike.perform())),

  /**
   * The leader's machine is suspended with the request on its way. A standby waits out the Lease and takes over. The old
   * leader then wakes, unaware of the gap, and works beside it until the election tells it to go.
   */
  deposed(strike) {
    const { instance, fleet } = strike;
    strike.postpone();
    instance.pause();
    const successor = fleet.start(instance.deployment);
    successor.onLease = () => {
      successor.onLease = undefined;
      strike.later(HEAD_START_MS, () => instance.resume());
    };
  },
} satisfies Record<string, (strike: RequestStrike) => unknown>;

export const WATCH_FAULTS = {
  "stale-watch": (strike, watch) => strike.later(STALE_FOR_MS, watch.stall()),
  "broken-watch": (_strike, watch) => watch.expire(),
} satisfies Record<string, (strike: Strike, watch: Watch) => void>;

export type Fault = keyof typeof REQUEST_FAULTS | keyof typeof WATCH_FAULTS;

export const FAULTS = [...Object.keys(REQUEST_FAULTS), ...Object.keys(WATCH_FAULTS)] as Fault[];
