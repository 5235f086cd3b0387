import type { Interfaces, PortListing } from "../../cloudprovider/interfaces.ts";
import type { ServerView } from "./situation.ts";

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
    return listing && { gone: !listing.hasServer(providerID), ports: listing.portsOf(providerID) };
  }

  async look(providerID: string, signal: AbortSignal): Promise<ServerView> {
    const [gone, ports] = await Promise.all([
      this.#interfaces.isGone(providerID, signal),
      this.#interfaces.portsOf(providerID, signal),
    ]);
    this.learn(providerID, { gone, ports });
    return { gone, ports };
  }

  /** Undefined makes the next pass look. */
  learn(providerID: string, view: ServerView | undefined): void {
    this.#later.set(providerID, { view, at: ++this.#ticks });
  }
}
