/** `low`: an addition did not fit. `dry`: not even one address did, and none is known to have come free since. */
export type Shortage = "low" | "dry";

/** Which subnets are exhausted. Every pool of a subnet shares what one of them finds out. */
export class Shortages {
  readonly #subnets = new Map<string, Shortage>();
  readonly #onChange: (subnetID: string) => void;

  /** `onChange` is told when a subnet becomes exhausted, and when it no longer is. */
  constructor(onChange: (subnetID: string) => void = () => {}) {
    this.#onChange = onChange;
  }

  get subnetIDs(): string[] {
    return [...this.#subnets.keys()];
  }

  of(subnetID: string): Shortage | undefined {
    return this.#subnets.get(subnetID);
  }

  note(subnetID: string, shortage: Shortage): void {
    const isNews = !this.#subnets.has(subnetID);
    this.#subnets.set(subnetID, shortage);
    if (isNews) this.#onChange(subnetID);
  }

  /** An address has been had or given back, so a larger addition is worth trying again. */
  ease(subnetID: string): void {
    if (this.#subnets.has(subnetID)) this.#subnets.set(subnetID, "low");
  }

  clear(subnetID: string): void {
    if (this.#subnets.delete(subnetID)) this.#onChange(subnetID);
  }
}
