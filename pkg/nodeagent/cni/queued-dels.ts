import { readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import { z } from "zod";
import { LIMITS, readFileWithin } from "../../bounded/read.ts";
import { type LeaseKey, QUEUED_DEL_VERSION } from "../../cni/protocol.ts";
import { describeError, type Logger } from "../../observability/logger.ts";
import { ifPresent } from "../../runtime/missing.ts";

export const leaseKey = z.object({
  network: z.string().min(1),
  containerID: z.string().min(1),
  ifName: z.string().min(1),
});
const queuedDel = leaseKey.extend({ version: z.literal(QUEUED_DEL_VERSION) });

/** The DELs that berth-ipam has left while the agent did not answer. */
export class QueuedDels {
  readonly #directory: string;
  readonly #del: (key: LeaseKey) => Promise<void>;
  readonly #log: Logger;
  /** Two readers could apply one file twice, the second time to a lease that was made in between. */
  readonly #inTurn = pLimit(1);

  constructor(directory: string, del: (key: LeaseKey) => Promise<void>, log: Logger) {
    this.#directory = directory;
    this.#del = del;
    this.#log = log;
  }

  /** Resolves once every DEL that was queued before the call is applied. A file goes only after its DEL. */
  apply(): Promise<void> {
    return this.#inTurn(async () => {
      const names = (await ifPresent(readdir(this.#directory))) ?? [];
      for (const name of names.filter((each) => each.endsWith(".json"))) {
        const path = join(this.#directory, name);
        const key = await this.#read(path);
        if (!key) continue;
        await this.#del(key);
        await rm(path, { force: true });
        this.#log.info("Applied a queued DEL", { ...key });
      }
    });
  }

  async #read(path: string): Promise<LeaseKey | undefined> {
    try {
      const text = (await readFileWithin(path, LIMITS.stateFile)).toString();
      const { network, containerID, ifName } = queuedDel.parse(JSON.parse(text.trim()));
      return { network, containerID, ifName };
    } catch (error) {
      const file = `${path}.unreadable`;
      await rename(path, file);
      this.#log.warn("Set aside a queued DEL; its lease will be reclaimed", { file, error: describeError(error) });
      return undefined;
    }
  }
}
