import type { InterfacePort, Interfaces, PortListing } from "../../cloudprovider/interfaces.ts";
import type { ServerView } from "./situation.ts";

/**
 * A cloud that has lost touch with some of its hosts can deny a server that runs. One that was really deleted has given
 * up its own ports as well, so while it holds any, it does not count as gone.
 */
function viewOf(providerID: string, missing: boolean, ports: readonly InterfacePort[]): ServerView {
  const holdsPort = ports.some(({ attachedTo, mark }) => attachedTo === providerID && mark.kind === "none");
  return { gone: missing && !holdsPort, ports };
}

/**
 * What was last seen of each server: the latest listing, and whatever passes have learnt since. It serves only to tell
 * that there is nothing to do. Every change is planned on a `look`.
 */
export class CloudView {
  readonly #interfaces: Interfaces;
  #listing: { readonly value: PortListing; readonly began: number } | undefined;
  readonly #later = new Map<string, { readonly view: ServerView | undefined; readonly at: number }>();
  /** Orders listings and what passes learn. */
  #ticks = 0;

  constructor(interfaces: Interfaces) {
    this.#interfaces = interfaces;
  }

  get hasListed(): boolean {
    return this.#listing !== undefined;
  }

  async list(signal: AbortSignal): Promise<PortListing> {
    const began = ++this.#ticks;
    const value = await this.#interfaces.list(signal);
    if (began > (this.#listing?.began ?? 0)) this.#listing = { value, began };
    for (const [providerID, { at }] of this.#later) if (at < began) this.#later.delete(providerID);
    return value;
  }

  /** Makes no call. Undefined if something may have changed unseen. */
  recall(providerID: string): ServerView | undefined {
    const later = this.#later.get(providerID);
    if (later) return later.view;
    const listing = this.#listing?.value;
    return listing && viewOf(providerID, !listing.hasServer(providerID), listing.portsOf(providerID));
  }

  async look(providerID: string, signal: AbortSignal): Promise<ServerView> {
    const [missing, ports] = await Promise.all([
      this.#interfaces.isGone(providerID, signal),
      this.#interfaces.portsOf(providerID, signal),
    ]);
    const view = viewOf(providerID, missing, ports);
    this.learn(providerID, view);
    return view;
  }

  /** Undefined makes the next pass look. */
  learn(providerID: string, view: ServerView | undefined): void {
    this.#later.set(providerID, { view, at: ++this.#ticks });
  }
}
