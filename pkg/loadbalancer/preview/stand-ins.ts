import type { IPFamily } from "../../cloudprovider/l3ports.ts";

/** Neither range is ever a host's, so a stand-in cannot be mistaken for an address that the cloud has given out. */
const STAND_IN = /\b0\.\d+\.\d+\.\d+\b|\b100::[\da-f:]+\b/g;

/** Valid addresses in place of those that the cloud has yet to choose. */
export class StandIns {
  readonly #names = new Map<string, string>();
  readonly #counts = new Map<string, number>();

  /** It is spelled as `<new KIND 1>`, and the next of that kind as `<new KIND 2>`. */
  make(family: IPFamily, kind: string): string {
    const n = this.#names.size + 1;
    const address =
      family === "IPv4"
        ? `0.${n >> 16}.${(n >> 8) & 255}.${n & 255}`
        : `100::1:${(n >> 16).toString(16)}:${(n & 0xffff).toString(16)}`;
    const count = (this.#counts.get(kind) ?? 0) + 1;
    this.#counts.set(kind, count);
    this.#names.set(address, `<new ${kind} ${count}>`);
    return address;
  }

  spell(text: string): string {
    return text.replace(STAND_IN, (address) => this.#names.get(address) ?? address);
  }
}
