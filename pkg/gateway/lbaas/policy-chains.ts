import { z } from "zod";
import type { LbaasAgentConfig } from "../../config/agent.ts";
import { nftablesName } from "../../config/kinds.ts";
import { describeError } from "../../observability/logger.ts";
import type { Clock } from "../../runtime/clock.ts";
import { readJSON } from "../../wire/messages.ts";
import { runCommand } from "../../runtime/command.ts";

const chainSchema = z.object({ table: z.string(), name: z.string(), hook: z.string().optional() });
const listingSchema = z.object({ nftables: z.array(z.object({ chain: chainSchema.optional() })) });

/** The filter table's chains that bear the policy prefix, less those that are plainly the host's. */
export async function listPolicyChains(config: LbaasAgentConfig["nftables"], clock: Clock): Promise<string[]> {
  const { filter, nat, policyPrefix, command } = config;
  if (!filter) return [];
  const hosts = [filter.forwardChain, nat.preroutingChain, nat.postroutingChain];
  try {
    const listing = await runCommand([...command, "-j", "list", "chains", filter.family], clock, { capture: true });
    return readJSON(listingSchema, listing)
      .nftables.flatMap(({ chain }) => (chain?.table === filter.table && !chain.hook ? [chain.name] : []))
      .filter((name) => name.startsWith(policyPrefix) && !hosts.includes(name) && nftablesName.read(name) === name);
  } catch (error) {
    throw new Error(`cannot list the chains with nft-command (${describeError(error)})`);
  }
}
