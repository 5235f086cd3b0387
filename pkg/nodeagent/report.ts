import type { LinkStatus, SetInterface } from "../apis/node-interface-set.ts";
import { limits } from "../apis/resources.ts";
import type { DeviceState } from "./devices/device.ts";
import type { Failures } from "./links/configurator.ts";
import type { Match } from "./links/match.ts";
import type { PoolState } from "./pool/service.ts";

/** The state of what an entry offers to pods: a device, or a pool. */
export type UseState = DeviceState | PoolState;

/** What a pass has found out about one entry. */
export interface Findings {
  readonly match: Match;
  readonly use: UseState | undefined;
  readonly failures: Failures;
}

type Verdict = Omit<LinkStatus, "slot" | "portID" | "name">;

const cut = (message: string): string => message.slice(0, limits.message);
const failed = (reason: string, message: string): Verdict => ({ phase: "Failed", reason, message: cut(message) });

export function reportOn(entry: SetInterface, findings: Findings): LinkStatus {
  const link = findings.match.kind === "missing" ? undefined : findings.match.link;
  const failure = link && findings.failures.get(link.index);
  const verdict =
    entry.state === "Present"
      ? ofPresent(entry, findings, failure)
      : ofReleasing(findings.use, failure ?? findings.failures.get(undefined));
  return { slot: entry.slot, portID: entry.portID, name: link?.name, ...verdict };
}

function ofPresent({ mac }: SetInterface, { match, use }: Findings, failure: string | undefined): Verdict {
  if (match.kind === "refused") return failed(match.reason, match.message);
  if (failure !== undefined) return failed("ChangeFailed", failure);
  if (use?.kind === "failed") return failed(use.reason, use.message);
  if (use?.kind === "inUse") return { phase: "Configured", reason: "InUse", message: cut(use.message) };
  if (use?.kind === "ready") {
    return { phase: "Configured", pciAddress: use.pciAddress, driver: use.driver, rdmaDevice: use.rdmaDevice };
  }
  if (match.kind === "found" && !use) return { phase: "Configured" };
  return { phase: "Missing", reason: "NoLink", message: `the host has no link with the MAC ${mac}` };
}

function ofReleasing(use: UseState | undefined, failure: string | undefined): Verdict {
  if (use?.kind === "failed") return failed(use.reason, use.message);
  if (use?.kind === "inUse") return { phase: "Configured", reason: "InUse", message: cut(use.message) };
  return failure === undefined ? { phase: "Released" } : failed("ChangeFailed", failure);
}

/** The same text for equal reports, whatever the order of their fields, and whether one is absent or undefined. */
export const fingerprint = (link: LinkStatus): string => JSON.stringify(link, Object.keys(link).sort());
