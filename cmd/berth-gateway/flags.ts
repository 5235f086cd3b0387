import type { FlagValues } from "../../pkg/config/flags/command-line.ts";
import { text } from "../../pkg/config/flags/kinds.ts";
import { loggingFlags } from "../../pkg/config/flags/logging.ts";
import { version } from "../../pkg/config/flags/version.ts";

/** Where a ch-k8s-lbaas agent looks. */
export const DEFAULT_FILE = "agent-config.toml";

const flags = {
  config: text("file", `The gateway's YAML file, or a ch-k8s-lbaas agent's TOML (default: ${DEFAULT_FILE})`),
  ...loggingFlags,
};

export type Flags = FlagValues<typeof flags>;

export const program = {
  name: "berth-gateway",
  summary: "Forwards the traffic of LoadBalancer Services with nftables, as berth-ccm directs.",
  version,
  flags,
};
