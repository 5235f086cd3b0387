import type { Link } from "../../pkg/nodeagent/links/network.ts";
import { setEntry } from "./set-entry.ts";

/** The link of `setEntry(n)`, as it is just after it has been plugged in. */
export const hostLink = (n: number, changes: Partial<Link> = {}): Link => ({
  index: n,
  name: `nic${n}`,
  mac: setEntry(n).mac,
  stacked: false,
  parent: undefined,
  master: undefined,
  mtu: 1500,
  up: false,
  addresses: [],
  ...changes,
});
