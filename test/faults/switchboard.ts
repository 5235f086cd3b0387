import { request as send } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cloud } from "../support/cloud.ts";
import {
  type Answer,
  type Call,
  type Effect,
  effectOf,
  endToEnd,
  isCloud,
  nameOf,
  type Party,
  pathShape,
  type Request,
} from "./calls.ts";
import type { StageClock } from "./clock.ts";
import { REQUEST_FAULTS, type Strike, WATCH_FAULTS } from "./faults.ts";
import type { Fleet } from "./fleet.ts";
import type { Instance, Pending } from "./instance.ts";
import type { Journal } from "./journal.ts";
import { quiet } from "./network.ts";
import type { Point } from "./points.ts";
import { CLUSTER_IDS } from "./stage.ts";
import { collectionOf, knownFrom, Watch } from "./watch.ts";
import type { Witness } from "./witness.ts";

const CALL_MS = 10;
const MOST_CALLS = 5000;
const TURNS_PER_TIMER = 10;
/** The longest jump of the clock. Short of the leader's renew deadline. */
const LONGEST_STRIDE_MS = 90_000;
/** On the lab, a jump also takes real time, up to this much. */
const LONGEST_REAL_WAIT_MS = 1000;

export interface Parts {
  readonly clock: StageClock;
  readonly journal: Journal;
  readonly fleet: Fleet;
  readonly witness: Witness;
  readonly cloud: Cloud;
  readonly parties: ReadonlyMap<string, Party>;
  readonly point?: Point | undefined;
  /** Changes each request, as a bug in berth would. It is for showing that the checker can fail. */
  readonly tamper?: ((party: Party, request: Request) => Request) | undefined;
}

/**
 * Carries berth's requests and watch events, one at a time and only while berth is at rest. That makes a replay
 * repeatable, lets the checker read the state after every write, and tells when the clock may jump.
 */
export class Switchboard {
  readonly calls: Call[] = [];
  step = 0;
  struck = false;
  /** The cluster whose berth last wrote to the cloud, and so began what the cloud does in the background. */
  lastWriter = CLUSTER_IDS[0];
  /** When berth last wrote to the cloud or the API server, or something was done to it. */
  stirredAt = 0;
  readonly #parts: Parts;
  readonly #counts = new Map<string, number>();
  readonly #refusedTokens = new Map<unknown, Answer>();
  readonly #chores: (() => unknown)[] = [];

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get quietMs() {
    return this.#parts.clock.elapsed - this.stirredAt;
  }

  stir() {
    this.stirredAt = this.#parts.clock.elapsed;
  }

  /** Goes on until nothing more can happen unless time passes. */
  async rest() {
    for (let turn = 1; ; turn++) {
      await quiet();
      // Two leaders can keep each other busy until a timer parts them.
      if (turn % TURNS_PER_TIMER === 0 && this.#parts.clock.fireNext()) continue;
      const hasActed = (await this.#doChore()) || (await this.#deliverEvent()) || (await this.#carry());
      if (!hasActed && !this.#parts.clock.fireNext()) return;
    }
  }

  /** Jumps to the next timer, or further once little happens: timers then fire late, as on a busy machine. */
  async passTime({ really = false, atLeastMs = this.quietMs } = {}) {
    const { clock } = this.#parts;
    const ms = Math.min(Math.max(clock.idleMs, atLeastMs), LONGEST_STRIDE_MS);
    if (really) await sleep(Math.min(ms, LONGEST_REAL_WAIT_MS));
    clock.elapsed += ms;
    await this.rest();
  }

  async #doChore() {
    const chore = this.#chores.shift();
    await chore?.();
    return chore !== undefined;
  }

  async #deliverEvent() {
    for (const instance of this.#parts.fleet.running) {
      for (const watch of instance.watches) {
        const event = await watch.peek();
        if (!event) continue;
        const call = this.#record(instance, "kube", `${event.type}:${pathShape("kube", watch.collection)}`, "event");
        this.#parts.journal.note(instance.name, `${nameOf(call)} ${event.object?.metadata?.name}`);
        const fault = this.#faultAt(call, WATCH_FAULTS);
        if (fault) fault(this.#strike(call, instance), watch);
        else watch.deliver();
        return true;
      }
    }
    return false;
  }

  async #carry() {
    // The instances take turns, so that two leaders' calls interleave.
    const waiting = this.#parts.fleet.running.filter(({ isWaiting }) => isWaiting);
    const instance = waiting[this.calls.length % waiting.length];
    if (!instance) return false;
    const hosts = [...this.#parts.parties.keys()];
    const pending = instance.take(({ headers }) => hosts.indexOf(headers.host));
    if (!pending.response.destroyed) await this.#handle(instance, pending);
    return true;
  }

  async #handle(instance: Instance, pending: Pending) {
    const { clock, parties, tamper } = this.#parts;
    const { response } = pending;
    const party = parties.get(pending.request.headers.host);
    if (!party) throw new Error(`berth called ${pending.request.headers.host}, which is not on the stage`);
    const request = tamper?.(party, pending.request) ?? pending.request;
    if (party === "kube" && request.target.includes("watch=true")) {
      // Two informers may watch one collection, each at its own pace.
      const resumed = instance.watches.findLast((watch) => watch.isResumedBy(request));
      const known = new Map(resumed?.known ?? instance.known.get(collectionOf(request.target)));
      instance.watches.push(new Watch(request, response, { server: instance.deployment.server, clock, known }));
      return;
    }

    const call = this.#record(
      instance,
      party,
      `${request.method}:${pathShape(party, request.target)}`,
      effectOf(party, request),
    );
    const perform = () => this.#perform(instance, call, request);
    const answer = (reply: Answer) => response.writeHead(reply.status, endToEnd(reply.headers)).end(reply.text);
    const fault = this.#faultAt(call, REQUEST_FAULTS);
    if (!fault) return answer(await perform());
    await fault({
      ...this.#strike(call, instance),
      perform,
      answer,
      hangUp: () => response.destroy(),
      postpone: () => instance.putBack(pending),
      refuseToken: (refusal) => this.#refusedTokens.set(request.headers["x-auth-token"] ?? "none", refusal),
      onAbandoned: (action) => instance.whenAbandoned(response, action),
    });
  }

