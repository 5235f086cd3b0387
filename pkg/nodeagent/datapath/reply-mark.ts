import type { Clock } from "../../runtime/clock.ts";
import { CommandError, runCommand } from "../../runtime/command.ts";
import { isMissing } from "../../runtime/missing.ts";

/** Clear of kube-proxy's 0x4000 and 0x8000. */
export const REPLY_MARK = 0x80;

const TABLE = "ip berth-pods";
/** nft 1.0 cannot delete a table only if it exists. */
const REMOVAL = `add table ${TABLE}\ndelete table ${TABLE}\n`;

const ruleset = (uplinks: readonly number[]): string => `table ${TABLE} {
  chain replies {
    type filter hook prerouting priority dstnat + 1;
    ${uplinks.map((index) => `iif ${index} ct direction original ct status dnat ct mark set ct mark | ${REPLY_MARK}`).join("\n")}
    ct direction reply ct mark & ${REPLY_MARK} != 0 meta mark set meta mark | ${REPLY_MARK}
  }
}
`;

/**
 * Marks the replies of connections that came in by the primary NIC and were translated, as a NodePort's are. Such a
 * reply is routed while it still has the pod's address, but leaves with the primary NIC's, which no other port lets out.
 */
export class ReplyMark {
  readonly #clock: Clock;
  /** What was written last, and how nft showed it then: its spelling differs between versions. */
  #written: { readonly script: string; readonly listing: string | undefined } | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Takes the indexes of the primary links, and resolves to whether the table had to be written. */
  async ensure(uplinks: readonly number[]): Promise<boolean> {
    const script = REMOVAL + ruleset(uplinks);
    if (this.#written?.script === script && this.#written.listing === (await this.#list())) return false;
    await this.#load(script).catch((cause: unknown) => {
      throw isMissing(cause) ? new Error("cannot find nft; install nftables", { cause }) : cause;
    });
    this.#written = { script, listing: await this.#list() };
    return true;
  }

  /** Without nft no table was made, and a release must not wait for it. */
  async remove(): Promise<void> {
    await this.#load(REMOVAL).catch((error: unknown) => {
      if (!isMissing(error)) throw error;
    });
    this.#written = undefined;
  }

  async #load(input: string): Promise<void> {
    await runCommand(["nft", "-f", "-"], this.#clock, { input });
  }

  #list(): Promise<string | undefined> {
    return runCommand(["nft", `list table ${TABLE}`], this.#clock, { capture: true }).catch((error: unknown) => {
      if (error instanceof CommandError) return undefined;
      throw error;
    });
  }
}
