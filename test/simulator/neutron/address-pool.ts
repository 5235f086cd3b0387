import { randomInt } from "node:crypto";
import ipaddr from "ipaddr.js";

const toNumber = (address: string) =>
  ipaddr
    .parse(address)
    .toByteArray()
    .reduce((sum, byte) => (sum << 8n) | BigInt(byte), 0n);

/** Addresses are drawn from this many at the start of a range, which only IPv6 ranges exceed. */
const WINDOW = 1n << 20n;

/** The addresses of one subnet. Like Neutron it hands them out in no order, so that nothing comes to rely on one. */
export class AddressPool {
  readonly taken = new Set<string>();
  readonly gateway: string;
  readonly ranges: { start: string; end: string }[];
  readonly #bytes: number;
  readonly #first: bigint;
  readonly #last: bigint;

  constructor(cidr: string, ranges?) {
    const [base, prefix] = ipaddr.parseCIDR(cidr);
    this.#bytes = base.toByteArray().length;
    const hostMask = (1n << BigInt(this.#bytes * 8 - prefix)) - 1n;
    const network = toNumber(base.toString()) & ~hostMask;
    this.#first = network + 1n;
    this.#last = (network | hostMask) - (base.kind() === "ipv4" ? 1n : 0n);
    this.gateway = this.#format(this.#first);
    this.ranges = ranges ?? [{ start: this.#format(this.#first + 1n), end: this.#format(this.#last) }];
  }

  holds(address: string) {
    const value = toNumber(address);
    return value >= this.#first && value <= this.#last;
  }

  /** An address that is neither taken nor in `reserved`, or undefined when there is none. */
  pick(reserved: string[]) {
    for (const { start, end } of this.ranges) {
      const first = toNumber(start);
      const span = toNumber(end) - first + 1n;
      const size = Number(span < WINDOW ? span : WINDOW);
      const offset = randomInt(size);
      for (let step = 0; step < size; step++) {
        const address = this.#format(first + BigInt((offset + step) % size));
        if (!this.taken.has(address) && !reserved.includes(address)) return address;
      }
    }
    return undefined;
  }

  #format(value: bigint) {
    const bytes = Buffer.from(value.toString(16).padStart(this.#bytes * 2, "0"), "hex");
    return ipaddr.fromByteArray([...bytes]).toString();
  }
}