  #record({ deployment: { cluster } }: Instance, party: Party, what: string, effect: Effect): Call {
    if (this.calls.length > MOST_CALLS) throw new Error(`berth does not come to rest within ${MOST_CALLS} calls`);
    const shape = `${cluster === CLUSTER_IDS[0] ? "" : `${cluster}/`}${party}:${what}`;
    const key = `${this.step} ${shape} ${effect}`;
    const nth = (this.#counts.get(key) ?? 0) + 1;
    this.#counts.set(key, nth);
    const call = { step: this.step, shape, nth, party, effect };
    this.calls.push(call);
    return call;
  }

  #faultAt<T>(call: Call, faults: Record<string, T>): T | undefined {
    const { point, journal } = this.#parts;
    if (this.struck || call.effect === "heartbeat" || point?.call !== nameOf(call) || !faults[point.fault]) return;
    journal.note("FAULT", `${point.fault} at ${point.call}`);
    this.struck = true;
    this.stir();
    return faults[point.fault];
  }

  #strike(call: Call, instance: Instance): Strike {
    const { clock, fleet, journal, point } = this.#parts;
    const later = (ms: number, action: () => unknown) => {
      this.stir();
      clock.after(ms, () => {
        journal.note("FAULT", `${point.fault} plays out`);
        this.stir();
        this.#chores.push(action);
      });
    };
    return { call, instance, fleet, later };
  }

  async #perform(instance: Instance, call: Call, request: Request): Promise<Answer> {
    const { clock, journal, witness } = this.#parts;
    const { party, effect } = call;
    const { cluster } = instance.deployment;
    const answer = await this.#exchange(instance, party, request);
    clock.elapsed += CALL_MS;
    if (effect !== "heartbeat" || answer.status >= 300) {
      const sent = effect === "write" ? ` ${request.target} ${request.body.slice(0, 1500)}` : "";
      journal.note(instance.name, `${nameOf(call)} -> ${answer.status}${sent}`);
    }
    if (party === "kube" && answer.status < 300) this.#learn(instance, request, answer);
    if (effect !== "write") return answer;
    if (isCloud(party) || party === "kube") this.stir();
    if (isCloud(party)) this.lastWriter = cluster;
    await (isCloud(party) ? witness.readCloud({ berth: cluster }) : witness.readClusters({ berth: cluster }));
    return answer;
  }

  async #exchange(instance: Instance, party: Party, request: Request): Promise<Answer> {
    const { method, target, headers, body } = request;
    if (party === "kube") return instance.deployment.server.forward(request);
    if (isCloud(party)) {
      const refusal = this.#refusedTokens.get(headers["x-auth-token"]);
      return refusal ?? this.#parts.cloud.connection.exchange(party, method, target, endToEnd(headers), body);
    }
    const response = await new Promise((resolve) => {
      send(`http://${headers.host}${target}`, { method, headers: endToEnd(headers) }, resolve)
        .on("error", () => resolve(undefined))
        .end(body);
    });
    if (!response) return { status: 502, headers: {}, text: "Bad Gateway" };
    return { status: response.statusCode, headers: response.headers, text: await text(response) };
  }

  /** Notes what a list has told the instance, and which Lease it holds. */
  #learn(instance: Instance, { method, target }: Request, answer: Answer) {
    if (method === "GET" && target.includes("limit=")) {
      const collection = collectionOf(target);
      const earlier = target.includes("continue=") ? instance.known.get(collection) : [];
      instance.known.set(collection, new Map([...earlier, ...knownFrom(JSON.parse(answer.text).items)]));
    } else if (method !== "GET" && target.includes("/leases")) {
      instance.leases.add(`${target.replace(/\/leases.*/, "/leases")}/${JSON.parse(answer.text).metadata.name}`);
      instance.onLease?.();
    }
  }
}
