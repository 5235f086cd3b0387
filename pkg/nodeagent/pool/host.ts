import { readFile, stat } from "node:fs/promises";
import { endianness } from "node:os";
import { isMissing } from "../../runtime/missing.ts";

/** What the kernel knows of the Node's pods, whatever the agent has forgotten. */
export interface PodHost {
  /** The addresses that have a route of their own to a link, as `ptp` makes for each pod. It goes with the pod's link. */
  routed(): Promise<ReadonlySet<string>>;
  /** False only if the path is known to be gone. */
  hasNamespace(path: string): Promise<boolean>;
}

/** Reads the main table as /proc/net/route prints it. */
export function hostRoutesIn(table: string): Set<string> {
  const addresses = table.split("\n").flatMap((line) => {
    const [, destination = "", gateway, , , , , mask] = line.split(/\s+/);
    if (mask !== "FFFFFFFF" || gateway !== "00000000") return [];
    const bytes = Buffer.from(destination, "hex");
    return [(endianness() === "LE" ? bytes.reverse() : bytes).join(".")];
  });
  return new Set(addresses);
}

export const podHost: PodHost = {
  routed: async () => hostRoutesIn(await readFile("/proc/net/route", "utf8")),
  hasNamespace: (path) =>
    stat(path).then(
      () => true,
      (error: unknown) => !isMissing(error),
    ),
};
