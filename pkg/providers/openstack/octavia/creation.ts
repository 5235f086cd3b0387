import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { LoadBalancedService, Notice, Pending } from "../../../cloudprovider/loadbalancer.ts";
import { describeError } from "../../../observability/logger.ts";
import type { LoadBalancerBody } from "../../../openstack/octavia-shapes.ts";
import { type Backoff, backoffDelay } from "../../../runtime/backoff.ts";
import { wait } from "../../../runtime/outcome.ts";
import type { Balancer } from "./balancers.ts";
import type { Certificates } from "./certificates.ts";
import { CreateTurns } from "./create-turns.ts";
import { annotations } from "./model/annotations.ts";
import type { Situation, Wanted } from "./model/types.ts";
import { wantedOf } from "./model/wanted.ts";
import type { Parts } from "./parts.ts";
import type { Placement, VIPFields } from "./placement.ts";
import { marked } from "./plan.ts";
import type { Progress } from "./progress.ts";
import { recordOn } from "./record.ts";
import { type Home, markOf, otherTenants } from "./tenancy.ts";
import { asking, write } from "./writer.ts";

const REBUILD: Backoff = { initialMs: 5000, maxMs: 300_000 };
/** The amphora provider's names. Others, such as OVN, may overlook a floating IP that is there before they are done. */
const AMPHORA = ["amphora", "amphorav2", "octavia"];

/** One error for all of them, under the reason of the first. */
export const refusalOf = (problems: readonly Notice[]): RefusedError | undefined =>
  problems[0] && new RefusedError(problems[0].reason, problems.map(({ message }) => message).join("; "));

const isUnsupported = (error: unknown): error is RefusedError =>
  error instanceof RefusedError && error.reason === "UnsupportedByProvider";

/** Without a record, an address in the status is a predecessor's word that it has. */
function hasServed(service: LoadBalancedService, home: Home): boolean {
  const record = recordOn(service);
  if (home.role === "guest" || otherTenants(home).length > 0) return true;
  return record ? record.id === home.balancer.id : service.ingress.length > 0 && service.movingFrom === undefined;
}

/** Makes load balancers, and makes them again if they fail before they have ever served. */
export class Creation {
  readonly #parts: Parts;
  readonly #placement: Placement;
  readonly #certificates: Certificates;
  readonly #turns: CreateTurns;

  constructor(parts: Parts, placement: Placement, certificates: Certificates) {
    this.#parts = parts;
    this.#placement = placement;
    this.#certificates = certificates;
    this.#turns = new CreateTurns((key) => parts.host.requeue(key));
  }

  async create(situation: Situation, progress: Progress, signal: AbortSignal): Promise<Pending> {
    const early = progress.rebuildAt - this.#parts.clock.monotonic();
    if (early > 0) return wait(early, "the last load balancer went to ERROR, and the next is made after a pause");
    return this.#turns.take(situation.service.key, () => this.#create(situation, progress, signal));
  }

