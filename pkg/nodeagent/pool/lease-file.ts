import { randomUUID } from "node:crypto";
import { rename } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { describeError } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import { readIfPresent } from "../../runtime/missing.ts";
import { replaceFile } from "../../runtime/replace-file.ts";
import { parseFile, versionField } from "../versioned.ts";
import { EMPTY_LEDGER, type Ledger, ledgerSchema } from "./ledger.ts";

const VERSION = 1;

const fileSchema = z.object({
  version: versionField(VERSION),
  ...ledgerSchema.shape,
});

export interface LeaseStore {
  /** What is on disk: there is no other copy that could disagree with it. */
  readonly ledger: Ledger;
  /** A file was found that could not be used, so pods may have addresses that the ledger lacks. */
  readonly damaged: boolean;
  /** Resolves once the ledger is on disk, and changes nothing if it fails. Calls must not overlap. */
  save(ledger: Ledger): Promise<void>;
}

/** Sets a file that it cannot understand aside, and starts empty. Throws if the file cannot be read or moved. */
export async function openLeaseFile(directory: string, env: Environment): Promise<LeaseStore> {
  const path = join(directory, "leases.json");
  const text = await readIfPresent(path);
  const found = text === undefined ? EMPTY_LEDGER : await parseOrSetAside(path, text, env);
  let ledger = found ?? EMPTY_LEDGER;
  return {
    damaged: found === undefined,
    get ledger() {
      return ledger;
    },
    async save(next) {
      if (isDeepStrictEqual(next, ledger)) return;
      await replaceFile(path, `${JSON.stringify({ version: VERSION, ...next }, null, 2)}\n`);
      ledger = next;
    },
  };
}

async function parseOrSetAside(path: string, text: string, { log, clock }: Environment): Promise<Ledger | undefined> {
  try {
    const { version: _, ...ledger } = parseFile(fileSchema, text);
    return ledger;
  } catch (error) {
    const cause = describeError(error);
    const keptAs = `${path}.unusable-${clock.now()}-${randomUUID().slice(0, 8)}`;
    await rename(path, keptAs);
    log.warn("Set the lease file aside; the addresses in use are recovered from the Node's pods", { cause, keptAs });
    return undefined;
  }
}
