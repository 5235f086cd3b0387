import { describeError } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { Datapath } from "../datapath/datapath.ts";
import type { PodNetwork } from "../datapath/plan.ts";

type Path = Pick<Datapath, "converge" | "add" | "remove" | "clear">;

const fingerprint = ({ link, hostIP, subnet, gateway, leased }: PodNetwork): string =>
  [link, hostIP, subnet, gateway, ...leased.toSorted()].join();

/** Spares the data path a look at the host, which ADDs would wait for, when it has been told everything already. */
export class Wiring {
  readonly #datapath: Path;
  readonly #log: Environment["log"];
  #wired: PodNetwork | undefined;
  #doubted = false;
  #failure: string | undefined;

  constructor(datapath: Path, { log }: Environment) {
    this.#datapath = datapath;
    this.#log = log;
  }

  /** Why the last attempt to converge failed. */
  get failure(): string | undefined {
    return this.#failure;
  }

  /** Makes the next `converge` look at the host. */
  doubt(): void {
    this.#doubted = true;
  }

  /** Resolves to the failure, if there is one. */
  async converge(network: PodNetwork): Promise<string | undefined> {
    if (!this.#doubted && this.#wired && fingerprint(this.#wired) === fingerprint(network)) return undefined;
    this.#doubted = false;
    try {
      await this.#datapath.converge(network);
      [this.#wired, this.#failure] = [network, undefined];
    } catch (error) {
      [this.#wired, this.#failure] = [undefined, describeError(error)];
      this.#log.warn("Cannot set up the pods' data path", { error: this.#failure });
    }
    return this.#failure;
  }

  async add(address: string): Promise<void> {
    await this.#datapath.add(address);
    this.#wired &&= { ...this.#wired, leased: [...new Set([...this.#wired.leased, address])] };
  }

  async remove(address: string): Promise<void> {
    await this.#datapath.remove(address);
    this.#wired &&= { ...this.#wired, leased: this.#wired.leased.filter((other) => other !== address) };
  }

  async clear(): Promise<void> {
    [this.#wired, this.#failure] = [undefined, undefined];
    await this.#datapath.clear();
  }
}