  async #create(situation: Situation, progress: Progress, signal: AbortSignal): Promise<Pending> {
    const vip = await this.#placement.vip(situation, signal);
    try {
      return await this.#createAt(vip, situation, progress, signal);
    } catch (error) {
      // The API's version does not say whether a provider takes a second address.
      if (!(vip.additional_vips && isUnsupported(error))) throw error;
      return this.#createAt({ ...vip, additional_vips: undefined }, situation, progress, signal);
    }
  }

  /** For a load balancer in `ERROR`. Deleting one that has served would cut its connections and lose its address. */
  async replace(service: LoadBalancedService, home: Home, progress: Progress, signal: AbortSignal): Promise<Pending> {
    const { host, clock } = this.#parts;
    const { balancer } = home;
    const { id } = balancer;
    if (hasServed(service, home)) {
      const fix = `ask the cloud's operator to run "openstack loadbalancer failover ${id}", or delete it to have a new one made`;
      throw new RefusedError("LoadBalancerInError", `the load balancer ${id} is in ERROR and takes no changes; ${fix}`);
    }
    const annotation = annotations.loadBalancerID.name;
    if (service.annotations[annotation] === id) await host.annotate(service, { [annotation]: null }, signal);
    const change = { kind: "delete load balancer", id, cascade: true } as const;
    const { pending, landed } = await write(this.#parts, { balancer, key: service.key }, change, signal);
    if (!landed) return pending;
    progress.rebuildAt = clock.monotonic() + backoffDelay(REBUILD, ++progress.failures);
    const hint = "Octavia gives no reason, but a full subnet or a lack of capacity is the usual one";
    throw new RefusedError(
      "LoadBalancerFailed",
      `the new load balancer ${id} went to ERROR and is made again; ${hint}`,
    );
  }

  async #createAt(vip: VIPFields, situation: Situation, progress: Progress, signal: AbortSignal): Promise<Pending> {
    const { service, settings } = situation;
    const { poll, log } = this.#parts;
    const wanted = wantedOf({
      ...situation,
      memberSubnetID: await this.#placement.memberSubnet(situation, vip.vip_subnet_id, signal),
      secondSubnetID: vip.additional_vips?.[0]?.subnet_id,
    });
    const refusal = refusalOf([...wanted.problems, ...(await this.#certificates.problems(settings, wanted, signal))]);
    if (refusal) throw refusal;
    const post = async (listeners: Wanted["listeners"]): Promise<Balancer> => {
      const made = await this.#post({ ...vip, ...this.#body({ ...wanted, listeners }) }, progress, signal);
      progress.built = { id: made.id, listeners };
      return made;
    };
    // The port that a refusal leaves would hold a chosen address against every later try.
    const nested = !settings.serialAPICalls && !progress.piecewise && vip.vip_address === undefined;
    const balancer = await post(nested ? wanted.listeners : []).catch((error: unknown) => {
      if (!(nested && error instanceof RefusedError)) throw error;
      // Each time that Octavia refuses a nested child, it leaves the port that it had made for the address. That port
      // holds nothing from the call, and the refusal does not name it, so it cannot be told from another client's.
      log.warn("Octavia may have left a port octavia-lb-<id> that has no load balancer; delete it by hand", {
        service: service.key,
        subnet: vip.vip_subnet_id,
        reason: error.reason,
      });
      progress.piecewise = true;
      return post([]);
    });
    log.info("Creating a load balancer", { service: service.key, loadBalancer: balancer.id });
    const pending = poll.until(balancer, service.key);
    await this.#allocateMeanwhile(balancer, situation, progress, signal);
    return pending;
  }

  /** Only saves time: the pass that finds the load balancer `ACTIVE` does what is left, and reports what fails. */
  async #allocateMeanwhile(
    { provider, vip_port_id: portID, vip_address: address }: Balancer,
    { service, settings: { internal, floating: source } }: Situation,
    { failures }: Progress,
    signal: AbortSignal,
  ): Promise<void> {
    const { floating, log } = this.#parts;
    if (internal || !AMPHORA.includes(provider)) return;
    if (failures > 0) floating.doubt();
    try {
      const vip = { portID, address };
      await floating.allocateAhead({ service, role: "owner", keep: source.keep, vip, internal, source }, signal);
    } catch (error) {
      signal.throwIfAborted();
      log.debug("Cannot allocate the floating IP yet", { service: service.key, error: describeError(error) });
    }
  }

  #body({ loadBalancer, listeners }: Wanted): LoadBalancerBody {
    const { cluster } = this.#parts;
    const { tags, description } = loadBalancer;
    const mark = markOf(cluster);
    return {
      ...loadBalancer,
      // Magnum matches on the description's start and end.
      ...(tags ? { tags: [...tags, mark] } : { description: description.replace(" from ", () => ` ${mark} from `) }),
      listeners: listeners.length > 0 ? listeners.map((listener) => marked(listener, cluster)) : undefined,
    };
  }

  async #post(body: LoadBalancerBody, { unsupported }: Progress, signal: AbortSignal): Promise<Balancer> {
    const { cloud, balancers } = this.#parts;
    const text = JSON.stringify(body);
    const known = unsupported.get(text);
    if (known) throw known;
    try {
      const balancer = await asking("create the load balancer", cloud.octavia.loadBalancers.create(body, signal));
      balancers.wrote(balancer);
      return balancer;
    } catch (error) {
      if (isUnsupported(error)) unsupported.set(text, error);
      if (!(error instanceof RefusedError)) balancers.doubt();
      throw error;
    }
  }
}
